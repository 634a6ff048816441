"""model_bindings.json: the exact files behind each arm."""

from attrs import field, frozen
from attrs.validators import deep_mapping, matches_re, optional


@frozen(kw_only=True)
class Bound:
    """A model or an adapter.

    `revision` is the hub commit that the protocol's revision, `asked_for`, led to. A local folder has none.
    """

    source: str
    asked_for: str | None = None
    revision: str | None = field(validator=optional(matches_re("[0-9a-f]{40}")))
    files: dict[str, str] = field(
        validator=deep_mapping(matches_re(r"[^./\\][^/\\]*"), matches_re("[0-9a-f]{64}"))
    )


@frozen
class Binding:
    """A served model has no files. `reported` is what its server says that it is."""

    model: Bound
    adapter: Bound | None
    reported: dict[str, str] = field(factory=dict)


@frozen(kw_only=True)
class Bindings:
    format: int = 1
    arms: dict[str, Binding]
