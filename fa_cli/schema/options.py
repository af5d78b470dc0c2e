"""An option is declared once, as a dataclass field. Its flag, config key, keyword and record derive from that.

The field's annotation decides the conversion: `bool`, `int`, `float`, `str`, `Path`, a `Literal` of
choices, `tuple[X, ...]` for a comma list, and any of these `| None`.
"""

import csv
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Self, Union, get_args, get_origin

from fa_cli.schema.errors import BadValue, UsageError, flag_of, suggestion
from fa_cli.schema.frozen import Frozen

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare an option. `details` are the optional fields of `Option`."""
    return field(default=default, metadata={"help": help, **details})


def with_default(group: type["Settings"], name: str, default: Any, help: str | None = None) -> Any:
    """A shared option again, for a command whose default differs."""
    metadata = next(shared.metadata for shared in fields(group) if shared.name == name)
    return field(default=default, metadata={**metadata, "help": help or metadata["help"]})


@dataclass(frozen=True)
class Option:
    name: str
    kind: Any
    """The type of one value."""
    is_list: bool
    default: Any
    help: str
    group: str = "Model"
    short: str | None = None
    negative: str | None = None
    """The flag that turns a switch off, such as `orthogonal`."""
    metavar: str | None = None
    choices: tuple[str, ...] = ()
    minimum: float | None = None
    maximum: float | None = None
    above: float | None = None
    below: float | None = None
    also: int | None = None
    """A value outside those bounds that has a meaning of its own."""
    infinite: bool = False
    """Whether `inf` is a value."""
    table: bool = False
    """A path to an input table, for which Python callers may pass the table itself."""
    inline: str | None = None
    """What marks a value as the file's contents themselves, rather than its path."""
    recorded: bool = True
    null: str | None = None
    """What Python's None and YAML's null stand for, where that is not the default."""

    @property
    def flag(self) -> str:
        return flag_of(self.name)

    def convert(self, value: Any) -> Any:
        """A flag's text, a config's text or a Python value, as the declared type."""
        if value is None:
            return self.default if self.null is None else self._convert_one(self.null)
        if not self.is_list:
            return self._convert_one(value)
        if isinstance(value, str):
            try:
                items = next(csv.reader([value.replace("\n", " ").replace("\r", " ")], skipinitialspace=True))
            except csv.Error:
                raise self._refusal(value, "a list of shorter names") from None
            value = [item.strip() for item in items if item.strip()]
        return tuple(map(self._convert_one, value if isinstance(value, Iterable) else [value]))

    def record(self, value: Any) -> Any:
        """The value as strict JSON that `convert` reads back."""
        if isinstance(value, tuple) and self.is_list:
            return [self.record(item) for item in value]
        if isinstance(value, Path) or (isinstance(value, float) and math.isinf(value)):
            return str(value)
        return "(a table in memory)" if self.table and not isinstance(value, str | None) else value

    def _convert_one(self, value: Any) -> Any:
        if self.inline and isinstance(value, str) and re.search(self.inline, value):
            return value
        if self.kind is Path:
            if isinstance(value, str | os.PathLike) and os.fspath(value):
                return Path(value)
            if self.table and not isinstance(value, str):
                return value
            raise self._refusal(value, "a path")
        if self.kind is bool:
            if str(value).lower() not in _BOOLEANS:
                raise self._refusal(value, "true or false")
            return _BOOLEANS[str(value).lower()]
        if self.kind in (int, float):
            return self._convert_number(value)
        if not isinstance(value, str | numbers.Real):
            raise self._refusal(value, "one value")
        if not self.choices:
            return str(value)
        if (choice := str(value).lower()) not in self.choices:
            raise self._refusal(value, "one of " + ", ".join(self.choices), suggestion(choice, self.choices))
        return choice

    def _convert_number(self, value: Any) -> Any:
        wanted = "a whole number" if self.kind is int else "a number"
        try:
            number = self.kind(str(value))
        except ValueError:
            raise self._refusal(value, wanted) from None
        if self.kind is float and (math.isnan(number) or (math.isinf(number) and not self.infinite)):
            raise self._refusal(value, "a finite number")
        for bound, words, holds in (
            (self.minimum, "of at least", lambda limit: number >= limit),
            (self.maximum, "of at most", lambda limit: number <= limit),
            (self.above, "above", lambda limit: number > limit),
            (self.below, "below", lambda limit: number < limit),
        ):
            if bound is not None and number != self.also and not holds(bound):  # type: ignore[no-untyped-call]
                raise self._refusal(value, f"{wanted} {words} {bound:,}")
        return number

    def _refusal(self, value: Any, wanted: str, hint: str = "") -> BadValue:
        return BadValue(self.name, f"must be {wanted}, not '{value!s:.60}'.{hint}")


class Settings(Frozen):
    """A group of options. A command's settings inherit from the groups that it takes."""

    @classmethod
    def options(cls) -> dict[str, Option]:
        return _options_of(cls)  # type: ignore[arg-type]  # a class is hashable

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Settings from flags, config keys or keywords."""
        known = cls.options()
        for name in given:
            if name not in known:
                raise UsageError(f"There is no option '{name}' here.{suggestion(name, known)}")
        return cls(**{name: known[name].convert(value) for name, value in given.items()})

    def given(self, names: Iterable[str]) -> list[str]:
        """The flags of those of these options that are not at their defaults."""
        return [
            each.flag
            for each in map(self.options().__getitem__, names)
            if (value := getattr(self, each.name)) is not each.default and (each.table or value != each.default)
        ]

    def record(self) -> dict[str, Any]:
        """Every setting that bears on the numbers, in a form that can be fed back as a config."""
        known, values = self.options(), sorted(vars(self).items())
        return {name: None if own is None else known[name].record(own) for name, own in values if known[name].recorded}


@cache
def _options_of(group: type[Settings]) -> dict[str, Option]:
    options = {}
    for declared in fields(group):
        kind: Any = declared.type
        details = dict(declared.metadata)
        if get_origin(kind) in (Union, UnionType):
            kind = next(member for member in get_args(kind) if member is not NoneType)
        if is_list := get_origin(kind) is tuple:
            kind = get_args(kind)[0]
        if get_origin(kind) is Literal:
            kind, details["choices"] = str, get_args(kind)
        options[declared.name] = Option(declared.name, kind, is_list, declared.default, **details)
    return options
