"""The χ² test of a confirmatory model, the statistics behind its indices, and the test of a difference.

MLR's statistic is Yuan and Bentler's (2000), and WLSMV's is scaled and shifted. Indices estimate what they would be for
complete normal rows (Savalei 2021; Zhang and Savalei 2023).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import numpy as np

from fa_cli.core.cfa.fit import Point
from fa_cli.core.cfa.inference import Inference, inverted
from fa_cli.core.cfa.least_squares import LeastSquaresAt
from fa_cli.core.cfa.likelihood import LikelihoodAt
from fa_cli.core.cfa.structure import Structure
from fa_cli.core.cfa.unrestricted import Unrestricted
from fa_cli.core.numerics.arrays import Array, diagonal, least_pivot
from fa_cli.core.solution.indices import ChiSquare, noisy_discrepancy, shifted_chi_square


class Pair(NamedTuple):
    model: ChiSquare
    independence: ChiSquare


class Statistics(NamedTuple):
    plain: Pair
    corrected: Pair
    for_indices: Pair
    scale: float = 1.0
    """The mean of the plain statistic over its degrees of freedom, if the model holds."""


def statistics(found: Inference, references: Sequence[Unrestricted]) -> Statistics:
    """`references` are those of the groups of a likelihood fit."""
    groups, items = [point.data for point in found.points], found.structure.entries.items
    moments = sum(group.moments for group in groups)
    unmodelled = 0 if found.structure.entries.has_means else items * len(groups)
    freedom, value = moments - unmodelled - found.structure.parameters, found.search.objective * found.rows
    if not references:
        return _of_least_squares(found, cast(list[LeastSquaresAt], found.points), ChiSquare(value, freedom))
    independence = ChiSquare(sum(each.independent_statistic for each in references), moments - 2 * items * len(groups))
    plain = corrected = Pair(ChiSquare(value, freedom), independence)
    if found.robust and freedom > 0:
        whole = sum(each.trace for each in references)
        means = sum(each.trace_of_means for each in references) if unmodelled else 0.0
        traces = np.vdot(found.inverse, found.middle) + means, sum(each.independent_trace for each in references)
        # A badly wrong model's trace can exceed the whole. The mean over all moments then stands in.
        scales = [
            (whole - own) / each.freedom if whole > own else whole / moments
            for own, each in zip(traces, plain, strict=True)
        ]
        corrected = Pair(*(ChiSquare(each.value / c, each.freedom, c) for each, c in zip(plain, scales, strict=True)))
    if freedom <= 0 or not any(each.data.has_gaps for each in references):
        for_indices = corrected
    elif all(each.has_sandwich for each in references):
        for_indices = _as_if_complete(found, references, plain)
    else:
        for_indices = _roughly_as_if_complete(found, references, plain, corrected)
    return Statistics(plain, corrected, for_indices, corrected.model.scale)


def _complete_statistics(found: Inference, references: Sequence[Unrestricted]) -> list[float]:
    """What χ² would be, for the model and for independence, if EM's covariances were those of complete rows."""
    fitted = [point.model.covariances for point in cast(list[LikelihoodAt], found.points)]
    totals = []
    for models in (fitted, [each.independent_moments for each in references]):
        ratios = np.linalg.solve(np.array(models), [each.data.unrestricted for each in references])
        discrepancies = np.trace(ratios, axis1=1, axis2=2) - np.linalg.slogdet(ratios)[1] - ratios.shape[1]
        totals.append(float(discrepancies @ [each.data.rows for each in references]))
    return totals


def _roughly_as_if_complete(found: Inference, references: Sequence[Unrestricted], plain: Pair, corrected: Pair) -> Pair:
    """Takes gaps to hide the same share of misfit as of the whole statistic. A pair that no row has tells nothing."""
    if not all(each.data.pair_counts.all() for each in references):
        return corrected
    sizes = zip(_complete_statistics(found, references), plain, corrected, strict=True)
    return Pair(*(own._replace(scale=own.scale * whole / max(seen.value, 1e-12)) for whole, seen, own in sizes))


