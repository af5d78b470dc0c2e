"""What `fa spi` takes from the confirmatory commands: the fit of --model, and items that differ between groups."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fa_cli.analyses.commands import cfa
from fa_cli.analyses.commands.spi.fitting import Fitted
from fa_cli.analyses.commands.spi.traits import Evidence, Traits, warn_of_misfit
from fa_cli.analyses.commands.spi.units import Units, as_rows
from fa_cli.analyses.confirm.model import Stated, read_items, read_model
from fa_cli.analyses.confirm.observed import observe
from fa_cli.analyses.confirm.steps import Steps
from fa_cli.analyses.run import Run
from fa_cli.analyses.solution.rotation import Oriented
from fa_cli.core.cfa.invariance import SCALAR
from fa_cli.core.diagnostics.identification import SINGULAR
from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import chi_square_tail
from fa_cli.core.numerics.workers import chunks
from fa_cli.core.solution.scores import bartlett_from_available
from fa_cli.core.spi.groups import group_means, within_groups
from fa_cli.core.spi.orientation import Orientation
from fa_cli.schema.commands.cfa import CfaSettings
from fa_cli.schema.commands.invariance import InvarianceSettings
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import DataError, FaError, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import FitIndices, RotationRecord

_FEWEST_TESTED, _FEWEST_FOR_THRESHOLDS = 20, 100
"""The rows that a group needs for its items to be tested at all, and to be tested as ordinal."""
_GROUPS_AT_ONCE, _FEW_BATCHES = 9, 3
_MOST_ITEMS_TESTED = 60
_CROSS_LOADING = 0.2


def read_stated(data: Source, settings: SpiSettings, carry: list[str], run: Run) -> tuple[Rows | Matrix, Stated]:
    """A model from a result brings that result's reversed items, unless the settings name their own."""
    rows, stated = read_items(data, read_model(settings.model, run), settings, run, carry)
    turned = [name for name in stated.source.reversed_items if name in stated.items] if stated.source else []
    run.decided(model=stated.text, reverse=settings.reverse or tuple(turned))
    return rows, stated


def confirm_traits(evidence: Evidence, stated: Stated, settings: SpiSettings, run: Run) -> Traits:
    """The fit that `fa cfa` gives, with correlated errors as nuisance factors."""
    sample, adjusted = evidence.sample, evidence.influences is not None
    assert sample.rows is not None
    own = CfaSettings(
        estimator="mlr" if sample.categories is None else "wlsmv", seed=settings.seed, **settings.limits()
    )
    data: Rows | Matrix = as_rows(sample.rows, evidence.rows)
    if adjusted:
        # No rows have the polychoric correlations given covariates, so these are fitted as a matrix, and not tested.
        own = replace(own, estimator="ml", n_obs=sample.n_obs)
        data = Matrix(sample.variables, sample.matrix, data.origin)
    found = cfa.fit(data, replace(stated, source=None), own, replace(run, settings=own, notices=[]))
    for notice in found.warnings:
        if notice.code in ("inadmissible", "weakly_identified"):
            raise DataError(f"This fit cannot support intervals. {notice.message}")
    indices = FitIndices(srmr=found.fit.indices.srmr) if adjusted else found.fit.indices
    warn_of_misfit(indices, "is taken as --model states it", run)
    fit, paired, deviations = found.model, found.model.error_covariances, np.sqrt(sample.variances)
    assert fit.uniquenesses is not None
    model = FactorModel(
        variables=sample.variables,
        names=fit.names,
        loadings=fit.loadings * deviations[:, None],
        factor_correlations=fit.factor_correlations,
        uniquenesses=fit.uniquenesses * deviations**2,
        error_covariances=None if paired is None else paired * np.outer(deviations, deviations),
        variances=sample.variances,
        covariances=sample.matrix,
        scales=sample.scales,
    )
    oriented = Oriented.named(model, None, RotationRecord(name="none"), np.eye(len(model.factors)), run)
    model = replace(oriented.model, names=oriented.model.names or model.names)
    try:
        root = np.linalg.cholesky(model.factor_correlations)
    except np.linalg.LinAlgError:
        raise DataError("Some factors of the model are one and the same. Join them, or leave one out.") from None
    shared, uniquenesses = model.errors_as_factors()
    orientation = Orientation.of(model.loadings, root.T, shared, confirmatory=True)
    return Traits(replace(oriented, model=model), orientation, uniquenesses, found.fit.search, indices)


