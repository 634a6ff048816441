"""From token ids to token ids: the `invariant` and `reference` engines."""
