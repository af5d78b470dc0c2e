"""Two ways to speed up an iteration x ← g(x), for a stack of B problems. Indexing keeps some of the problems."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fa_cli.core.numerics.arrays import Array

_RIDGE = 1e-10


@dataclass
class Anderson:
    """Anderson acceleration (Walker and Ni 2011): the mixture of recent g(x) whose mixed g(x) - x is shortest.

    Nothing ensures that the mixture is an improvement, so the caller must check it. A problem must leave
    the stack once it has converged, since a change of exactly zero has no finite share.
    """

    images: Array
    changes: Array
    """g(x) and g(x) - x of the latest rounds, each (B, depth, size). The oldest is overwritten."""
    products: Array
    """(B, depth, depth): the inner products of the changes."""
    rounds: int = 0

    @classmethod
    def of(cls, count: int, size: int, depth: int) -> Self:
        images, changes = np.empty((2, count, depth, size))
        return cls(images, changes, np.empty((count, depth, depth)))

    def __getitem__(self, which: Array) -> Self:
        return type(self)(self.images[which], self.changes[which], self.products[which], self.rounds)

    def slots(self, shape: tuple[int, ...]) -> tuple[Array, Array]:
        """Views in which to write this round's g(x) and g(x) - x, which saves copying them."""
        slot = self.rounds % self.products.shape[1]
        return self.images[:, slot].reshape(shape), self.changes[:, slot].reshape(shape)

    def mix_into(self, points: Array) -> None:
        """End the round, and write each problem's next x into the C-contiguous `points`."""
        slot = self.rounds % self.products.shape[1]
        self.rounds += 1
        products = self.products[:, : self.rounds, : self.rounds]
        products[:, slot] = products[:, :, slot] = np.matvec(self.changes[:, : self.rounds], self.changes[:, slot])
        products[:, slot, slot] *= 1 + _RIDGE
        shares = np.linalg.solve(products, np.ones(products.shape[1]))
        shares /= shares.sum(axis=1, keepdims=True)
        rows = points.reshape(len(products), 1, -1, copy=False)
        np.matmul(shares[:, None, :], self.images[:, : self.rounds], out=rows)


@dataclass
class Momentum:
    """Nesterov's momentum, restarted whenever a step turns against it (O'Donoghue and Candès)."""

    image: Array
    """The last g(x), or at first the start."""
    age: Array
    """Rounds since the last restart: (B,), or of no dimensions for one problem that is not in a stack."""
    delay: int = 0
    offset: int = 3
    """The share of the last move that is repeated is (age - delay) / (age + offset), once that is positive."""

    def __getitem__(self, which: Array) -> Self:
        return replace(self, image=self.image[which], age=self.age[which])

    def push(self, image: Array, step: Array, restart: Array | bool = False) -> Array:
        """What to add to `image`, g(x), to get the next x. `step` is g(x) - x."""
        rows = (*self.age.shape, -1)
        move = (image - self.image).reshape(rows)
        self.image, self.age = image, np.where(restart | (np.vecdot(step.reshape(rows), move) < 0), 0, self.age + 1)
        move *= (np.maximum(self.age - self.delay, 0) / (self.age + self.offset))[..., None]
        return np.asarray(move.reshape(image.shape))
