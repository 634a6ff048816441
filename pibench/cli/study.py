"""The commands that take a study from its configs to its verdicts."""

COMMANDS = ()
