"""Giving every refit the orientation of the printed factors."""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.numerics.arrays import Array, diagonal, nearest_orthonormal


def corner_rotation(loadings: Array, anchors: Array) -> Array:
    """The orthogonal matrices that make the anchors' rows lower triangular, with a positive diagonal."""
    turn, triangle = np.linalg.qr(loadings[..., anchors, :].mT)
    return np.asarray(turn * np.where(diagonal(triangle) < 0, -1.0, 1.0)[..., None, :])


@dataclass(frozen=True)
class Orientation:
    """Uncorrelated factors f with these `loadings` become the printed factors as `f @ to_printed`."""

    loadings: Array
    to_printed: Array
    anchors: Array | None = None
    """The rows of the corner constraint. Without them, refits are Procrustes-rotated."""

    def align(self, refits: Array) -> Array:
        """For uncorrelated loadings (draws, p, m), the matrices that take their scores to the printed factors."""
        if self.anchors is not None:
            return np.asarray(corner_rotation(refits, self.anchors) @ self.to_printed)
        return np.asarray(nearest_orthonormal(refits.mT @ self.loadings) @ self.to_printed)
