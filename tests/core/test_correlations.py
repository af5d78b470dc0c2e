import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special

from fa_cli.core.diagnostics.dependence import dependent_sets
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import Estimator
from fa_cli.core.moments.correlations.pairwise import pairwise_pearson, pairwise_spearman
from fa_cli.core.moments.correlations.polychoric import cross_counts, polychoric
from fa_cli.core.moments.correlations.reweighting import reweighted
from fa_cli.core.moments.correlations.smoothing import nearest_correlations, smoothed
from fa_cli.core.moments.gaps import Gaps, Normal
from fa_cli.core.numerics.workers import Workers
from tests.data import planted


def cell_probability(low, high, other_low, other_high, rho):
    root = np.sqrt(1 - rho**2)

    def density(x):
        a, b = (other_low - rho * x) / root, (other_high - rho * x) / root
        between = special.ndtr(-a) - special.ndtr(-b) if a > 0 else special.ndtr(b) - special.ndtr(a)
        return np.exp(-(x**2) / 2) * between

    return integrate.quad(density, max(low, -9), min(high, 9), epsabs=0, epsrel=1e-10)[0]


@pytest.mark.parametrize(
    ("rho", "cuts", "contrary_rows"),
    [
        (0.2, [-1, 0, 1], 0),
        (0.58, [-2.5, 0, 2.5], 1),
        (-0.78, [-1.5, 0, 2], 2),
        (0.95, [-2, 0, 2], 1),
        (-0.99, [-1, 0, 1], 1),
        (0.99, [0.01], 0),
    ],
)
def test_polychoric_maximizes_the_likelihood_even_with_rows_in_the_far_corner(rho, cuts, contrary_rows):
    rows = np.random.default_rng(0).multivariate_normal([0, 0], [[1, rho], [rho, 1]], 5000, method="cholesky")
    codes, size = np.digitize(rows, cuts), len(cuts) + 1
    codes[:contrary_rows] = [0, size - 1 if rho > 0 else 0]
    fit = polychoric(codes, size + 1)
    table = pd.crosstab(*codes.T).to_numpy()
    first, second = (special.ndtri(np.r_[0, table.sum(axis).cumsum()] / 5000) for axis in (1, 0))

    def loss(r):
        cells = np.argwhere(table)
        return -sum(table[a, b] * np.log(cell_probability(*first[a : a + 2], *second[b : b + 2], r)) for a, b in cells)

    bounds = max(rho - 0.1, -0.994), min(rho + 0.1, 0.994)
    best = optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 1e-8}).x
    assert fit.correlations[0, 1] == pytest.approx(best, abs=1e-6)
    assert_allclose(fit.thresholds, [first[1:], second[1:]])


def test_many_items_give_the_estimates_of_a_few_for_any_number_of_threads():
    rng = np.random.default_rng(1)
    codes = np.digitize(planted(rng, 60, 90, 2)[0], [-2.2, -1, 0, 1])
    codes[rng.random(codes.shape) < 0.1] = -1
    whole = polychoric(codes, 5).correlations
    assert_allclose(whole[-8:, -8:], polychoric(codes[:, -8:], 5).correlations, atol=1e-6)
    assert np.array_equal(whole, polychoric(codes, 5, Workers(2)).correlations)
    assert np.abs(whole).max() <= 1
    assert cross_counts(codes, 5)[2, 0, 3, 1] == ((codes[:, 0] == 2) & (codes[:, 1] == 3)).sum()


def test_empty_cells_do_not_give_a_correlation_of_one():
    def fit(table):
        return polychoric(np.repeat(np.argwhere(np.ones_like(table)), np.ravel(table), axis=0), 3)

    implied, mended = fit([[40, 0], [30, 30]]), fit([[79, 1], [61, 59]])
    assert implied.corrected[0, 1] and not mended.corrected[0, 1]
    assert implied.correlations[0, 1] == pytest.approx(mended.correlations[0, 1])
    assert 0 < fit([[30, 40, 28], [0, 0, 2]]).correlations[0, 1] < 0.7
    # Two rare answers that never meet are no evidence of anything.
    assert fit([[96, 2], [2, 0]]).correlations[0, 1] == pytest.approx(0, abs=1e-6)
    assert fit([[50, 50], [0, 0]]).correlations[0, 1] == 0


