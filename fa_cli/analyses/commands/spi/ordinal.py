"""Fitting the ordinal probit model, and its tables."""

from collections.abc import Sequence
from dataclasses import astuple, replace

import numpy as np

from fa_cli.analyses.commands.spi.fitting import FindTraits, Fitted, predictor_of
from fa_cli.analyses.commands.spi.questions import count_draws
from fa_cli.analyses.commands.spi.responses import MOST_ORDINAL_ITEMS, ROWS_PER_COVARIATE
from fa_cli.analyses.commands.spi.traits import Evidence
from fa_cli.analyses.commands.spi.units import Units, as_rows
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.variance import influences_of
from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.moments.sampling import Influences
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.solution.categories import Categories
from fa_cli.core.solution.posterior import posterior_moments
from fa_cli.core.solution.scores import POSTERIOR_MEAN, Scoring
from fa_cli.core.spi.clusters import residual_maker
from fa_cli.core.spi.predictions import Response, Spread
from fa_cli.core.spi.responses.categories import categorized
from fa_cli.core.spi.responses.conditional import fit_conditional
from fa_cli.core.spi.responses.items import Answers, ItemLikelihood
from fa_cli.core.spi.responses.latent import Latent, LatentFit, fit_latent
from fa_cli.core.spi.responses.ordinal import (
    OrdinalModel,
    Posteriors,
    balancing_deviate,
    default_draws,
    ordinal_items,
    replicates,
    row_blocks,
)
from fa_cli.core.spi.responses.posterior import Posterior
from fa_cli.core.spi.responses.probit import Probit, fit_probit
from fa_cli.core.spi.responses.skew import Skew
from fa_cli.schema.commands.spi import Predictor, SpiSettings
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.table import Table, every_pair

_OTHERWISE = "--response resample takes the items as continuous."


def fit_ordinal(units: Units, factors: int, find_traits: FindTraits, settings: SpiSettings, run: Run) -> Fitted:
    """Factors of the polychoric correlations, and each row's posterior under that fit."""
    if len(units.variables) > MOST_ORDINAL_ITEMS:
        raise DataError(
            f"The ordinal model takes at most {MOST_ORDINAL_ITEMS} items, not {len(units.variables):,}. {_OTHERWISE}"
        )
    if settings.missing != "listwise":
        run.decided(missing="pairwise")
    # These were about Pearson's correlations, which this model does not use.
    run.notices[:] = [notice for notice in run.notices if notice.code not in ("smoothed", "em_regularized")]
    codes, tops = zip(*map(categorized, units.values.T), strict=True)
    grouped = _grouped(units, tops, run)
    # Slopes from all rows would absorb some of the differences between groups.
    probits = [] if settings.group_by else _probits(units, codes)
    coded = units.rows.having(np.column_stack(codes))
    latent = fit_conditional(probits, run.workers) if probits else fit_latent(coded, run.workers)
    traits = find_traits(evidence := _evidence(units, latent, settings, run))
    draws = count_draws(settings, default_draws(len(latent.codes) * factors))
    weighted = replicates(latent, factors, 0 if settings.group_by else draws, run.rng("refits"))
    ordinal = OrdinalModel(latent, traits.orientation, traits.uniquenesses)
    response, quality = ordinal.response(settings.level, weighted, run.workers)

    thresholds, model = latent.estimate.thresholds, traits.oriented.model
    values = [np.append(top, np.nanmax(column)) for top, column in zip(tops, units.values.T, strict=True)]
    categories = Categories.of(len(tops), dict(enumerate(zip(values, thresholds, strict=True))), grouped)
    # A posterior mean is uncorrelated with its error, so its covariances with the factors are its own.
    explained = model.factor_correlations - quality.error_covariances
    scoring = Scoring(POSTERIOR_MEAN, None, explained, explained, categories)
    means = units.rows.mean(units.values) * np.sign(units.scales)
    model = replace(model, means=means, scales=units.scales, scoring=scoring, invertible=False)
    effects = np.zeros((len(units.covariates), len(tops)))
    tables = {"thresholds": _thresholds(units, tops, thresholds)}
    if probits:
        tables["coefficients"] = _coefficients(units, probits)
        effects[1:] = latent.estimate.effects.T * np.sqrt(len(units.basis))
    skews = np.array([np.full(4, np.nan) if skew is None else astuple(skew) for skew in quality.skews])
    predictor = replace(predictor_of(units, traits, model, effects), noise=quality.noise, skews=skews)
    skewness = {name: skew.skewness for name, skew in zip(model.factors, quality.skews, strict=True) if skew}
    model = replace(model, scoring=None) if probits else model
    return Fitted(
        traits, model, response, tables, predictor, evidence.rows, lambda: ordinal.limits, skewness=skewness or None
    )


def predict_ordinal(saved: Predictor, rows: Array, basis: Array, level: float) -> tuple[Posteriors, Spread]:
    """For new rows in the data's units, whose covariates are in the fit's `basis`."""
    model, noise, skews = saved.model, saved.noise, saved.skews
    assert model.scoring and model.scoring.categories and noise is not None and skews is not None
    assert model.means is not None and model.scales is not None and model.uniquenesses is not None
    categories, correlations, own = model.scoring.categories, model.factor_correlations, slice(len(noise))
    lower, upper = categories.limits(rows, model.means, model.scales)
    moved, thresholds = (basis @ saved.effects).T, np.nan_to_num(categories.thresholds, nan=np.inf)
    means, covariances = posterior_moments(
        lower - moved, upper - moved, model.loadings, model.uniquenesses, correlations
    )
    answers = Answers(np.where(np.isnan(rows.T), -1, (thresholds[:, None] < upper[..., None]).sum(axis=2)), basis.T)
    items = ordinal_items(model.loadings, model.uniquenesses, Latent(correlations, thresholds, saved.effects.T))
    posterior = Posterior(ItemLikelihood(items, len(correlations)), np.linalg.inv(correlations), len(noise))
    deviate = balancing_deviate(level, saved.rows * len(noise))
    quantiles = [posterior.marginals(answers[at], deviate)[0] for at in row_blocks(len(rows), len(lower), len(noise))]
    moving = np.multiply.outer([1, 0, 0], noise * (1 + means[:, own] ** 2))
    found = Posteriors(means[:, own], diagonal(covariances)[:, own], np.concatenate(quantiles), moving)
    found = found.skewed([Skew(*each) if np.isfinite(each).all() else None for each in skews])
    return found, found.spread(deviate)