def unequal_items(units: Units, fitted: Fitted, stated: Stated | None, run: Run) -> Array:
    """Which items `fa invariance` would free before it compares means. Many groups are tested a few at a time."""
    assert units.regression.groups is not None and units.sample.rows is not None
    sizes, size = units.regression.groups.sizes, len(units.variables)
    tested = np.argsort(-sizes, kind="stable")[: (sizes >= max(_FEWEST_TESTED, 2 * size)).sum()]
    unequal, is_left = np.zeros((2, size), dtype=bool)
    if len(tested) < 2 or size > _MOST_ITEMS_TESTED:
        cause = "there are too many items" if len(tested) > 1 else "the groups are too small"
        run.note("invariance_untested", f"Whether the items work alike in all groups was not tested: {cause}.")
        return np.asarray(unequal)

    def warn_of_untested(groups: Array, cause: str) -> None:
        names = listed(units.group_names[groups].tolist(), 12)
        run.warn("invariance_untested", f"Whether the items work alike in {names} could not be tested: {cause}.")

    labels = np.repeat(np.arange(len(sizes)), sizes)
    # One such group would stop the test of all the others.
    singular = np.array([_is_singular(fitted.rows.values[labels == group]) for group in tested])
    if singular.any():
        warn_of_untested(tested[singular], "there an item is constant or unanswered, or follows from the others")
    tested = tested[~singular]
    parts = chunks(len(tested) - 1, _GROUPS_AT_ONCE) if len(tested) > 1 else []
    batches = [np.append(tested[0], tested[1:][part]) for part in parts]
    is_few = len(batches) <= _FEW_BATCHES
    # Plain names, since the text of a model cannot spell every column's.
    rows = units.sample.rows if stated else replace(units.sample.rows, variables=tuple(f"v{at}" for at in range(size)))
    stated = stated or Stated.of("\n".join(_lines(fitted.model.standardized_loadings)))
    for members in batches if is_few else _suspect_batches(fitted, sizes, batches, unequal):
        inside = np.isin(labels, members)
        some = as_rows(rows, fitted.rows[inside], labels[inside].astype(str).astype(object))
        ordinal = is_few and fitted.linear is None and sizes[members].min() >= _FEWEST_FOR_THRESHOLDS
        # One start: an item that hardly loads would otherwise have every fit of the search repeated.
        own = InvarianceSettings(
            group_by="group", estimator="wlsmv" if ordinal else "mlr", level=1 - 0.05 / len(batches), starts=1
        )
        try:
            observed = observe(some, own, replace(run, settings=own, notices=[]))
            steps = list(Steps(stated, observed, own, own.min_difference, last=SCALAR).partial())
        except FaError:
            warn_of_untested(members, "the model cannot be fitted to each of them. fa invariance says why")
            continue
        unequal[[each.variable for each in steps[-1].freed if each.variable < size]] = True
        is_left[[each.variable for step in steps for each in step.unfreed if each.variable < size]] = True
    # Batches may each free other items, and a factor must keep half of its own.
    owners = np.abs(fitted.model.standardized_loadings).argmax(axis=1)
    crowded = (2 * np.bincount(owners, unequal) > np.bincount(owners))[owners] & unequal & (len(batches) > 1)
    if counted := units.sample.names(is_left & ~unequal | crowded):
        run.warn(
            "not_invariant",
            f"So many items work differently between groups that these must still count: {listed(counted, 12)}. "
            "A difference between groups may be one in those items, and not in the trait. See fa invariance.",
        )
    return np.asarray(unequal & ~crowded)


def _suspect_batches(fitted: Fitted, sizes: Array, batches: list[Array], freed: Array) -> Iterator[Array]:
    """For each item not yet `freed`, the batch in which it looks most unequal, if that could come near to a finding.

    If an item works alike, its residual has the same mean in each group, and the same covariance with its common part.
    """
    values, loadings = fitted.rows.standard_scores(), fitted.model.standardized_loadings
    unique = (1 - np.vecdot(loadings @ fitted.model.factor_correlations, loadings)).clip(0.01)
    common = np.nan_to_num(bartlett_from_available(values, loadings, unique)[0]) @ loadings.T
    terms = np.nan_to_num(np.hstack([values - common, (values - common) * within_groups(common, sizes)]))
    means = group_means(terms, sizes, fitted.rows.weights) / within_groups(terms, sizes).std(axis=0).clip(1e-9)
    squares = np.array([sizes[at] @ (means[at] - np.average(means[at], 0, sizes[at])) ** 2 for at in batches])
    chances = np.vectorize(chi_square_tail)(squares, [[len(at) - 1] for at in batches]) * squares.size
    least, worst, done = chances.min(axis=0), chances.argmin(axis=0), set()
    for term in np.argsort(least, kind="stable"):
        if least[term] < 1 and not freed[term % len(freed)] and worst[term] not in done:
            done.add(worst[term])
            yield batches[worst[term]]


def _is_singular(values: Array) -> bool:
    scores = np.nan_to_num(Cases(values - np.fmax.reduce(values)).standard_scores())
    return bool(np.linalg.eigvalsh(scores.T @ scores / len(scores))[0] < SINGULAR)


def _lines(loadings: Array) -> Iterator[str]:
    """An exploratory fit as a model: each item's main loading, and any other that is not small."""
    sizes = np.abs(loadings)
    free = (sizes == sizes.max(axis=1, keepdims=True)) | (sizes > _CROSS_LOADING)
    # A factor's purest item loads on it alone, which keeps the factors apart.
    markers = (2 * sizes - sizes.sum(axis=1, keepdims=True) if sizes.shape[1] > 1 else sizes).argmax(axis=0)
    free[markers] = np.eye(len(markers), dtype=bool)
    for factor, marker in enumerate(markers):
        members = dict.fromkeys([marker, *np.flatnonzero(free[:, factor])])
        yield f"f{factor} =~ {' + '.join(f'v{at}' for at in members)}"
