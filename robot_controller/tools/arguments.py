"""Describes a tool's arguments to the model, and checks those that it writes."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from robot_controller.tools.base import ToolError

_RULES = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class _WithoutTitles(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False


class Arguments:
    """The arguments that a tool takes. Each has a type and a default, or `...` if it is needed."""

    def __init__(self, parameters: Mapping[str, tuple[Any, Any]]) -> None:
        # Under aliases, since a name such as `copy` or `_id` cannot be a model's field.
        self._names = {f"argument_{place}": name for place, name in enumerate(parameters)}
        fields: dict[str, Any] = {
            field: (Annotated[parameters[name][0], Field(alias=name)], parameters[name][1])
            for field, name in self._names.items()
        }
        self._model = create_model("Arguments", __config__=_RULES, **fields)
        self.schema = self._model.model_json_schema(schema_generator=_WithoutTitles)
        del self.schema["title"]

    def read(self, written: str) -> dict[str, Any]:
        """Raises `ToolError`, in words from which the model can mend its call."""
        try:
            values = self._model.model_validate_json(written)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, each['loc'])) or 'arguments'}: {each['msg']}"
                for each in error.errors()[:5]
            )
            raise ToolError(f"It was not run. {'; '.join(problems)}.") from None
        return {name: getattr(values, field) for field, name in self._names.items()}
