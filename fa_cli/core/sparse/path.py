"""The whole procedure: a fit for each cardinality, with fewer factors competing, and the choice among them."""

from dataclasses import dataclass
from typing import get_args

import numpy as np

from fa_cli.core.arrays import Array, diagonal
from fa_cli.core.likelihood import best_dense
from fa_cli.core.mdfa import fit_mdfa
from fa_cli.core.mdfa.criterion import Criterion
from fa_cli.core.mdfa.minimize import MAX_ITER, TOL
from fa_cli.core.parallel import SERIAL, Workers
from fa_cli.core.sparse.effort import Effort
from fa_cli.core.sparse.search import Search
from fa_cli.core.sparse.selection import CriterionName, Judge, Selection

NEIGHBOURS = 6
"""A single cardinality is searched with up to this many on each side, which lend it starts."""


@dataclass(frozen=True)
class Estimates:
    """Of m factors. Those that the fit does without are empty, and uncorrelated with the rest."""

    loadings: Array
    uniquenesses: Array
    factor_correlations: Array


@dataclass(frozen=True)
class SparsePath:
    """The chosen fit, and an entry for each cardinality, which is NaN where the bound ruled it out."""

    chosen: int
    estimates: Estimates
    refit: Estimates
    """By maximum likelihood, with the same zeros."""
    iterations: int
    starts: int
    starts_at_best: int
    cardinalities: Array
    loss: Array
    """The lowest found."""
    bound: Array
    factors: Array
    """Used by the candidate: the fit with the best criterion among those with m factors and with fewer."""
    candidate_loss: Array
    discrepancy: Array
    parameters: Array
    converged: Array
    criteria: dict[str, Array]


def fit_sparse(
    covariances: Array,
    n_obs: int | None,
    factors: int,
    *,
    rng: np.random.Generator,
    oblique: bool = False,
    criterion: CriterionName = "bic",
    cardinality: int | None = None,
    every: bool = False,
    starts: int | None = None,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    workers: Workers = SERIAL,
) -> SparsePath:
    """Minimize the MDFA loss with c nonzero loadings, for the one `cardinality` or for each c, and choose c.

    Unless `every`, a cardinality that cannot win is not fitted. `n_obs` may be None for one cardinality.
    `tol` and `max_iter` apply to the chosen fit and its refit.
    """
    variables = len(covariances)
    judge = Judge(covariances, n_obs, criterion, (variables, factors))
    loss, effort = Criterion.of(covariances), Effort.of(variables, starts)

    def selection(size: int, least_discrepancy: float) -> Selection:
        dense = fit_mdfa(covariances, size, rng=rng, workers=workers)
        return Selection(
            Search(loss, dense, effort, rng, workers, oblique=oblique and size > 1), judge, least_discrepancy
        )

    if cardinality is not None:
        only = selection(factors, np.nan)
        reach = NEIGHBOURS if effort.wide else 1
        only.search.cover(range(max(1, cardinality - reach), min(only.search.most, cardinality + reach) + 1), deep=True)
        return _path([only], only, cardinality, np.array([cardinality]), np.nan, tol, max_iter)

    contenders: list[Selection] = []
    unsearched = np.inf
    for size in range(factors, 0, -1):
        least = best_dense(covariances, size, rng=rng, workers=workers).objective
        rival = np.inf
        if contenders:
            leader, rival, count = _winner(contenders)
            loaded = leader.search.best([count]).loadings[0].any(axis=1).sum()
            # Still fewer factors fit no better, so this rules them out too.
            if judge.value(np.array(least), loaded + variables, loaded) > rival:
                unsearched = least
                break
        contenders.append(selection(size, least))
        contenders[-1].choose(rival)
    full = contenders[0]

    def still_open() -> list[int]:
        _, best, count = _winner(contenders)
        counts = np.arange(min(count, variables), full.search.most + 1)
        wanted = counts if every else counts[_bound(contenders, unsearched, counts) <= best]
        return [each for each in wanted.tolist() if each not in full.refits]

    # Fewer factors have fewer correlations to pay for, so they can leave open what the bound for m had closed.
    while missing := still_open():
        full.cover(missing)
    for each in contenders:
        if each.refits:
            each.hear_runners_up()
    full.cover(still_open())
    leader, _, count = _winner(contenders)
    return _path(
        contenders, leader, count, np.arange(min(count, variables), full.search.most + 1), unsearched, tol, max_iter
    )


def _winner(contenders: list[Selection]) -> tuple[Selection, float, int]:
    """Fewer factors win a tie, in which the extra factor does nothing."""
    leader = min(contenders, key=lambda each: each.winner()[0] + 1e-3 * each.search.factors)
    return leader, *leader.winner()


def _bound(contenders: list[Selection], unsearched: float, counts: Array) -> Array:
    judge = contenders[0].judge
    bounds = [np.where(counts <= each.search.most, each.bound(counts), np.inf) for each in contenders]
    least: Array = np.min([*bounds, judge.value(np.array(unsearched), counts + judge.shape[0], counts)], axis=0)
    return least


def _path(
    contenders: list[Selection],
    leader: Selection,
    count: int,
    counts: Array,
    unsearched: float,
    tol: float,
    max_iter: int,
) -> SparsePath:
    leader.search.polish([count], tol, max_iter)
    leader.refresh()
    fit = leader.search.best([count])
    refit = leader.refit(fit, 10 * tol, max_iter)
    leader.record(fit, refit)

    names = ("loss", "factors", "candidate_loss", "discrepancy", "parameters", "converged", *get_args(CriterionName))
    columns = {name: np.full(len(counts), np.nan) for name in names}
    for row, each in enumerate(counts.tolist()):
        if each not in contenders[0].refits:
            continue
        fitted = [selection for selection in contenders if each in selection.refits]
        best = leader if each == count else min(fitted, key=lambda selection: selection.values([each])[0])
        own, refitted = best.search.leaders[each][0], best.refits[each]
        entries = (
            min(selection.search.leaders[each][0].loss[0] for selection in fitted),
            own.loadings[0].any(axis=0).sum(),
            own.loss[0],
            refitted.discrepancy,
            refitted.parameters,
            own.converged[0] and refitted.converged,
            *(best.values([each], name)[0] for name in get_args(CriterionName)),
        )
        for name, entry in zip(names, entries, strict=True):
            columns[name][row] = entry
    # A fit is also a fit with more loadings, the extra ones as small as one likes.
    columns["loss"] = np.where(np.isnan(columns["loss"]), np.nan, np.fmin.accumulate(columns["loss"]))
    at_best, starts = leader.search.agreement(count)
    factors = leader.judge.shape[1]
    return SparsePath(
        chosen=count - int(counts[0]),
        estimates=_padded(fit.loadings[0], fit.uniquenesses[0], fit.mixing[0] @ fit.mixing[0].T, factors),
        refit=_padded(refit.loadings[0], refit.uniquenesses[0], refit.factor_correlations[0], factors),
        iterations=int(fit.iterations[0]),
        starts=starts,
        starts_at_best=max(1, at_best),
        cardinalities=counts,
        bound=_bound(contenders, unsearched, counts),
        criteria={name: columns.pop(name) for name in get_args(CriterionName)},
        **columns,
    )


def _padded(loadings: Array, uniquenesses: Array, correlations: Array, factors: int) -> Estimates:
    used, extra = loadings.any(axis=0), (0, factors - loadings.shape[1])
    correlations = np.pad(correlations * np.outer(used, used), extra)
    diagonal(correlations)[...] = 1.0
    return Estimates(np.pad(loadings, ((0, 0), extra)), uniquenesses, correlations)
