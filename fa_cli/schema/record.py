"""Typed records that are also sections of result.json."""

import math
from collections.abc import Mapping
from dataclasses import FrozenInstanceError, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, NamedTuple, NoReturn, Self, TypeAlias, TypeVar, Union, get_args, get_origin

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.frozen import Frozen

T = TypeVar("T")
Inline: TypeAlias = Annotated[T, "inline"]
"""A part whose own keys stand among those of the record that holds it."""
Omitted: TypeAlias = Annotated[T | None, "omitted"]
"""A field that has no key when it is None. Any other field is then null."""


class Record(Frozen, dict[str, Any]):
    """Typed fields, as in `fit.indices.bic`, and a read-only dict of the same facts in JSON, as in `fit["bic"]`.

    The fields are always read from the dict, so a new record and one from a saved result are alike.
    """

    json_names: ClassVar[Mapping[str, str]] = {}
    """Keys of inline parts that this record spells otherwise."""

    def __init__(self, **values: Any) -> None:
        Frozen.__init__(self, **values)
        section: dict[str, Any] = {}
        for field in _declared(type(self)):
            value = plain(getattr(self, field.name))
            if field.mark == "inline":
                section |= {self.json_names.get(key, key): item for key, item in (value or {}).items()}
            elif value is not None or field.mark != "omitted":
                section[field.name] = value
        self._fill(section)

    @classmethod
    def read(cls, section: Mapping[str, Any]) -> Self:
        record = cls.__new__(cls)
        record._fill(section)
        return record

    def _fill(self, section: Mapping[str, Any]) -> None:
        dict.update(self, section)
        renamed = {**section, **{name: section.get(key) for name, key in self.json_names.items()}}
        vars(self).update(_values(type(self), renamed))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.read, (dict(self),)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise FrozenInstanceError("A result cannot be changed. dict() of this section gives a copy that can.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


class _Field(NamedTuple):
    name: str
    kind: Any
    optional: bool
    mark: str | None


@cache
def _declared(holder: Any) -> list[_Field]:
    declared = []
    for field in fields(holder):
        kind, mark = get_args(field.type) if get_origin(field.type) is Annotated else (field.type, None)
        members = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        optional = NoneType in members
        declared.append(_Field(field.name, members[0] if optional else kind, optional, mark))
    return declared


def _values(holder: Any, section: Mapping[str, Any]) -> dict[str, Any]:
    values = {}
    for name, kind, optional, mark in _declared(holder):
        if mark == "inline":
            part = {key: section[key] for key in _keys(kind) if key in section}
            value = part if part or not optional else None
        else:
            value = section.get(name) if optional else section[name]
        values[name] = value if type(value) is kind or (value is None and optional) else typed(kind, value)
    return values


@cache
def _keys(holder: Any) -> list[str]:
    keys = [_keys(field.kind) if field.mark == "inline" else [field.name] for field in _declared(holder)]
    return [getattr(holder, "json_names", {}).get(key, key) for group in keys for key in group]


def typed(kind: Any, value: Any) -> Any:
    """The inverse of `plain`, for a value of the type `kind`. A value of another type is a TypeError."""
    if type(value) is kind:
        return value
    if kind is float and value is None:
        return math.nan
    if isinstance(value, list) and kind == Array:
        return np.array(value, dtype=float)
    if isinstance(value, list) and get_origin(kind) is tuple:
        return tuple(typed(get_args(kind)[0], item) for item in value)
    if isinstance(value, dict) and get_origin(kind) is Mapping:
        return {key: typed(get_args(kind)[1], item) for key, item in value.items()}
    if isinstance(value, dict) and hasattr(kind, "__dataclass_fields__"):
        return kind.read(value) if issubclass(kind, Record) else kind(**_values(kind, value))
    # JSON has one kind of number.
    if kind is Any or isinstance(value, int | float if kind in (int, float) else kind):
        return value
    raise TypeError(f"{value!r:.40} is not of the type {kind}")


def plain(value: Any) -> Any:
    """The value in JSON's own types. A number that is not finite becomes null."""
    if value is None or type(value) in (int, bool, str):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        finite = np.isfinite(value)
        return (value if finite.all() else np.where(finite, value, np.array(None))).tolist()
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if is_dataclass(value):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    return [plain(item) for item in value]
