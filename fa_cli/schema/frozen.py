"""Frozen dataclasses that cost next to nothing to define."""

from dataclasses import MISSING, FrozenInstanceError, dataclass, fields
from typing import Any, ClassVar, NoReturn, dataclass_transform


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Frozen:
    """Each subclass is a frozen dataclass with keyword fields.

    `@dataclass` compiles methods for every class, which for settings and records would be a tenth of a small run.
    These share the methods below.
    """

    _defaults: ClassVar[dict[str, Any]]
    _required: ClassVar[set[str]]

    def __init_subclass__(cls) -> None:
        # Without a docstring, `dataclass` works one out from the signature, which is as slow.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(init=False, repr=False, eq=False, kw_only=True)(cls)
        cls._defaults = {field.name: field.default for field in fields(cls)}  # type: ignore[arg-type]
        cls._required = {name for name, default in cls._defaults.items() if default is MISSING}

    def __init__(self, **values: Any) -> None:
        if wrong := self._required.difference(values) or values.keys() - self._defaults:
            raise TypeError(f"{type(self).__name__} has missing or unknown fields: {', '.join(wrong)}")
        vars(self).update(self._defaults, **values)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise FrozenInstanceError(f"{type(self).__name__} cannot be changed")