def _evidence(units: Units, latent: LatentFit, settings: SpiSettings, run: Run) -> Evidence:
    """The answers as a polychoric Sample, so that their fit is tested as `fa efa` tests it."""
    estimate, rows = latent.estimate.correlations, len(latent.codes)

    values = latent.rows.having(np.where(latent.codes < 0, np.nan, latent.codes))
    assert units.sample.rows is not None
    asked = replace(settings, correlation="polychoric", missing="pairwise", reverse=())
    coded = as_rows(units.sample.rows, values)
    sample = sample_of(coded, asked, replace(run, notices=[]), wide=True, singular=True)
    correlations = smoothed(estimate)
    if change := np.abs(correlations - estimate).max():
        run.note("smoothed", f"The polychoric matrix was made positive definite, by changes of at most {change:.3f}.")
    unsmoothed = replace(sample.estimate, unsmoothed=estimate if change else None)
    sample = replace(sample, covariances=Covariances(correlations), estimate=unsmoothed)
    if latent.covariates.size:
        # A fixed seed, so that neither the test of fit nor the clusters depend on --seed or --draws.
        changes = replicates(latent, 1, Response.default_draws, np.random.default_rng(0)).correlations - estimate
        influences = Influences(len(changes), len(estimate), lambda at: (changes[at] * rows**0.5).astype(np.float32))
    else:
        influences = influences_of(sample)

    def residual_noise(loadings: Array, uniquenesses: Array) -> Array:
        maker = residual_maker(loadings, uniquenesses).astype(np.float32)
        return replace(influences, of=lambda at: maker.T @ influences.of(at) @ maker).variances() / rows

    assert sample.estimate.effective_rows is not None
    kept = np.sqrt(
        diagonal(sample.estimate.effective_rows) * sample.size.design_effect / (latent.codes >= 0).sum(axis=0)
    )
    return Evidence(sample, values, residual_noise, 1 / kept - 1, influences if latent.covariates.size else None)


def _grouped(units: Units, tops: Sequence[Array], run: Run) -> Array:
    """Which columns had too many values to be categories, with a note."""
    grouped = [
        len(np.unique(column[~np.isnan(column)])) > len(top) + 1
        for column, top in zip(units.values.T, tops, strict=True)
    ]
    if names := units.sample.names(np.array(grouped)):
        run.note("grouped", f"Cut into at most {MOST_CATEGORIES} categories, for the ordinal model: {listed(names)}.")
    return np.array(grouped)


def _probits(units: Units, codes: Sequence[Array]) -> list[Probit]:
    """On covariates that are uncorrelated and of unit variance. Empty if there are none."""
    rows, count = len(units.basis), len(units.covariates) - 1
    if not count:
        return []
    if rows < ROWS_PER_COVARIATE * count:
        raise DataError(
            f"The ordinal model needs {ROWS_PER_COVARIATE} rows for each covariate or category, and there are {rows:,} "
            f"rows for {count:,}. Use fewer covariates; or {_OTHERWISE}"
        )
    covariates = units.rows.having(units.basis[:, 1:] * np.sqrt(rows))
    fits = [fit_probit(item, covariates) for item in codes]
    if separated := units.sample.names(np.array([fit is None for fit in fits])):
        raise DataError(
            f"The covariates predict some answers to {listed(separated, 4)} perfectly, as when a small category all "
            f"gave the top answer. Merge such categories or leave the item out; or {_OTHERWISE}"
        )
    return [fit for fit in fits if fit is not None]


def _thresholds(units: Units, tops: Sequence[Array], thresholds: Array) -> Table:
    """In the items' own coding: the scale of a reversed item is negative."""
    counts = [len(top) for top in tops]
    columns = {
        "after": np.concatenate(tops) * np.repeat(np.sign(units.scales), counts),
        "threshold": thresholds[np.isfinite(thresholds)],
    }
    return Table.of({"variable": np.repeat(units.variables, counts)}, columns)


def _coefficients(units: Units, probits: Sequence[Probit]) -> Table:
    """Per unit of each covariate, in standard deviations of the latent residual, for the items as they were coded."""
    to_units = units.regression.to_coefficients[1:, 1:] * np.sqrt(len(units.basis))
    size, variances = len(to_units), []
    for scores, information in (probit.derivatives() for probit in probits):
        moves = to_units @ np.linalg.inv(information)[-size:]
        is_simple = units.rows.is_simple
        variances.append(
            np.vecdot(moves[:, -size:], to_units) if is_simple else units.rows.variance_of_total(scores @ moves.T)
        )
    estimates = np.stack([probit.effects for probit in probits]) @ to_units.T * np.sign(units.scales)[:, None]
    columns = {"estimate": estimates.ravel(), "se": np.sqrt(variances).ravel()}
    return Table.of(every_pair(variable=units.variables, covariate=units.covariates[1:]), columns)