def test_reweighting_follows_the_refit_of_resampled_rows():
    rng = np.random.default_rng(2)
    codes = np.digitize(planted(rng, 1000, 6, 1)[0], [-1.5, -1, -0.5, 0])
    picks = rng.integers(0, 1000, (20, 1000))
    fit, exact = polychoric(codes, 5), [polychoric(codes[pick], 5) for pick in picks]
    quick = reweighted(fit, Cases(codes), np.array([np.bincount(pick, minlength=1000) for pick in picks], dtype=float))
    assert_allclose(quick.thresholds, [each.thresholds for each in exact])
    refits = np.array([each.correlations for each in exact])
    assert (quick.correlations - refits).std() < 0.1 * (refits - fit.correlations).std()


def test_pairwise_correlations_match_pandas_in_chunks_and_with_a_huge_mean():
    rng = np.random.default_rng(3)
    rows = planted(rng, 200, 6, 2)[0].round(1)
    rows[:, 2:][rng.random((200, 4)) < 0.3] = rows[:40, 5] = np.nan
    frame = pd.DataFrame(rows)
    found = pairwise_pearson(map(Cases, np.array_split(rows + 1e7, 7)), 6)
    assert_allclose(found.matrix, frame.corr(), atol=1e-8)
    assert_allclose(found.deviations, frame.std(), atol=1e-8)
    assert_allclose(found.means - 1e7, frame.mean(), atol=1e-8)
    assert_allclose(pairwise_spearman(Cases(rows)), frame.corr("spearman"), atol=1e-12)


def test_the_e_step_matches_a_loop_over_rows():
    rng = np.random.default_rng(4)
    rows = planted(rng, 80, 7, 2)[0]
    covariances = np.cov(rows.T)
    missing = rng.random(rows.shape) < rng.random((80, 1))
    missing[0], missing[1], missing[2] = True, False, missing[3]
    uncertainty, log_determinants, filled = np.zeros((7, 7)), 0.0, rows.copy()
    for row, gap in zip(filled, missing, strict=True):
        slopes = np.linalg.solve(covariances[np.ix_(~gap, ~gap)], covariances[~gap]).T
        row[:] = slopes @ row[~gap]
        uncertainty += covariances - slopes @ covariances[~gap]
        log_determinants += np.linalg.slogdet(covariances[np.ix_(~gap, ~gap)])[1]
    done = Gaps(missing).completed(np.where(missing, np.nan, rows), Normal.of(covariances))
    assert_allclose(done.rows, filled, atol=1e-10)
    assert_allclose(done.uncertainty, uncertainty, atol=1e-9)
    assert done.log_determinants == pytest.approx(log_determinants)


def test_em_removes_the_bias_of_cells_that_are_missing_at_random():
    rows = planted(np.random.default_rng(5), 20_000, 4, 1)[0]
    truth = np.corrcoef(rows.T)
    rows[rows[:, 0] < 0, 1] = np.nan
    em, pairwise = (
        Estimator(4, "pearson", way, {})(lambda: map(Cases, np.array_split(rows, 3))) for way in ("em", "pairwise")
    )
    assert np.abs(em.matrix - truth).max() < 0.025 < 0.1 < np.abs(pairwise.matrix - truth).max()
    assert abs(em.means[1]) < 0.04 < 0.2 < pairwise.means[1]


def test_smoothing_gives_the_nearest_matrix_and_leaves_a_definite_one_alone():
    # Higham's example. Matrix::nearPD gives these figures.
    indefinite = np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]])
    nearest = nearest_correlations(indefinite[None], np.zeros(1))[0]
    assert_allclose(nearest[np.triu_indices(3, 1)], [0.7607, 0.1573, 0.7607], atol=1e-4)
    slightly = nearest + 0.01 * (indefinite - nearest)
    stack = smoothed(np.array([indefinite, slightly, np.eye(3)]))
    assert_allclose(np.linalg.eigvalsh(stack)[:, 0], [0.05, -np.linalg.eigvalsh(slightly)[0], 1], rtol=1e-4)
    assert np.array_equal(stack[2], np.eye(3))


def test_each_dependence_is_found_with_its_own_members():
    rows = np.random.default_rng(6).standard_normal((50, 8))
    rows[:, 3], rows[:, 7] = rows[:, 0] - 0.01 * rows[:, 2], -2 * rows[:, 5]
    assert [list(members) for members in dependent_sets(np.corrcoef(rows.T))] == [[0, 2, 3], [5, 7]]
