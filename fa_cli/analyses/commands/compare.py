"""Comparing solutions with the first of them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from fa_cli.analyses.inputs.saved import Saved, open_saved, warn_if_unconverged
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array, diagonal, to_correlation
from fa_cli.core.solution.matching import Matching, match_factors
from fa_cli.schema.commands.compare import (
    Agreement,
    Compared,
    CompareData,
    CompareFit,
    CompareResult,
    CompareSettings,
    DifferenceTest,
)
from fa_cli.schema.data import FileName
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.results.base import Result
from fa_cli.schema.table import Table, every_pair

_SHAPE_THE_LIKELIHOOD = ("correlation", "missing", "standardize", "covariates", "average_by")


def compare(*results: FileName | Result, settings: CompareSettings, run: Run) -> CompareResult:
    """Compare two or more results with the first. Each is a Result or the name of a result folder."""
    if len(results) < 2:
        raise UsageError("fa compare needs at least two results.")
    return fit(_named_apart([open_saved(source, run) for source in results]), run)


def fit(solutions: Sequence[Saved], run: Run) -> CompareResult:
    reference = solutions[0]
    variables = _shared_variables(solutions, run)
    for each in solutions:
        warn_if_unconverged(each, run)
        if np.isnan(each.model.loadings).any() or np.isnan(each.model.factor_correlations).any():
            raise DataError(f"A factor of {each.name} has a negative variance, so it has no loadings to compare.")
    target = reference.model.standardized_loadings[reference.positions(variables)]
    overview, pieces = [_overview(reference, None)], []
    for other in solutions[1:]:
        loadings = _keyed_loadings(other, reference, variables, run)
        matching = match_factors(target, loadings)
        congruence = _congruence(reference, other, matching)
        differences = _differences(reference, other, variables, target, loadings, matching)
        correlations = _correlation_differences(reference, other, matching)
        overview.append(_overview(other, _agreement(matching, differences, correlations)))
        pieces.append((congruence, differences, correlations))
    comparable = _same_data(solutions)
    if not comparable and sum(row.bic is not None for row in overview) > 1:
        is_mixed = len({"log_likelihood" in each.result.fit for each in solutions}) > 1
        cause = "are of confirmatory and exploratory fits" if is_mixed else "were not fitted to the same data"
        run.warn("bic_not_comparable", f"These results {cause}, so their BICs do not compare.")
    names = tuple(each.name for each in solutions)
    models = Table.of({"result": names}, {key: [row.get(key) for row in overview] for key in list(overview[-1])[1:]})
    joined = map(Table.joined, zip(*pieces, strict=True))
    tables = dict(zip(("congruence", "differences", "factor_correlation_differences"), joined, strict=True))
    if tests := _difference_tests(solutions, run):
        columns = {key: [test[key] for test in tests] for key in tests[0]}
        tables["difference_tests"] = Table.of({key: columns.pop(key) for key in ("narrower", "wider")}, columns)
    if grouped := [each.name for each in solutions if each.result.fit.groups]:
        run.note("first_group_compared", f"The loadings of {listed(grouped)} that are compared are the first group's.")
    return run.result(
        CompareResult,
        data=CompareData(results=names, variables=len(variables)),
        fit=CompareFit(
            reference=reference.name, same_data=comparable, results=tuple(overview), difference_tests=tests or None
        ),
        tables={"models": models, **tables},
    )


def _difference_tests(solutions: Sequence[Saved], run: Run) -> tuple[DifferenceTest, ...]:
    """Of each confirmatory fit with the one before it, so that a series of ever narrower models is tested in turn."""
    if len(confirmed := [each for each in solutions if each.result.command == "cfa"]) < 2:
        return ()
    from fa_cli.analyses.confirm.nested import difference_test

    return tuple(filter(None, (difference_test(*pair, run) for pair in pairwise(confirmed))))


def _named_apart(solutions: list[Saved]) -> list[Saved]:
    names = [each.name for each in solutions]
    return [
        replace(each, name=f"{each.name} ({at})") if names.count(each.name) > 1 else each
        for at, each in enumerate(solutions, 1)
    ]


def _shared_variables(solutions: Sequence[Saved], run: Run) -> list[str]:
    sets = [set(each.model.variables) for each in solutions]
    shared = set.intersection(*sets)
    if len(shared) < 2:
        raise DataError(f"{listed([each.name for each in solutions])} share fewer than two variable names.")
    if apart := sorted(set.union(*sets) - shared):
        run.warn("variables_differ", f"Left out, since not every result has them: {listed(apart)}.")
    return [name for name in solutions[0].model.variables if name in shared]


def _keyed_loadings(solution: Saved, reference: Saved, variables: list[str], run: Run) -> Array:
    """Standardized loadings, with each item keyed as it is in the reference."""
    loadings: Array = solution.model.standardized_loadings[solution.positions(variables)]
    turned = np.isin(variables, list({*solution.reversed_items} ^ {*reference.reversed_items}))
    if turned.any():
        loadings = loadings * np.where(turned, -1, 1)[:, None] + 0.0
        items = listed(np.array(variables)[turned].tolist())
        run.note("items_turned", f"In {solution.name}, turned to undo a difference in --reverse: {items}.")
    return loadings


def _overview(solution: Saved, agreement: Agreement | None) -> Compared:
    indices = solution.result.fit.indices
    return Compared(
        result=solution.name,
        command=solution.result.command,
        factors=len(solution.model.factors),
        n_obs=solution.result.data.n_obs,
        nonzero=int(np.count_nonzero(solution.model.loadings)),
        bic=None if indices is None else indices.bic,
        agreement=agreement,
    )


def _congruence(reference: Saved, other: Saved, matching: Matching) -> Table:
    """A row for each pair, then one for each factor of either solution that found no partner."""
    ours, theirs = reference.model.factors, other.model.factors
    pairs = zip(matching.reference, matching.other, matching.signs, matching.congruence, strict=True)
    rows: list[tuple[Any, ...]] = [(ours[k], theirs[j], sign, value) for k, j, sign, value in pairs]
    rows += [(name, None, None, np.nan) for k, name in enumerate(ours) if k not in matching.reference]
    rows += [(None, name, None, np.nan) for j, name in enumerate(theirs) if j not in matching.other]
    columns = zip(("factor", "matched_factor", "sign", "congruence"), zip(*rows, strict=True), strict=True)
    return Table.of({"result": other.name}, dict(columns))


def _differences(
    reference: Saved, other: Saved, variables: list[str], target: Array, loadings: Array, matching: Matching
) -> Table:
    cells = every_pair(variable=variables, factor=[reference.model.factors[k] for k in matching.reference])
    theirs = loadings[:, matching.other] * matching.signs
    return _by_difference(other, cells, target[:, matching.reference].ravel(), theirs.ravel())


def _correlation_differences(reference: Saved, other: Saved, matching: Matching) -> Table:
    first, second = np.triu_indices(len(matching.reference), 1)
    names = np.array(reference.model.factors)[matching.reference]
    ours = reference.model.factor_correlations[matching.reference[first], matching.reference[second]]
    theirs = other.model.factor_correlations[matching.other[first], matching.other[second]]
    cells = {"factor": names[first], "with_factor": names[second]}
    return _by_difference(other, cells, ours, theirs * matching.signs[first] * matching.signs[second])


def _by_difference(other: Saved, cells: dict[str, Array], ours: Array, theirs: Array) -> Table:
    """The largest difference first."""
    table = Table.of({"result": other.name}, {**cells, "reference": ours, "value": theirs, "difference": theirs - ours})
    return table.take(np.argsort(-np.abs(table["difference"]), kind="stable"))


def _agreement(matching: Matching, differences: Table, correlations: Table) -> Agreement:
    ours, theirs = differences["reference"] == 0, differences["value"] == 0
    return Agreement(
        least_congruence=matching.congruence.min(),
        largest_difference=abs(differences["difference"][0]),
        # Two dense solutions agree on every zero by having none, which says nothing.
        zero_agreement=(ours == theirs).mean() if (ours | theirs).any() else None,
        largest_correlation_difference=abs(correlations["difference"][0]) if len(correlations) else None,
    )


def _same_data(solutions: Sequence[Saved]) -> bool:
    """Whether the likelihoods are of one matrix S and one n, whichever files those came from."""
    first = solutions[0]

    def same(other: Saved) -> bool:
        if set(other.model.variables) != set(first.model.variables):
            return False
        if other.result.data.n_obs != first.result.data.n_obs:
            return False
        # A confirmatory fit's likelihood is of the rows in their own units, and an exploratory one's is of S.
        stated = [each.result for each in (first, other) if "log_likelihood" in each.result.fit]
        if stated:
            return len(stated) == 2 and stated[0].data.checksum == stated[1].data.checksum
        if first.model.covariances is None or other.model.covariances is None:
            alike = all(
                first.origin.settings.get(key) == other.origin.settings.get(key) for key in _SHAPE_THE_LIKELIHOOD
            )
            return alike and other.result.data.checksum == first.result.data.checksum
        order = other.positions(first.model.variables)
        ours, theirs = np.abs(first.model.covariances), np.abs(other.model.covariances[np.ix_(order, order)])
        same_units = np.allclose(diagonal(ours), diagonal(theirs), atol=0)
        return same_units and np.allclose(to_correlation(ours), to_correlation(theirs))

    return all(map(same, solutions[1:]))