def _as_if_complete(found: Inference, references: Sequence[Unrestricted], plain: Pair) -> Pair:
    """The discrepancies from EM's covariances, with what sampling error adds to each as its scale."""
    points, pair = cast(list[LikelihoodAt], found.points), []
    fitted = [found.structure.spread(at, point.jacobian(point.implied.entries)) for at, point in enumerate(points)]
    own = np.eye(len(fitted[0]))[:, (references[0].halves < 1) | (references[0].second == len(points[0].data.means))]
    apart = np.split(np.kron(np.eye(len(points)), own), len(points))
    for jacobians, value, tested in zip((fitted, apart), _complete_statistics(found, references), plain, strict=True):
        noise, terms = 0.0, np.zeros(1)
        for jacobian, each in zip(jacobians, references, strict=True):
            (information, inverse), metric = each.information, each.complete_information()
            middle = each.score_products if found.robust else information
            spread = middle @ inverse @ metric
            noise += np.vdot(inverse, spread)
            terms = terms + np.array([jacobian.T @ part @ jacobian for part in (information, middle, spread, metric)])
        scale = _noise(noise, inverted(terms[0])[0], *terms[1:]) / tested.freedom
        pair.append(ChiSquare(value / scale, tested.freedom, scale))
    return Pair(*pair)


def _noise(unfitted: float, inverse: Array, middle: Array, across: Array, fitted: Array) -> float:
    """The mean of r'Vr for the residuals r of a fit with weights W and Jacobian J to moments of covariances Γ.

    The arguments are tr VΓ, (J'WJ)⁻¹, J'WΓWJ, J'WΓVJ and J'VJ.
    """
    return float(unfitted - 2 * np.vdot(inverse, across) + np.vdot(inverse @ fitted, middle @ inverse))


def _of_least_squares(found: Inference, points: list[LeastSquaresAt], model: ChiSquare) -> Statistics:
    structure, groups = found.structure, [point.data for point in points]
    pairs = [(group.observed * group.weights)[group.layout.single :] for group in groups]
    count = sum(int(np.count_nonzero(group.weights[group.layout.single :])) for group in groups)
    plain = Pair(model, ChiSquare(sum(float(each @ each) for each in pairs), count))
    if model.freedom <= 0:
        return Statistics(plain, plain, plain)
    spread = [(point.data.root.T @ point.scores).astype(float) for point in points]
    # Γ has no blocks between groups, so the variance takes a cluster in two groups as two clusters.
    fitted = found.inverse @ found.middle_within
    mean = sum(group.design_effects.sum() for group in groups) - float(np.vdot(found.inverse, found.middle))
    of_pairs = sum(group.design_effects[group.layout.single :].sum() for group in groups)
    second = sum(group.squared_length for group in groups) + np.vdot(fitted, fitted.T)
    second -= 2 * np.vdot(found.inverse, structure.summed(each.T @ each for each in spread))
    corrected = Pair(
        shifted_chi_square(model.value, model.freedom, mean, second),
        shifted_chi_square(
            plain.independence.value, count, of_pairs, sum(group.squared_pair_length for group in groups)
        ),
    )
    # The robust indices are of the correlations alone, so they would hide any misfit of thresholds or means.
    is_hidden = any(np.abs(point.residuals[: point.data.layout.single]).max() > 1e-3 for point in points)
    is_whole = count == sum(map(len, pairs)) and all(least_pivot(point.covariances) > 0 for point in points)
    for_indices = _as_if_normal(found, points, spread, plain) if is_whole and not is_hidden else corrected
    return Statistics(plain, corrected, for_indices, mean / model.freedom)


