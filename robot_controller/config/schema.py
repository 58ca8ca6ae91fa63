"""Looks up the type of a setting."""

from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from robot_controller.config.base import Section


def unwrap(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """A type without `| None`, and its annotations."""
    if get_origin(kind) in (Union, UnionType):
        return unwrap(get_args(kind)[0])
    if get_origin(kind) is Annotated:
        inner, *marks = get_args(kind)
        return unwrap(inner)[0], tuple(marks)
    return kind, ()


def keys_of(kind: Any) -> dict[str, Any]:
    kind, _ = unwrap(kind)
    if isinstance(kind, type) and issubclass(kind, Section):
        return {key: field.rebuild_annotation() for key, field in kind.model_fields.items()}
    return {}


def type_at(kind: Any, key: str | int) -> Any:
    kind, _ = unwrap(kind)
    if get_origin(kind) in (dict, tuple):
        return get_args(kind)[get_origin(kind) is dict]
    return keys_of(kind).get(str(key))
