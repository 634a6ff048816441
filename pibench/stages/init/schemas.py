"""JSON Schemas for editors, from the classes that read the configs.

Rules that span fields or need code, such as unique names, are left to the readers.
"""

import operator
from collections.abc import Iterator
from typing import Any

import attrs
import pydantic
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from pibench.storage import SCHEMA_KEY

_BOUNDS = {operator.ge: "ge", operator.gt: "gt", operator.le: "le", operator.lt: "lt"}
_CONFIG = pydantic.ConfigDict(extra="forbid", arbitrary_types_allowed=True)


class _Generator(GenerateJsonSchema):
    def is_instance_schema(self, schema: Any) -> JsonSchemaValue:
        """pydantic comes here for a class that it does not know: a nested attrs class."""
        return _of_class(schema["cls"])

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(kind: type) -> JsonSchemaValue:
    schema = _of_class(kind)
    schema["properties"]["format"]["maximum"] = attrs.fields(kind).format.default
    schema["properties"][SCHEMA_KEY] = {"type": "string"}
    return {SCHEMA_KEY: _Generator.schema_dialect, **schema}


def _of_class(kind: type) -> JsonSchemaValue:
    fields: dict[str, Any] = {field.name: (field.type, _rules(field)) for field in attrs.fields(kind)}
    model: type[pydantic.BaseModel] = pydantic.create_model(
        kind.__name__, __config__=_CONFIG, __doc__=kind.__doc__, **fields
    )
    return model.model_json_schema(schema_generator=_Generator)


def _rules(field: Any) -> Any:
    rules = dict(_limits(field.validator))
    if hasattr(field.default, "factory"):
        rules["default_factory"] = field.default.factory
    elif field.default is not attrs.NOTHING:
        rules["default"] = field.default
    return pydantic.Field(**rules)


def _limits(validator: Any) -> Iterator[tuple[str, Any]]:
    """attrs' validators are attrs classes themselves, and their fields hold the limits."""
    if not attrs.has(type(validator)):
        return
    parts = attrs.asdict(validator, recurse=False)
    for inner in (parts.get("validator"), *parts.get("_validators", ())):
        yield from _limits(inner)
    if "bound" in parts:
        yield _BOUNDS[parts["compare_func"]], parts["bound"]
    yield from ((name, parts[name]) for name in ("min_length", "max_length") if name in parts)
