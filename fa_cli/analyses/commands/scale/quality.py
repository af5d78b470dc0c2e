"""One scale's reliability, with intervals, and the statistics of its items."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fa_cli.analyses.commands.scale.items import ScaleItems
from fa_cli.analyses.inputs.data import with_columns
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.variance import unsmoothed_correlations, wlsmv_weights
from fa_cli.core.likelihood import Fits, fit_dense
from fa_cli.core.moments.correlations.smoothing import smoothed
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.core.solution.consistency import (
    alpha_gradient,
    half_widths,
    normal_variances,
    omega_gradient,
    ordinal_row_parts,
    row_parts,
    variances_of,
    without_each,
)
from fa_cli.core.solution.heywood import is_heywood
from fa_cli.core.solution.reliability import Summands, alpha
from fa_cli.core.weighted_least_squares import fit_weighted
from fa_cli.schema.commands.scale import ScaleSettings
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.results.fit import Key
from fa_cli.schema.settings.common import DataOptions
from fa_cli.schema.table import Table

_TELLING_CORRELATION = 0.1
_MOST_RESIDUAL = 0.08
_UNLIKE_DEVIATIONS = 4


class OrdinalFit(NamedTuple):
    """The WLSMV fit of one factor to a scale's keyed items."""

    summands: Summands
    loadings: Array
    weights: Array

    @property
    def unweighted_omega(self) -> float:
        """WLSMV gives more weight to correlations that came out high, so in small samples its omega is too high."""
        correlations, ones = Covariances(self.summands.correlations), np.ones(len(self.loadings))
        loadings = fit_weighted(correlations, self.loadings[:, None], 1 - np.diag(ones)).loadings[0]
        return self.summands.share(ones, loadings @ loadings.T)


def one_factor_fits(keys: Sequence[Key], items: ScaleItems) -> dict[str, Fits]:
    """By maximum likelihood, of each scale with three items or more. Those of one length are fitted together."""
    fits: dict[str, Fits] = {}
    for size in {len(key.variables) for key in keys} - {1, 2}:
        alike = [key for key in keys if len(key.variables) == size]
        correlations = smoothed(np.array([items.keyed(key)[1] for key in alike]))
        found = fit_dense(Covariances(correlations), 1, np.full((len(alike), size), 0.5))
        fits |= {key.name: found[at : at + 1] for at, key in enumerate(alike)}
    return fits


def assess(
    key: Key, items: ScaleItems, factor: Fits | None, settings: ScaleSettings, run: Run
) -> tuple[dict[str, float], Table]:
    """The scale's figures, with `sem` in standard deviations of its sum, and its rows of `item_statistics`."""
    (covariances, correlations), size = items.keyed(key), len(key.variables)
    deviations = np.sqrt(diagonal(covariances))
    if (whole := covariances.sum()) <= 1e-12 * np.trace(covariances):
        raise DataError(
            f"The items of {key.name} cancel out, so their sum is constant. Are they ranks, or keyed wrongly?"
        )
    ones, loadings, latent = np.ones((size, 1)), np.full(size, np.nan), None
    figures = {
        "alpha": alpha(ones, deviations**2, whole)[0],
        "standardized_alpha": alpha(ones, ones[:, 0], correlations.sum())[0],
        "average_correlation": (correlations.sum() - size) / (size * (size - 1) or np.nan),
    }
    gradients = {"alpha": alpha_gradient(covariances)} if size > 1 else {}
    if factor is not None:
        loadings, uniquenesses = _one_factor(key, factor, run)
        gradients["omega"] = omega_gradient(covariances, loadings * deviations, uniquenesses * deviations**2)
        summands = Summands(correlations, deviations)
        if items.is_ordinal(key, settings):
            summands, loadings, _ = latent = _latent_factor(key, items, loadings, run)
            figures["ordinal_omega"] = summands.latent.share(ones[:, 0], np.outer(loadings, loadings))
        figures["omega"] = summands.share(ones[:, 0], common := np.outer(loadings, loadings))
        figures["srmr"] = np.sqrt(np.mean((summands.correlations - common)[np.triu_indices(size, 1)] ** 2))
    if gradients:
        figures |= _with_limits(figures, gradients, latent, key, items, settings.level)
    item_total, alpha_without = without_each(covariances)
    # Of two items, the second is the one that disagrees.
    _review(key, items, loadings if size > 2 else correlations[0], deviations, figures.get("srmr", 0), run)
    columns = {"item_total": item_total, "alpha_without": alpha_without, "loading": loadings}
    return figures, _item_table(key, items, deviations, columns)


def _one_factor(key: Key, fit: Fits, run: Run) -> tuple[Array, Array]:
    """Standardized loadings, mostly positive, and uniquenesses."""
    loadings, uniquenesses = fit.loadings[0, :, 0], fit.uniquenesses[0]
    stuck = [key.variables[at] for at in np.flatnonzero(is_heywood(uniquenesses, 1))]
    if stuck or not fit.converged[0]:
        cause = f"leaves {listed(stuck)} next to no unique variance" if stuck else "did not converge"
        run.warn("heywood", f"The one factor behind the omega of {key.name} {cause}, so that omega is unsure.")
    return loadings * np.sign(np.sign(loadings).sum() or loadings.sum() or 1), uniquenesses


