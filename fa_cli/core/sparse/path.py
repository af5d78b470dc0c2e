"""The whole procedure. Likelihood steps find where the criterion is least, and the loss is minimized only there.

`pilot` finds the likeliest patterns, from `orientations` that do well in `screening` and by `stepwise` moves. `search`
minimizes the loss from them and at the cardinalities nearby. The `criterion` of each fit's refit chooses among these.
"""

from dataclasses import dataclass

import numpy as np

from fa_cli.core.likelihood.criteria import Criteria, CriterionName
from fa_cli.core.mdfa.minimize import MAX_ITER, TOL, MdfaFits, MdfaLoss
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.core.numerics.workers import SERIAL, Workers
from fa_cli.core.sparse.criterion import RefitCriterion, Refitted
from fa_cli.core.sparse.pilot import likeliest
from fa_cli.core.sparse.screening import pattern_keys, ranks_within
from fa_cli.core.sparse.search import PatternSearch
from fa_cli.core.sparse.starts import Starts, most_loadings, padded

_PATH_TOL, _PATH_STEPS = 3e-5, 500
_TRIES_AT_ONE_CARDINALITY = 12


@dataclass(frozen=True)
class SparsePath:
    """The chosen fit, and arrays with an entry for each cardinality, which is NaN where the loss was not minimized."""

    chosen: int
    oblique: bool
    estimates: Starts
    """A stack of one. Unused factors are empty."""
    refit: Refitted
    """By maximum likelihood, with the same zeros."""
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

    @property
    def value(self) -> float:
        return float(self.refit.value[0])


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
        likely, agreement, discrepancies = likeliest(by_refit, rng, starts)
        bound = by_refit.path_bound(discrepancies, counts)
        fits = _near_minimum(search, by_refit, likely, counts[bound <= likely.value[0]], screened, rng)
        if every:
            whole = search.screened(search.orientations(factors, rng), counts[variables:], starts)
            fits = MdfaFits.joined([search.lowest(whole), fits])
    else:
        nearby = counts[(counts > 0) & (np.abs(counts - cardinality) <= search.thorough * starts)]
        patterns = search.screened(search.orientations(factors, rng), nearby, max(starts, _TRIES_AT_ONE_CARDINALITY))
        fits, agreement = search.lowest(patterns)[nearby == cardinality], (1, 1)

    refits = by_refit.refit(Starts.of(fits), _PATH_TOL, _PATH_STEPS)
    handicaps = np.maximum(by_refit.handicaps(Starts.of(fits)) - by_refit.handicaps(refits), 0)
    # Fewer factors win a tie.
    values = refits.value + handicaps + 1e-3 * refits.factors
    at = int(values.argmin())
    fits[at : at + 1] = fit = search.finished(fits[at : at + 1], tol, max_iter)
    refits[at : at + 1] = refit = by_refit.refit(Starts.of(fit), 10 * tol, max_iter)

    least, candidates = _least_of_each(refits.counts, fits.loss), _least_of_each(refits.counts, values)
    fitted, count = refits.counts[least], int(refit.counts[0])
    # A fit is also a fit with more loadings, the extra ones as small as one likes, so the loss cannot rise.
    losses = np.minimum.accumulate(fits.loss[least])
    losses[fitted == count] = losses[fitted < count].min(initial=fit.loss[0])
    shown = (counts == count) | (counts >= min(count or variables, variables)) & (cardinality is None)

    def column(values: Array) -> Array:
        whole = np.full(len(counts), np.nan)
        whole[fitted] = values
        return np.asarray(whole[shown])

    rows, converged = refits[candidates], fits.converged & refits.converged
    return SparsePath(
        chosen=int(shown[:count].sum()),
        oblique=oblique,
        estimates=Starts.of(fit),
        refit=refit,
        lowest_loss=bool(fit.loss[0] <= fits.loss[refits.counts == count].min() + search.tie),
        search=Search(float(fit.loss[0]), bool(converged[at]), int(fit.iterations[0]), *agreement),
        cardinalities=counts[shown],
        bound=bound[shown],
        screened=screened[shown],
        loss=column(losses),
        factors=column(rows.factors),
        candidate_loss=column(fits.loss[candidates]),
        discrepancy=column(rows.discrepancy),
        parameters=column(rows.parameters),
        converged=column(converged[candidates]),
        criteria={n: column(each) for n, each in formula.of(rows.discrepancy, rows.parameters, rows.loadings).items()},
    )


def _least_of_each(counts: Array, values: Array) -> Array:
    order, ranks = ranks_within(counts, values)
    return np.asarray(order[ranks == 0])


def _near_minimum(
    search: PatternSearch,
    criterion: RefitCriterion,
    likely: Refitted,
    possible: Array,
    screened: Array,
    rng: np.random.Generator,
) -> MdfaFits:
    """Fits from the `likely` patterns, and at the `possible` cardinalities near theirs. It also fills in `screened`."""
    count, size = int(likely.counts[0]), int(likely.factors[0])
    if not count:
        return search.fit(likely)
    (variables, factors), orientations = likely.loadings.shape[1:], search.orientations(size, rng, likely[:1])
    most = most_loadings(variables, size, oblique=search.oblique)
    possible = np.union1d(possible[(possible >= min(count, variables)) & (possible <= most)], min(count, most))
    distances = np.abs(possible - min(count, most))
    # Those that are 0, 1, 2, 4, 8, ... away show the whole curve. The gaps around its minimum are then filled in.
    for reach in (np.inf, 4):
        sampled = possible[(distances & (distances - 1) == 0) & (distances <= reach) & np.isnan(screened[possible])]
        if len(sampled):
            screened[sampled] = criterion.refit(orientations.quick_starts(sampled)).value
        distances = np.abs(possible - np.nanargmin(screened))
    nearest = distances.argsort(kind="stable")[: 2 * search.starts - 1]
    patterns = search.screened(orientations, np.sort(possible[nearest]), search.thorough * search.starts)
    fits = padded(search.lowest(patterns), factors)
    others = likely.untried(set(pattern_keys(fits.loadings).tolist()))
    return MdfaFits.joined([fits, search.settled(search.fit(others))]) if len(others) else fits