def _as_if_normal(found: Inference, points: list[LeastSquaresAt], spread: list[Array], plain: Pair) -> Pair:
    """The likelihood discrepancies of the latent correlations, with what sampling error adds to each as its scale."""
    unfitted, independent, weighed, ratios, total = 0.0, 0.0, [], [], 0.0
    for point in points:
        data, precision = point.data, np.linalg.inv(point.covariances)
        unfitted += float(np.vecdot(data.normal_weighed(data.root, precision), data.root).sum(dtype=float))
        weighed.append(data.normal_weighed(point.own_jacobian.T, precision).astype(float))
        units = np.sqrt(diagonal(data.covariances))
        variances = (data.weights[data.layout.single :] * np.outer(units, units)[data.layout.pairs]) ** -2
        independent += data.rows * variances @ data.design_effects[data.layout.single :]
        whitening = np.linalg.cholesky(precision)
        ratios.append(np.linalg.eigvalsh(whitening.T @ data.covariances @ whitening))
        total += data.rows * (ratios[-1].sum() - len(units) - 2 * np.log(diagonal(whitening) * units).sum())
    across = found.structure.summed(map(np.matmul, weighed, spread))
    fitted = found.structure.summed(each @ point.own_jacobian for each, point in zip(weighed, points, strict=True))
    noise, value = _noise(unfitted, found.inverse, found.middle_within, across, fitted), 0.0
    for point, own in zip(points, ratios, strict=True):
        reach = 0 if own.min() > 0.1 else math.sqrt(8 * noise / (len(points) * point.data.rows * len(own)))
        value += point.data.rows * noisy_discrepancy(own, reach)
    # That of independence is -log|R|, which is had from the model's even where R is indefinite.
    sizes = (value, noise, plain.model.freedom), (value - total, independent, plain.independence.freedom)
    return Pair(*(ChiSquare(size * freedom / mean, freedom, mean / freedom) for size, mean, freedom in sizes))


def scaled_difference(wider: ChiSquare, narrower: ChiSquare) -> ChiSquare:
    """Of two likelihood fits, from their corrected statistics (Satorra and Bentler 2001).

    In small samples its scale can come out negative. The larger of the models' own then stands in.
    """
    freedom = narrower.freedom - wider.freedom
    scale = (narrower.scale * narrower.freedom - wider.scale * wider.freedom) / freedom
    scale = scale if scale > 0 else max(narrower.scale, wider.scale)
    return ChiSquare(max(narrower.value * narrower.scale - wider.value * wider.scale, 0.0) / scale, freedom, scale)


def shifted_difference(
    plain: ChiSquare, wider: Array, narrower: Array, inverse: Array, covariances: Array
) -> ChiSquare:
    """Of two WLSMV fits, from the `plain` difference and both Jacobians (Satorra 2000).

    The inverse information and the covariances of the estimates are those of the wider model.
    """
    scales = 1 / np.linalg.norm(wider, axis=0)
    within = scales[:, None] * np.linalg.solve((wider * scales).T @ (wider * scales), (wider * scales).T @ narrower)
    constraints = np.linalg.qr(within, mode="complete")[0][:, narrower.shape[1] :]
    ratio = np.linalg.solve(constraints.T @ inverse @ constraints, constraints.T @ covariances @ constraints)
    return shifted_chi_square(
        max(plain.value, 0.0), plain.freedom, float(np.trace(ratio)), float(np.vdot(ratio, ratio.T))
    )


def unweighted_jacobian(structure: Structure, points: Sequence[Point]) -> Array:
    """Of all groups' moments in the parameters."""
    parts = (
        point.own_jacobian / point.data.weights.clip(1e-300)[:, None] for point in cast(list[LeastSquaresAt], points)
    )
    return np.vstack([structure.spread(group, part) for group, part in enumerate(parts)])


def root_mean_square_residual(point: Point) -> float:
    """SRMR, over the covariances that some row has, and over the means of a likelihood fit that models them."""
    data, items, implied = point.data, len(point.data.means), point.implied
    units, is_likelihood = np.sqrt(diagonal(data.covariances)), isinstance(point, LikelihoodAt)
    fitted = point.covariances if isinstance(point, LeastSquaresAt) else implied.covariances[:items, :items]
    residuals = ((data.covariances - fitted) / units / units[:, None])[np.triu(data.is_paired)]
    if is_likelihood and implied.entries.has_means:
        residuals = np.append(residuals, (implied.means[:items] - data.means) / units)
    return math.sqrt(residuals @ residuals / len(residuals))
