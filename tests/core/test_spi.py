from dataclasses import replace

import numpy as np
import pytest

from fa_cli.core.moments.cases import Cases
from fa_cli.core.numerics.workers import Workers
from fa_cli.core.spi.critical import bonferroni, fewest_draws, simulate
from fa_cli.core.spi.differences import Scales
from fa_cli.core.spi.families import Contrasts, all_scores
from fa_cli.core.spi.groups import shrunken
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.orientation import Orientation, corner_rotation
from fa_cli.core.spi.predictions import Draws, Spread
from fa_cli.core.spi.ranks import all_pairs, rank_limits, shortfall_limits, surely_above
from fa_cli.core.spi.regression import regress
from fa_cli.core.spi.targets import Targets


def linear_model(rng, n, p, m, q):
    """Correlated factors with loadings of 0.8, and covariates of uneven leverage."""
    basis = regress(Cases(np.zeros((n, 1))), rng.exponential(size=(n, q - 1))).basis
    to_printed = np.linalg.cholesky(0.3 + 0.7 * np.eye(m)).T
    loadings = 0.8 * np.eye(m)[np.arange(p) % m] @ to_printed.T
    return LinearModel(Orientation(loadings, to_printed), np.full(p, 0.36), basis, np.zeros((n, p)))


def direct_draws(model, rng, count, refit=True):
    (n, p), m = model.residuals.shape, model.loadings.shape[1]
    factors = rng.standard_normal((count, n, m))
    rows = factors @ model.loadings.T + rng.standard_normal((count, n, p)) * np.sqrt(model.uniquenesses)
    return model.draws_from_rows(factors, rows, refit=refit)


def distance(first, second):
    """Kolmogorov and Smirnov's, scaled so that 1.95 is its 0.1% point."""
    points = np.concatenate([first, second])
    gaps = np.searchsorted(np.sort(first), points, "right") - np.searchsorted(np.sort(second), points, "right")
    return np.abs(gaps).max() / np.sqrt(2 * len(first))


@pytest.mark.parametrize(("n", "p", "m", "q"), [(40, 8, 2, 3), (12, 14, 1, 2), (15, 12, 2, 1)])
def test_the_shortcut_has_the_distribution_of_the_direct_bootstrap(n, p, m, q):
    rng = np.random.default_rng(1)
    model = linear_model(rng, n, p, m, q)
    terms = np.array([[0, 0, 0], [0, 1, m - 1]])
    mixture = Targets.of(rng.standard_normal((1, q, p)) / 8, model.basis, terms, np.array([1.0, -2.0]), m)
    contrasts = Contrasts(0)
    statistics = {
        "maximum": all_scores,
        "pairs": contrasts.all_pairs,
        "best": contrasts.best,
        "mixture": mixture.statistic,
        "first unit": lambda draws: draws.errors[:, 0, 0],
        "signed contrast": lambda draws: draws.errors[:, 0, 0] - draws.errors[:, 1, 0],
        "across factors": lambda draws: draws.errors[:, 0, 0] * draws.errors[:, 0, -1],
        "error by truth": lambda draws: (draws.errors * draws.truth).sum(axis=(1, 2)),
        "error by mean": lambda draws: draws.errors[:, 0, 0] * draws.mean_errors[:, 0, 0],
    }
    direct, quick = direct_draws(model, rng, 1000), model.gaussian_draws(rng, 1000, with_truth=True)
    for name, statistic in statistics.items():
        assert distance(statistic(direct), statistic(quick)) < 1.95, name
    assert distance(all_scores(direct), all_scores(model.gaussian_draws(rng, 1000))) < 1.95


def test_errors_with_known_parameters_have_the_stated_covariances():
    rng = np.random.default_rng(2)
    model = linear_model(rng, 8, 6, 2, 3)
    spread = model.response().spread
    stated = np.eye(8) * spread.below[0, 1] ** 2 + spread.shared[0, 1] * model.basis @ model.basis.T
    for draws in (model.gaussian_draws(rng, 20_000, refit=False), direct_draws(model, rng, 20_000, refit=False)):
        assert np.cov(draws.errors[..., 1].T) == pytest.approx(stated, abs=0.03)


def test_refits_take_the_orientation_of_the_fit():
    rng = np.random.default_rng(3)
    loadings, anchors = rng.standard_normal((7, 3)), np.array([4, 0, 2])
    loadings = loadings @ corner_rotation(loadings, anchors)
    assert np.triu(loadings[anchors], 1) == pytest.approx(0) and (np.diag(loadings[anchors]) > 0).all()
    turned = loadings @ np.linalg.qr(rng.standard_normal((5, 3, 3)))[0]
    for orientation in (Orientation(loadings, np.eye(3)), Orientation(loadings, np.eye(3), anchors)):
        assert turned @ orientation.align(turned) == pytest.approx(np.broadcast_to(loadings, turned.shape))


def spreads(rng, n):
    """One of each kind: alike, with leverage, and asymmetric."""
    same = np.array([[0.3]])
    basis = regress(Cases(np.zeros((n, 1))), np.column_stack([rng.standard_t(2, n), np.arange(n) == 3])).basis
    yield Spread(same, same, 1 - same**2, basis[:1, :1])
    yield Spread(same, same, 1 - same**2, basis)
    yield Spread(rng.uniform(0.1, 0.6, (n, 1)), rng.uniform(0.1, 1, (n, 1)))


def pair_scales(spread, n):
    variances = np.broadcast_to(spread.below**2 + spread.above.T**2, (n, n))
    if spread.basis is not None:
        variances = variances + spread.shared * ((spread.basis[:, None] - spread.basis) ** 2).sum(axis=2)
    return np.sqrt(variances)


