"""model_bindings.json: the exact files behind each arm."""

from attrs import field, frozen
from attrs.validators import matches_re, optional


@frozen(kw_only=True)
class Bound:
    """A model or an adapter. `revision` is its commit on the hub, or null for a local folder."""

    source: str
    revision: str | None = field(validator=optional(matches_re("[0-9a-f]{40}")))
    files: dict[str, str]


@frozen
class Binding:
    model: Bound
    adapter: Bound | None


@frozen(kw_only=True)
class Bindings:
    format: int = 1
    arms: dict[str, Binding]
