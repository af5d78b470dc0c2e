"""The whole procedure. Likelihood steps find where the criterion is least, and the loss is minimized only there.

`pilot` finds the likeliest patterns, from `orientations` that do well in `screening` and by `stepwise` moves. `search`
minimizes the loss from them and at the cardinalities nearby. The `criterion` of each fit's refit chooses among these.
"""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.likelihood.criteria import Criteria, CriterionName
from fa_cli.core.mdfa.minimize import MAX_ITER, TOL, MdfaFits, MdfaLoss, same_loss
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.numerics.search import Search
from fa_cli.core.numerics.workers import SERIAL, Workers
from fa_cli.core.sparse.criterion import RefitCriterion, Refits
from fa_cli.core.sparse.pilot import E_, likeliest
from fa_cli.core.sparse.screening import pattern_keys, ranks_within
from fa_cli.core.sparse.search import PatternSearch
from fa_cli.core.sparse.starts import Starts, most_loadings, padded

_PATH_TOL, _PATH_STEPS = 3e-5, 500
_CLEARLY_BETTER = 0.5


@dataclass(frozen=True)
class Estimates:
    """Λ (p, m), the diagonal of Ψ (p,) and Φ (m, m). Unused factors are empty, and uncorrelated with the rest."""

    loadings: Array
    uniquenesses: Array
    factor_correlations: Array


@dataclass(frozen=True)
class SparsePath:
    """The chosen fit, and arrays with an entry for each cardinality, which is NaN where the loss was not minimized."""

    chosen: int
    estimates: Estimates
    refit: Estimates
    """By maximum likelihood, with the same zeros."""
    value: float
    """The chosen fit's criterion, with the handicap if it is inadmissible."""
    lowest_loss: bool
    """False if a pattern with as many loadings and a worse criterion has a lower loss."""
    search: Search
    cardinalities: Array
    bound: Array
    screened: Array
    """The criterion of a screened pattern, at some cardinalities."""
    loss: Array
    """The lowest found. The chosen entry is the chosen fit's own, unless that would make the loss rise."""
    factors: Array
    """This and the rest describe the candidate: the fit with the best criterion at each cardinality."""
    candidate_loss: Array
    discrepancy: Array
    parameters: Array
    converged: Array
    criteria: dict[str, Array]