@pytest.mark.parametrize("sign", [1.0, -1.0])
def test_statistics_equal_those_from_every_pair(sign):
    rng, n = np.random.default_rng(4), 60
    errors, truth, sound = rng.standard_t(2, (50, n, 1)) + 3, rng.standard_normal((50, n, 1)), np.zeros(50, bool)
    contrasts = Contrasts(0, sign)
    for spread in spreads(rng, n):
        draws = Draws(errors, spread, sound, sound, truth)
        ratios = (errors - errors.mT) / pair_scales(spread, n)
        ratios = ratios if sign > 0 else ratios.mT
        assert contrasts.all_pairs(draws) == pytest.approx(ratios.max(axis=(1, 2)))
        assert contrasts.against(draws, 3) == pytest.approx(np.maximum(ratios[:, 3], ratios[:, :, 3]).max(axis=1))
        best = (sign * truth[..., 0]).argmax(axis=1)
        assert contrasts.best(draws) == pytest.approx(ratios[range(50), :, best].max(axis=1))
        assert contrasts.best(replace(draws, truth=None)) == pytest.approx(ratios.max(axis=1))
        below, above = spread.of_units()
        assert all_scores(draws) == pytest.approx(np.maximum(errors / below, -errors / above).max(axis=(1, 2)))


def test_ranks_and_the_best_equal_those_from_every_pair():
    rng, n, critical_value = np.random.default_rng(5), 300, 2.5
    estimates = rng.standard_normal(n).round(2)
    for spread in spreads(rng, n):
        scales = Scales.of(spread, 0)
        lower = estimates[:, None] - estimates - critical_value * pair_scales(spread, n)
        first, last = rank_limits(estimates, scales, critical_value)
        assert (first == 1 + (lower > 0).sum(axis=0)).all() and (last == n - (lower > 0).sum(axis=1)).all()
        candidates = np.flatnonzero(surely_above(estimates, scales, critical_value) == 0)
        np.fill_diagonal(lower, 0)
        expected = np.minimum(lower[:, candidates].min(axis=1), 0)
        assert shortfall_limits(estimates, scales, critical_value, candidates) == pytest.approx(expected)
        assert np.array_equal(np.hstack(list(all_pairs(n, scales))), np.triu_indices(n, 1))


def independent_errors(rng, count):
    one, sound = np.ones((1, 1)), np.zeros(count, bool)
    return Draws(rng.standard_normal((count, 10, 1)), Spread(one, one), sound, sound)


def simulated(sampler, draws, seed=0, jobs=1):
    rng = np.random.default_rng(seed)
    return simulate(sampler, {"all": all_scores}, draws, cells_per_draw=2000, rng=rng, workers=Workers(jobs))


def test_the_critical_value_and_its_error_match_sidak():
    found = [simulated(independent_errors, 999, seed).critical_value("all", 0.95) for seed in range(100)]
    values = np.array([each.value for each in found])
    assert values.mean() == pytest.approx(bonferroni(0.95**0.1, 2), abs=0.015)
    assert np.mean([each.monte_carlo_error for each in found]) == pytest.approx(values.std(), rel=0.2)


def test_the_critical_value_is_the_stated_order_statistic_for_any_number_of_threads():
    simulation = simulated(independent_errors, 500)
    assert simulation.critical_value("all", 0.95).value == np.sort(simulation.statistics["all"])[475]
    assert np.array_equal(simulated(independent_errors, 500, jobs=3).statistics["all"], simulation.statistics["all"])
    assert (fewest_draws(0.95), fewest_draws(0.99)) == (19, 99)


def test_a_broken_draw_is_counted_and_is_a_miss():
    def sometimes_broken(rng, count):
        draws = independent_errors(rng, count)
        draws.errors[::10] = np.nan
        return draws

    simulation = simulated(sometimes_broken, 100)
    assert simulation.failed == 10 and simulation.critical_value("all", 0.95).value == np.inf


def test_group_means_and_their_errors_are_those_of_analysis_of_covariance():
    rng, sizes = np.random.default_rng(6), np.array([1, 12, 13, 14])
    indicators = np.repeat(np.eye(4), sizes, axis=0)
    covariates = rng.standard_normal((40, 2)) + indicators @ rng.standard_normal((4, 2))
    values = rng.standard_normal((40, 1)) + covariates.sum(axis=1, keepdims=True)
    design = np.hstack([indicators, covariates - covariates.mean(axis=0)])
    solution, squares = np.linalg.lstsq(design, values - values.mean())[:2]
    unscaled, variance = np.linalg.inv(design.T @ design), squares[0] / 34

    regression = regress(Cases(values), covariates, sizes)
    response = regression.groups.response(regression.residuals, np.zeros((4, 1)), resample=True)
    assert response.estimates == pytest.approx(solution[1:4])
    assert regression.coefficients[1:] == pytest.approx(solution[4:])
    assert regression.standard_errors[1:, 0] == pytest.approx(np.sqrt(variance * np.diag(unscaled)[4:]))
    assert response.standard_errors[:, 0] == pytest.approx(np.sqrt(variance * np.diag(unscaled)[1:4]), rel=0.25)
    errors = response.bootstrap(rng, 20_000).errors[..., 0]
    assert np.cov(errors.T) == pytest.approx(variance * unscaled[1:4, 1:4], rel=0.1, abs=0.02)


def test_shrinking_puts_a_lucky_small_group_below_a_sure_large_one():
    estimates = np.array([[1.0], [0.6], [-0.3], [0.2], [-0.4]])
    pulled = shrunken(estimates, np.array([[1.0], [0.1], [0.1], [0.1], [0.1]]))[:, 0]
    assert pulled.argmax() == 1 and pulled[1] == pytest.approx(0.6, abs=0.05) and 0 < pulled[0] < 0.3
