"""The automatic grid of ρ and γ."""

from typing import Literal, TypeAlias

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.penalized.descent import descend
from fa_cli.core.penalized.model import Models, Specification, expectation
from fa_cli.core.penalized.moves import one_loading_each
from fa_cli.core.penalized.penalties import ElasticNet, Mcp, Penalty, Prenet, Scad

PenaltyName: TypeAlias = Literal["mcp", "lasso", "scad", "enet", "prenet"]

PENALTIES: dict[str, type[Penalty]] = {"mcp": Mcp, "lasso": Mcp, "scad": Scad, "enet": ElasticNet, "prenet": Prenet}
GAMMAS = {
    "mcp": np.array([np.inf, *np.geomspace(100, 1.01, 8)]),
    "lasso": np.array([np.inf]),
    "scad": np.array([np.inf, *np.geomspace(100, 2.01, 8)]),
    "enet": np.geomspace(1, 0.01, 9),
    "prenet": np.geomspace(1, 0.01, 9),
}
RHO_COUNT = 30
_RANGE = 1000
_LEAST_THRESHOLD = 0.01
_RATIO_ROUNDS = 8


def default_gammas(name: PenaltyName, variables: int, factors: int, n_obs: int) -> Array:
    """The values of γ on the automatic grid. With many variables and few rows, a hard threshold replaces γ = 100.

    Shrinking a whole factor raises F by the same amount for any p, but lowers the penalty in proportion to p. So for
    such data every γ above 1 collapses the factors' scale, while a γ below the uniquenesses shrinks no loading.
    """
    if name != "mcp" or variables / factors <= max(30, n_obs / 2):
        return GAMMAS[name]
    return np.append(np.delete(GAMMAS[name], 1), min(0.2, 200 * factors / variables))


def automatic_grid(name: PenaltyName, gammas: Array, spec: Specification, starts: Models, n_obs: int) -> Penalty:
    """Thirty values of ρ for each γ, from the sparsest solution down to a nearly dense one."""
    # BIC keeps a loading above about this size. The grid spans it even if the data are noise, or n is huge.
    threshold = max(np.sqrt(np.log(n_obs) / n_obs), _LEAST_THRESHOLD)
    # Both searches for the largest useful ρ are local, so each gets a margin.
    top = max(2 * _simplifying_rho(spec, starts) if name == "prenet" else 1.1 * _zeroing_rho(spec, starts), threshold)
    # For small ρ, the hard threshold that matches the lasso is (3ρ)^⅓.
    reach = (0.8 * threshold) ** 3 / 3 if name == "mcp" and np.isfinite(gammas).any() else threshold / 5
    bottom = min(top / _RANGE, reach)
    lasso_rho, gamma = np.repeat(np.geomspace(top, bottom, RHO_COUNT), len(gammas)), np.tile(gammas, RHO_COUNT)
    if name == "mcp":
        return Mcp(matched_rho(lasso_rho, gamma), gamma)
    return PENALTIES[name](lasso_rho / gamma if name in ("enet", "prenet") else lasso_rho, gamma)


def matched_rho(lasso_rho: Array, gamma: Array) -> Array:
    """The ρ at which MC+ has the lasso's degrees of freedom (Mazumder, Friedman and Hastie).

    It solves N(γρ) - γN(ρ) = -(γ - 1)N(ρ_lasso), here in upper tails, which keep their digits. For γ of 1 or
    less, MC+ is a hard threshold at ρ√γ.
    """
    from scipy.special import ndtr

    finite = np.where(np.isfinite(gamma), np.where(gamma > 1, gamma, 1.01), 2.0)
    wanted = (finite - 1) * ndtr(-lasso_rho)
    rho, width = lasso_rho.copy(), 4.0
    for _ in range(44):
        width /= 2
        trial = rho + width
        rho = np.where(finite * ndtr(-trial) - ndtr(-finite * trial) > wanted, trial, rho)
    return np.where(np.isfinite(gamma), rho / np.sqrt(np.minimum(gamma, 1)), lasso_rho)


def _zeroing_rho(spec: Specification, starts: Models) -> float:
    """The lasso's ρ above which no loadings beat none: the largest (F₀ - F) / 2Σ|λ|, by Dinkelbach's method.

    Zero loadings are a stationary point for every ρ, so this ρ cannot be read from the gradient there.
    """
    first = starts[:1]
    alone = np.eye(starts.factors)[:, :, None] * first.loadings
    models = Models.joined([starts, Models.of(alone, np.maximum(1 - (alone**2).sum(axis=1), first.uniquenesses))])
    discrepancy, rho = expectation(spec, models).discrepancy(models), _LEAST_THRESHOLD
    for _ in range(_RATIO_ROUNDS):
        ratios = (starts.variables - discrepancy) / (2 * np.abs(models.loadings).sum(axis=(1, 2)) + 1e-6)
        earlier, rho = rho, max(rho, float(ratios.max()))
        if rho < 1.03 * earlier:
            break
        # Each model is refitted with its own ratio as ρ, since a larger ρ would set all its loadings to zero.
        lasso = Mcp(np.maximum(ratios, _LEAST_THRESHOLD), np.full(len(ratios), np.inf))
        found = descend(spec, lasso, models, tol=1e-2, max_iter=4)
        models, discrepancy = found.models, found.discrepancy
    return rho


def _simplifying_rho(spec: Specification, starts: Models) -> float:
    """The prenet's ργ above which each variable keeps a single loading."""
    huge = Prenet(np.full(len(starts), 1e6), np.ones(len(starts)))
    found = descend(spec, huge, one_loading_each(starts), tol=1e-3, max_iter=100)
    best = found.models[found.objective.argsort()[:1]]
    slopes = np.abs(expectation(spec, best).residuals[0]).max(axis=0) / best.uniquenesses[0]
    # A variable that hardly loads at all would need an enormous ρ, and waste the grid.
    return float((slopes / np.maximum(np.abs(best.loadings[0]).max(axis=0), 0.05)).max())