def default_starts(variables: int) -> int:
    """Fewer as p grows, because fits cost more and patterns differ less."""
    return min(6, max(1, 250 // variables))


def fit_sparse(
    covariances: Array,
    n_obs: int | None,
    factors: int,
    *,
    rng: np.random.Generator,
    oblique: bool = False,
    criterion: CriterionName = "bic",
    robust_rows: int | None = None,
    cardinality: int | None = None,
    every: bool = False,
    starts: int | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    workers: Workers = SERIAL,
) -> SparsePath:
    """Minimize the MDFA loss ‖X - FΛ' - UΨ^½‖²/n over Λ (p, m) with exactly c nonzero entries, given S (p, p).

    c is `cardinality`, and then `n_obs` may be None. Or else c is chosen by the `criterion` of each pattern's maximum
    likelihood refit, and unless `every`, only those near the best are fitted. If `oblique`, the factors may correlate.
    `starts` widens every stage of the search. `tol` and `max_iter` apply to the chosen fit and its refit.

    Source: Adachi, "A comparison of penalized and penalty-free procedures for sparse factor analysis".
    """
    variables, starts = len(covariances), starts or default_starts(len(covariances))
    formula = Criteria(criterion, n_obs, (variables, factors), robust_rows)
    by_refit = RefitCriterion(Covariances(covariances), formula, oblique, workers)
    search = PatternSearch(covariances, MdfaLoss.of(covariances), oblique, starts, workers)
    counts = np.arange(most_loadings(variables, factors, oblique=oblique) + 1)
    bound, screened = np.full((2, len(counts)), np.nan)
    if cardinality is None:
        likely, at_best, discrepancies = likeliest(by_refit, rng, starts)
        bound = by_refit.path_bound(discrepancies, counts)
        fits = _near_minimum(search, by_refit, likely, counts[bound <= likely.value[0]], screened, rng)
        if every:
            whole = search.lowest(search.orientations(factors, rng), counts[min(variables, counts[-1]) :])
            fits = MdfaFits.joined([whole, fits])
    else:
        nearby = counts[(counts > 0) & (np.abs(counts - cardinality) <= search.thorough * starts)]
        fits, at_best = search.lowest(search.orientations(factors, rng), nearby, deep=True), (1, 1)
        fits = fits[nearby == cardinality]
    refits = by_refit.refit(Starts.of(fits), _PATH_TOL, _PATH_STEPS)

    def ranked() -> tuple[Array, Array, int]:
        """The fit with the lowest loss and the one with the best criterion at each cardinality, and the best of all."""
        order, ranks = ranks_within(refits.counts, fits.loss)
        least = order[ranks == 0]
        higher = fits.loss > fits.loss[least][np.searchsorted(refits.counts[least], refits.counts)] + search.tie
        values = np.maximum(refits.value, refits.value - by_refit.handicaps(refits) + by_refit.handicaps(Starts.of(fits)))
        values += _CLEARLY_BETTER * higher + 1e-3 * fits.loadings.any(axis=1).sum(axis=1)
        order, ranks = ranks_within(refits.counts, values)
        return least, order[ranks == 0], int(values.argmin())

    at = ranked()[2]
    chosen = slice(at, at + 1)
    fits[chosen] = search.finished(fits[chosen], tol, max_iter)
    same = pattern_keys(fits.loadings[chosen]) == pattern_keys(refits.loadings[chosen])
    refits[chosen] = by_refit.refit(refits[chosen] if same else Starts.of(fits[chosen]), 10 * tol, max_iter)
    least, candidates, _ = ranked()
    fit, refit, fitted = fits[chosen], refits[chosen], refits.counts[least]
    count = int(refit.counts[0])
    candidates[fitted == count] = at
    losses = np.minimum.accumulate(fits.loss[least])
    lowest_loss = bool(fit.loss[0] <= fits.loss[least][fitted == count][0] + search.tie)
    # A fit is also a fit with more loadings, the extra ones as small as one likes, so the loss cannot rise.
    losses[fitted == count] = min(fit.loss[0], *losses[fitted < count], np.inf)
    shown = (counts == count) | (counts >= min(count or variables, variables)) & (cardinality is None)

    def column(values: Array) -> Array:
        whole = np.full(len(counts), np.nan)
        whole[fitted] = values
        return whole[shown]

    rows, converged = refits[candidates], fits.converged & refits.converged
    return SparsePath(
        chosen=int(shown[:count].sum()),
        estimates=_estimates(Starts.of(fit)),
        refit=_estimates(refit),
        value=float(refit.value[0]),
        lowest_loss=lowest_loss,
        search=Search(float(fit.loss[0]), bool(converged[at]), int(fit.iterations[0]), *at_best),
        cardinalities=counts[shown],
        bound=bound[shown],
        screened=screened[shown],
        loss=column(losses),
        factors=column(rows.loadings.any(axis=1).sum(axis=1)),
        candidate_loss=column(fits.loss[candidates]),
        discrepancy=column(rows.discrepancy),
        parameters=column(rows.parameters),
        converged=column(converged[candidates]),
        criteria={n: column(each) for n, each in formula.of(rows.discrepancy, rows.parameters, rows.loadings).items()},
    )


def _near_minimum(
    search: PatternSearch,
    criterion: RefitCriterion,
    likely: Refits,
    possible: Array,
    screened: Array,
    rng: np.random.Generator,
) -> MdfaFits:
    """Fits from the `likely` patterns, and at the `possible` cardinalities near theirs. It also fills in `screened`."""
    fits, count = search.fit(likely), int(likely.counts[0])
    if E_("SETTLE", 1):
        fits = search.settled(fits)
    if not count:
        return fits
    (variables, factors), used = likely.loadings.shape[1:], likely.loadings[0].any(axis=0)
    orientations = search.orientations(int(used.sum()), rng, likely[:1])
    possible = np.union1d(possible, count)
    most = most_loadings(variables, int(used.sum()), oblique=search.oblique)
    possible = possible[(possible >= min(count, variables)) & (possible <= max(most, count))]
    distances = np.abs(possible - count)
    sampled = possible[distances & (distances - 1) == 0]
    screened[sampled] = criterion.refit(orientations.quick_starts(sampled)).value
    nearest = np.abs(possible - np.nanargmin(screened)).argsort(kind="stable")[: 2 * search.starts - 1]
    return MdfaFits.joined([padded(search.lowest(orientations, np.sort(possible[nearest])), factors), fits])


def _estimates(fit: Starts) -> Estimates:
    used = fit.loadings[0].any(axis=0)
    correlations = fit.factor_correlations[0] * np.outer(used, used)
    diagonal(correlations)[...] = 1.0
    return Estimates(fit.loadings[0], fit.uniquenesses[0], correlations)
