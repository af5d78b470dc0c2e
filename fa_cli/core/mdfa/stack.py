"""Dataclasses whose fields are arrays with a common first axis."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from fa_cli.core.arrays import Array


class Stack:
    """Indexing and joining act on every field at once."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, which: Array | slice) -> Self:
        return type(self)(*(values[which] for values in vars(self).values()))

    def __setitem__(self, which: Array | slice, other: Self) -> None:
        for values, new in zip(vars(self).values(), vars(other).values(), strict=True):
            values[which] = new
