"""--bootstrap: intervals for loadings, uniquenesses and factor correlations, and the stability of zeros."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.replicates import replicator
from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.solution.rotation import Oriented
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.stacks import Stack
from fa_cli.core.rotation.alignment import align, correlations_given_zeros
from fa_cli.core.solution.heywood import is_heywood
from fa_cli.schema.errors import DataError, UsageError, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import BootstrapRecord
from fa_cli.schema.settings.common import BootstrapOptions
from fa_cli.schema.table import ColumnLike, Table, Tables, every_pair

MOST_KEPT_LOADINGS = 100_000_000
_DRAWS_AT_ONCE = 250
_CELLS_AT_ONCE = 2_000_000
_LEAST_CONGRUENCE = 0.8
_WORRYING_SHARE = 0.1
_DRAWS_PER_SEARCH = 40


class Refits(Protocol):
    """A stack of fits, unrotated unless they are sparse, with their factors in any order."""

    @property
    def loadings(self) -> Array: ...
    @property
    def uniquenesses(self) -> Array: ...
    @property
    def converged(self) -> Array: ...


Refit = Callable[[Covariances, np.random.Generator], Refits]


@dataclass(frozen=True)
class _Draws(Stack):
    loadings: Array
    uniquenesses: Array
    factor_correlations: Array
    converged: Array
    heywood: Array
    congruence: Array


def check_bootstrap(sample: Sample, factors: int, settings: BootstrapOptions) -> None:
    """Refuse what cannot be done. Call it before the fit."""
    if settings.bootstrap is None:
        if settings.level != BootstrapOptions.level:
            raise UsageError("--level is the coverage of bootstrap intervals. Add --bootstrap 1000, or drop it.")
        return
    sample.require_n_obs("--bootstrap")
    if settings.bootstrap > (most := MOST_KEPT_LOADINGS // (len(sample.variables) * factors)):
        raise UsageError(f"With this many variables and factors, --bootstrap can be at most {most:,}.")


def bootstrap(
    sample: Sample,
    oriented: Oriented,
    refit: Callable[[Covariances], Refits],
    settings: BootstrapOptions,
    run: Run,
    *,
    common_factors: bool = True,
) -> tuple[BootstrapRecord | None, Tables]:
    """`refit` fits a stack of S. Without `common_factors`, a variable that is fully explained is no Heywood case."""
    if settings.bootstrap is None:
        return None, {}
    record, draws = _draw(sample, oriented, lambda stack, _: refit(stack), settings, run, common_factors)
    return record, _tables(draws, oriented.model, settings.level)


def loading_stability(
    sample: Sample, model: FactorModel, select: Refit, settings: BootstrapOptions, run: Run
) -> tuple[BootstrapRecord | None, Tables]:
    """How often each loading of the final `model` is kept. `select` chooses the zeros anew for each S of a stack."""
    if settings.bootstrap is None:
        return None, {}
    record, draws = _draw(sample, model, select, settings, run)
    table = _loading_intervals(draws, model, settings.level)
    return record, {"loading_stability": table.assigned(kept=(draws.loadings != 0).mean(axis=0).ravel())}


def draws_to_search(sample: Sample, settings: BootstrapOptions, run: Run) -> Iterator[Covariances]:
    """Draws that all start from the fit stay near its own local minimum, and make its pattern look too stable."""
    if settings.bootstrap is not None:
        draw, rng = replicator(sample)[0], run.rng("searched draws")
        for _ in range(math.ceil(settings.bootstrap / _DRAWS_PER_SEARCH)):
            if np.isfinite(values := draw(rng, 1)[0]).all():
                yield Covariances(values, sample.covariances.is_root)


def _draw(
    sample: Sample, fit: Oriented | FactorModel, refit: Refit, settings: BootstrapOptions, run: Run, common: bool = True
) -> tuple[BootstrapRecord, _Draws]:
    assert settings.bootstrap is not None
    draw, cells = replicator(sample)
    model, rotation, order = (fit.model, fit.rotation, fit.order) if isinstance(fit, Oriented) else (fit, None, None)

    def work(rng: np.random.Generator, count: int) -> _Draws | None:
        stack = draw(rng, count)
        if not len(stack := stack[np.isfinite(stack).all(axis=(1, 2))]):
            return None
        covariances = Covariances(stack, sample.covariances.is_root)
        fits = refit(covariances, rng)
        found = align(fits.loadings, model.loadings, model.factor_correlations, rotation, sample.variances**0.5, order)
        heywood = np.asarray(is_heywood(fits.uniquenesses, covariances.variances).any(axis=1) & common)
        converged = fits.converged & found.converged
        # A factor that the fit leaves empty cannot be lost.
        congruence = np.where(model.loadings.any(axis=0), found.congruence, 1)
        return _Draws(found.loadings, fits.uniquenesses, found.factor_correlations, converged, heywood, congruence)

    largest = min(_DRAWS_AT_ONCE, _CELLS_AT_ONCE // cells)
    made = run.workers.simulate(work, settings.bootstrap, largest, run.rng("bootstrap"), "Bootstrap")
    pieces = [piece for piece in made if piece]
    _report_lost(settings.bootstrap, sum(len(piece.loadings) for piece in pieces), run)
    draws = _Draws.joined(pieces)
    record = BootstrapRecord(
        resampled="wishart" if sample.rows is None else "rows",
        level=settings.level,
        draws=settings.bootstrap,
        used=len(draws),
        not_converged=int((~draws.converged).sum()),
        heywood=int(draws.heywood.sum()),
        unstable=int((draws.congruence < _LEAST_CONGRUENCE).any(axis=1).sum()),
    )
    _review(record, draws, model, run)
    return record, draws


def _report_lost(asked: int, used: int, run: Run) -> None:
    if used == asked:
        return
    lost = (
        f"In {asked - used:,} of {asked:,} bootstrap draws a correlation could not be estimated, as when a "
        "column with few distinct or observed values comes out constant."
    )
    if used < asked / 2:
        raise DataError(f"{lost} Leave such columns out with --exclude.")
    run.warn("bootstrap_draws_lost", f"{lost} The intervals rest on the other {used:,}.")


def _review(record: BootstrapRecord, draws: _Draws, model: FactorModel, run: Run) -> None:
    """Warn of the doubtful draws, which stay in the intervals."""
    used, level, astray = record.used, record.level, draws.congruence < _LEAST_CONGRUENCE
    if used < (needed := math.ceil(2 / (1 - level) - 1 - 1e-9)):
        message = f"{used:,} draws cannot give {100 * level:g}% intervals, so these are too short."
        run.warn("few_draws", f"{message} Raise --bootstrap to at least {needed:,}; 1,000 or more is usual.")
    if record.not_converged:
        run.warn(
            "bootstrap_not_converged",
            f"{record.not_converged:,} of {used:,} bootstrap fits did not converge. They are kept as they stood.",
        )
    if weak := [name for name, lost in zip(model.factors, astray.T, strict=True) if lost.mean() > _WORRYING_SHARE]:
        run.warn(
            "bootstrap_unstable",
            f"In {record.unstable:,} of {used:,} bootstrap draws a factor did not come back, mostly {listed(weak)} "
            f"(congruence under {_LEAST_CONGRUENCE}). The intervals are rough; there may be too many factors.",
        )


def _intervals(labels: Mapping[str, ColumnLike], estimates: Array, values: Array, level: float) -> Table:
    values = values.reshape(len(values), -1)
    lower, upper = _percentiles(values, level)
    columns = {"estimate": estimates.ravel(), "se": values.std(axis=0, ddof=1), "lower": lower, "upper": upper}
    return Table.of(labels, columns)


def _loading_intervals(draws: _Draws, model: FactorModel, level: float) -> Table:
    return _intervals(every_pair(variable=model.variables, factor=model.factors), model.loadings, draws.loadings, level)


def _tables(draws: _Draws, model: FactorModel, level: float) -> Tables:
    assert model.uniquenesses is not None
    uniquenesses = _intervals({"variable": model.variables}, model.uniquenesses, draws.uniquenesses, level)
    tables = {"loading_intervals": _loading_intervals(draws, model, level), "uniqueness_intervals": uniquenesses}
    first, second = np.triu_indices(len(model.factors), 1)
    if np.abs(correlations := draws.factor_correlations[:, first, second]).max(initial=0) > 1e-9:
        names = np.array(model.factors)
        pairs = {"factor": names[first], "other_factor": names[second]}
        lower, upper = _correlation_limits(draws, model, level)[:, first, second]
        table = _intervals(pairs, model.factor_correlations[first, second], correlations, level)
        tables["factor_correlation_intervals"] = table.assigned(lower=lower, upper=upper)
    return tables


def _percentiles(values: Array, level: float) -> Array:
    """The lower and the upper: order statistics (B + 1)q, interpolated."""
    return np.asarray(np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0, method="weibull"))


def _correlation_limits(draws: _Draws, model: FactorModel, level: float) -> Array:
    """(2, m, m). Noise in the loadings makes a rotation understate Φ, and percentile limits would double that bias.

    The basic interval, which reflects the draws about the estimate, removes it unless some true loadings are zero.
    So the limits also span the basic interval of Φ given that the loadings which could be zero are.
    """
    assert model.variances is not None
    lowest, highest = _percentiles(draws.loadings, level)
    loadings = np.concatenate([model.loadings[None], draws.loadings]) / np.sqrt(model.variances)[:, None]
    rotated = np.concatenate([model.factor_correlations[None], draws.factor_correlations])
    given_zeros = correlations_given_zeros(loadings, rotated, (lowest <= 0) & (highest >= 0))
    ends = np.concatenate([rotated[:1], *(2 * phi[0] - _percentiles(phi[1:], level) for phi in (rotated, given_zeros))])
    return np.asarray(np.stack([ends.min(axis=0), ends.max(axis=0)]).clip(-1, 1))
