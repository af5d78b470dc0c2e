"""Choosing the response model that stands behind the intervals."""

import numpy as np

from fa_cli.analyses.commands.spi.units import Units
from fa_cli.analyses.run import Run
from fa_cli.core.likelihood import fit_dense
from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.responses.categories import category_counts, piled_up
from fa_cli.core.spi.responses.normality import FEWEST_ROWS, Departure, departures
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.errors import DataError, UsageError, listed

SIGNIFICANCE = 0.05
"""Generous for a test of normality, since resampling Gaussian rows costs only a few per cent of length."""
MOST_ORDINAL_ITEMS = 300
ROWS_PER_COVARIATE = 20
"""The probit regressions have no REML, so with fewer rows their effects are overfitted."""
_FEWEST_ROWS_IF_OPTIONAL = 50
_BOUNDED_SHARE = 0.25
_COARSE = 7
"""With no more categories than this, an item visibly harms the linear model."""


def choose_response(units: Units, factors: int, settings: SpiSettings, run: Run) -> tuple[str, str]:
    """The response model, and a sentence on why. What it cannot serve is refused."""
    counts = np.zeros(len(units.variables), dtype=int) if units.averaged else category_counts(units.values)
    mostly_ordinal = 2 * int(np.count_nonzero(counts)) > len(counts)
    piled = np.zeros(len(counts), dtype=bool) if units.averaged else piled_up(units.values) & (counts == 0)
    bounded = bool(piled.any() and (piled | (counts > 0)).mean() >= _BOUNDED_SHARE)
    # Bounds are a lesser fault than categories, and so is either among groups: neither stops what needs a linear model.
    optional = settings.group_by or not mostly_ordinal
    servable = not _linear_only(settings) and len(counts) <= MOST_ORDINAL_ITEMS
    servable &= len(units.basis) >= max(ROWS_PER_COVARIATE * (len(units.covariates) - 1), _FEWEST_ROWS_IF_OPTIONAL)
    chosen = settings.response == "auto" and (mostly_ordinal or bounded) and (servable or not optional)
    if chosen or settings.response == "ordinal":
        _require_ordinal(units, counts, mostly_ordinal or bounded, settings)
        if mostly_ordinal:
            return "ordinal", _ordinal_reason(counts)
        return "ordinal", f"Scores pile up at a bound, in {listed(units.sample.names(piled), 4)}."
    if bounded:
        run.warn(
            "bounded_items",
            f"Scores pile up at a bound, which a linear model ignores: {listed(units.sample.names(piled), 4)}. "
            "Intervals near that bound can cover far less often than they claim.",
        )
    # A few coarse items hardly move a group's mean.
    if (coarse := units.sample.names((counts > 0) & (counts <= _COARSE))) and (mostly_ordinal or not settings.group_by):
        remedy = "--response ordinal models the categories." if mostly_ordinal else "--exclude leaves them out."
        run.warn(
            "ordinal_items",
            f"Items with few categories are taken as continuous: {listed(coarse, 4)}. Such intervals can cover far "
            f"less often than they claim, above all at a floor or ceiling. {remedy}",
        )
    if settings.response != "auto":
        return settings.response, f"As --response {settings.response} asks."
    return _continuous_choice(units, factors, settings, run)


def _require_ordinal(units: Units, counts: Array, mostly_ordinal: bool, settings: SpiSettings) -> None:
    if units.averaged:
        raise UsageError("Averages of items are not ordinal, so --average-by cannot go with --response ordinal.")
    if not mostly_ordinal:
        raise DataError(
            f"--response ordinal is for items with at most {MOST_CATEGORIES} categories, and these are continuous: "
            f"{listed(units.sample.names(counts == 0), 4)}. Use --response resample."
        )
    if flags := _linear_only(settings):
        raise UsageError(
            f"These are ordinal items, and their model cannot serve {flags[0]}. Leave it out, or take the items as "
            "continuous with --response resample, whose intervals may then cover too seldom."
        )


def _linear_only(settings: SpiSettings) -> list[str]:
    given = {"--targets": settings.targets is not None, "--no-standardize": not settings.standardize}
    return [flag for flag in given if given[flag]]


def _ordinal_reason(counts: Array) -> str:
    ordinal = counts[counts > 0]
    which = f"All {len(counts):,} items" if counts.all() else f"{len(ordinal):,} of the {len(counts):,} items"
    if ordinal.max() == 2:
        return f"{which} are binary."
    span = ordinal.max() if ordinal.min() == ordinal.max() else f"{ordinal.min()} to {ordinal.max()}"
    return f"{which} have only {span} ordered categories."


def _continuous_choice(units: Units, factors: int, settings: SpiSettings, run: Run) -> tuple[str, str]:
    if len(units.residuals) < FEWEST_ROWS:
        return "normal", "The data are continuous, with too few rows to show their shape."
    if not (found := [each for each in _departures(units, factors) if each.p_value < SIGNIFICANCE]):
        return "normal", "The data are continuous, and neither factors nor errors show skew or heavy tails."
    # An outlier or two also look like skew, so heavy tails are named first.
    named = min(found, key=lambda each: (each.kind != "heavy tails", each.p_value))
    p_value = "p < 0.001" if named.p_value < 0.001 else f"p = {named.p_value:.3f}"
    finding = f"The {named.where} show {named.kind} ({p_value})"
    if settings.method != "bonferroni":
        return "resample", f"{finding}, which the Gaussian model would miss."
    run.warn("not_normal", f"{finding}, so Bonferroni's intervals may be far too short. Use --method bootstrap.")
    return "normal", "--method bonferroni takes normal quantiles."


def _departures(units: Units, factors: int) -> list[Departure]:
    """From one rough fit, which is all that the shapes of scores and residuals need."""
    rough = fit_dense(units.sample.covariances, factors, units.sample.variances / 2, tol=1e-2)
    return departures(units.residuals, rough.loadings[0], rough.uniquenesses[0])
