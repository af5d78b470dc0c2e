"""Starts for the fit of a pattern, and the first orientations W of the dense loadings ΛW in which to seek zeros."""

from dataclasses import dataclass
from typing import Self, TypeVar

import numpy as np

from fa_cli.core.mdfa.minimize import MdfaFits
from fa_cli.core.numerics.arrays import Array, nearest_orthonormal
from fa_cli.core.numerics.stacks import Stack
from fa_cli.core.rotation import Rotation, rotate
from fa_cli.core.sparse.screening import pattern_keys

_ROTATION_STARTS = 8


@dataclass(frozen=True)
class Starts(Stack):
    """Λ (B, p, m), whose zeros are the pattern, the uniquenesses (B, p), and W (B, m, m) with Φ = WW'."""

    loadings: Array
    uniquenesses: Array
    mixing: Array

    @classmethod
    def of(cls, fits: "MdfaFits | Starts") -> Self:
        return cls(fits.loadings, fits.uniquenesses, fits.mixing)

    @property
    def factor_correlations(self) -> Array:
        """Empty factors are uncorrelated with the rest."""
        mixing = self.mixing * np.expand_dims(self.loadings.any(axis=1), 2)
        return np.where(np.eye(mixing.shape[1], dtype=bool), 1.0, mixing @ mixing.mT)

    @property
    def factors(self) -> Array:
        """How many are not empty."""
        return np.asarray(self.loadings.any(axis=1).sum(axis=1))

    @property
    def counts(self) -> Array:
        return np.asarray(np.count_nonzero(self.loadings, axis=(1, 2)))

    def untried(self, tried: set[int]) -> Self:
        """One start for each pattern whose key is not yet in `tried`. Those keys are added."""
        new = {key: at for at, key in enumerate(pattern_keys(self.loadings).tolist()) if key not in tried}
        tried.update(new)
        return self[np.array(list(new.values()), dtype=int)]


_Fits = TypeVar("_Fits", bound=Starts | MdfaFits)


def padded(fits: _Fits, factors: int) -> _Fits:
    """With empty factors added, uncorrelated with the rest, so that there are this many."""
    size, fields = fits.mixing.shape[1], dict(vars(fits))
    for name in fields.keys() & {"loadings", "with_common"}:
        fields[name] = fields[name] @ np.eye(size, factors)
    fields["mixing"] = np.tile(np.eye(factors), (len(fits), 1, 1))
    fields["mixing"][:, :size, :size] = fits.mixing
    return type(fits)(**fields)


def most_loadings(variables: int, factors: int, *, oblique: bool) -> int:
    """With this many loadings, the zeros only fix the rotation, and the fit is the dense one."""
    return variables * factors - factors * (factors - 1) // (1 if oblique else 2)


def simple_orientations(dense: Array, rng: np.random.Generator, *, oblique: bool) -> Array:
    """The loadings as they are, and the local optima of their L1 rotation."""
    found = [np.eye(dense.shape[1])[None]]
    if dense.shape[1] > 1:
        rotated = rotate(dense, Rotation("l1", oblique), rng=rng, starts=_ROTATION_STARTS, tol=1e-3, max_iter=20)
        found.append(np.linalg.inv(rotated.optima))
    return np.concatenate(found)


def nearest_orientation(dense: Array, like: Starts) -> Array:
    """The W, with the Φ of one fit, for which its ΛW is nearest to `dense`. Its emptiest factors may be spare."""
    factors = dense.shape[1]
    used = np.sort(np.argsort(-np.count_nonzero(like.loadings[0], axis=0), kind="stable")[:factors])
    # The ridge keeps W invertible where Φ is singular.
    mixing = np.linalg.cholesky((like.factor_correlations[:, used][:, :, used] + 1e-4 * np.eye(factors)) / (1 + 1e-4))
    return np.asarray(mixing @ nearest_orthonormal((like.loadings[:, :, used] @ mixing).mT @ dense))