def _latent_factor(key: Key, items: ScaleItems, start: Array, run: Run) -> OrdinalFit:
    assert items.rows is not None
    turned = tuple(item for item, sign in zip(key.variables, key.signs, strict=True) if sign < 0)
    options = DataOptions(correlation="polychoric", missing="pairwise", reverse=turned)
    own = replace(run, settings=options, notices=[])
    sample = sample_of(with_columns(items.rows, items.positions(key)), options, own, wide=True, singular=True)
    run.notices += [each for each in own.notices if each.code in ("rare_answers", "empty_cells")]
    correlations = unsmoothed_correlations(sample)
    weights = wlsmv_weights(sample)
    loadings = fit_weighted(Covariances(correlations), start[:, None], weights).loadings[0, :, 0]
    return OrdinalFit(
        replace(sample.summands, correlations=correlations), loadings * np.sign(loadings @ start), weights
    )


def _with_limits(
    figures: dict[str, float],
    gradients: dict[str, Array],
    latent: OrdinalFit | None,
    key: Key,
    items: ScaleItems,
    level: float,
) -> dict[str, float]:
    """`sem`, by omega if there is one, and all limits. They are symmetric in the log of the share that is error."""
    errors = np.array([max(1 - figures[name], 1e-12) for name in gradients])
    estimate, covariances, found = items.estimate, items.keyed(key)[0], {"sem": errors[-1] ** 0.5}
    most = errors.copy()
    if estimate.size is None:
        return found
    # The functions are each reliability and the log variance of the sum. The logs of the errors and the SEM follow.
    slopes = np.array([*gradients.values(), np.full_like(covariances, 1 / covariances.sum())])
    to_logs = np.diag([*(-1 / errors), 0.5])
    to_logs[-1, -2] = to_logs[-2, -2] / 2
    if (rows := estimate.some_rows) is None:
        spread = normal_variances(np.tensordot(to_logs, slopes, 1), covariances, estimate.size.rows)
    else:
        parts = row_parts(slopes, covariances, rows := rows.having(rows.values[:, items.positions(key)] * key.signs))
        if latent is not None:
            parts[:, 1], most[1] = ordinal_row_parts(*latent, rows), max(errors[1], 1 - latent.unweighted_omega)
        spread = variances_of(parts @ to_logs.T, rows, estimate.size.rows)
    *ratios, of_sem = np.exp(half_widths(*spread, level).clip(max=50))
    for name, error, larger, ratio in zip(gradients, errors, most, ratios, strict=True):
        found |= {f"{name}_lower": 1 - larger * ratio, f"{name}_upper": 1 - error / ratio}
    found["omega_lower"] = np.maximum(found.get("omega_lower", np.nan), 0)
    return found | {"sem_lower": found["sem"] / of_sem, "sem_upper": most[-1] ** 0.5 * of_sem}


def _review(key: Key, items: ScaleItems, directions: Array, deviations: Array, residual: float, run: Run) -> None:
    """Item-total correlations cannot tell which items are keyed wrongly where several are. Loadings can."""
    noise = 1 / np.sqrt(items.estimate.size.worth) if items.estimate.size else 0
    if wrong := [key.variables[at] for at in np.flatnonzero(directions < -max(_TELLING_CORRELATION, 2 * noise))]:
        run.warn(
            "keyed_wrong_way",
            f"In {key.name}, the other items run against {listed(wrong)}, which lowers the reliability and spoils the "
            "scores. Check the key: a minus reverses an item, and one that the file has reversed needs none.",
        )
    if residual > np.hypot(_MOST_RESIDUAL, noise):
        run.warn(
            "not_one_factor",
            f"One factor leaves residual correlations of {residual:.2f} among the items of {key.name}, so they measure "
            "more than one thing, and alpha and omega may mislead. fa efa gives their omega hierarchical.",
        )
    if (ratio := deviations.max() / deviations.min()) > _UNLIKE_DEVIATIONS:
        run.warn(
            "unlike_variances",
            f"In {key.name}, {key.variables[deviations.argmax()]} has {ratio:.3g} times the SD of "
            f"{key.variables[deviations.argmin()]}, and weighs that much more in the score. Check their units.",
        )


def _item_table(key: Key, items: ScaleItems, deviations: Array, columns: dict[str, Array]) -> Table:
    """The mean, floor and ceiling are those of the keyed answers."""
    labels, signs = {"scale": key.name, "variable": key.variables}, np.array(key.signs)
    if items.estimate.means is None or items.estimate.answers is None:
        return Table.of(labels, {"key": signs, "sd": deviations, **columns})
    at, ends, seen = (
        items.positions(key),
        np.array([key.lowest, key.highest]),
        [items.seen[item] for item in key.variables],
    )
    shares = np.array(
        [[each.weight_at(end) / each.weights.sum() for each, end in zip(seen, side, strict=True)] for side in ends]
    )
    floor, ceiling = np.where(signs < 0, shares[::-1], shares)
    means = signs * items.estimate.means[at] + (signs < 0) * ends.sum(axis=0)
    more = {"answered": items.estimate.answers[at].astype(int), "floor": floor, "ceiling": ceiling}
    return Table.of(labels, {"key": signs, "mean": means, "sd": deviations, **columns, **more})
