"""How wide the search is. By default it narrows as fits get dearer, where patterns also differ less in loss."""

from dataclasses import dataclass, replace
from typing import Self

SEARCH_TOL = 1e-3
"""Enough to rank patterns."""
_FEWEST_WIDE_STARTS = 5


@dataclass(frozen=True)
class Effort:
    starts: int
    """Screened for each cardinality in each generation."""
    finalists: int
    """Fitted for each cardinality."""
    leaders: int
    """Kept for each cardinality, to offer starts."""
    reach: int
    """How many loadings an offer may add or drop."""
    optimism: float
    """An offer is judged with its estimated gains this much larger, and its costs this much smaller."""
    margin: float
    """It is tried if it would then lead by this share of what the fit's weakest loading is worth."""
    tol: float
    """Of the fits along the path. It leaves an error of roughly p tol² in the loss."""

    @classmethod
    def of(cls, variables: int, starts: int | None) -> Self:
        starts = starts or min(6, max(1, 250 // variables))
        if starts >= _FEWEST_WIDE_STARTS:
            return cls(starts, finalists=starts, leaders=2, reach=2, optimism=1.8, margin=0.0, tol=1e-4)
        if starts > 1:
            return cls(starts, finalists=starts // 2, leaders=1, reach=1, optimism=1.1, margin=0.05, tol=1e-4)
        return cls(starts, finalists=1, leaders=1, reach=1, optimism=1.0, margin=0.5, tol=SEARCH_TOL)

    def deepened(self) -> Self:
        """For the few cardinalities that decide the answer. There the cheap problem is too rough a guide."""
        return replace(
            self,
            starts=2 * self.starts,
            finalists=4 * self.finalists,
            leaders=2 * self.leaders + 1,
            optimism=self.optimism**2,
        )

    @property
    def wide(self) -> bool:
        return self.starts >= _FEWEST_WIDE_STARTS
