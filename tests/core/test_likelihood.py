import json

import numpy as np
import pytest
from scipy.optimize import minimize

from fa_cli.core.likelihood import (
    best_dense,
    dense_parameters,
    fit_dense,
    information_criterion,
    objective,
)
from fa_cli.core.likelihood.criteria import pattern_parameters
from fa_cli.core.likelihood.pattern import fit_pattern
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.descent import Point, descend
from fa_cli.core.numerics.eigen import first_guess, leading_eigenpairs
from fa_cli.core.numerics.workers import Workers
from fa_cli.core.solution.heywood import UNIQUENESS_FLOOR
from tests import cases
from tests.data import FACTORS, REFERENCE, correlations, planted

PEERS = json.loads((REFERENCE / "efa.json").read_text())


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def plain_objective(matrix, implied):
    return np.linalg.slogdet(implied)[1] + np.trace(np.linalg.solve(implied, matrix))


def assert_stationary(matrix, loadings, uniquenesses, value, phi=None, tol=2e-5):
    """By the textbook formulas, with a p x p inverse. Without Φ the factors are uncorrelated."""
    structure = loadings if phi is None else loadings @ phi
    implied = structure @ loadings.T + np.diag(uniquenesses)
    inverse = np.linalg.inv(implied)
    slope = inverse - inverse @ matrix @ inverse
    assert value == pytest.approx(plain_objective(matrix, implied), abs=1e-8)
    assert np.abs(slope @ structure * (loadings != 0) * np.sqrt(uniquenesses)[:, None]).max() < tol
    shares, by_unique = uniquenesses / matrix.diagonal(), slope.diagonal() / inverse.diagonal()
    assert shares.min() >= UNIQUENESS_FLOOR * (1 - 1e-9)
    assert np.abs(np.where(shares < UNIQUENESS_FLOOR * 1.0001, np.minimum(by_unique, 0), by_unique)).max() < tol


@pytest.mark.parametrize("name", FACTORS)
def test_dense_fit_equals_factanal(name, rng):
    fit = best_dense(Covariances(correlations(name)[0]), FACTORS[name], rng=rng)
    assert fit.search.converged
    assert fit.uniquenesses == pytest.approx(PEERS[name]["factanal"]["uniquenesses"], abs=1e-5)


@pytest.mark.parametrize(
    ("rows", "variables", "factors"),
    [(60, 12, 6), (8, 12, 3), (300, 90, 3), (300, 90, 6), (300, 90, 2), (300, 70, 12), (30, 90, 4), (70, 150, 4)],
)
def test_dense_fit_is_stationary_and_the_same_from_a_root(rows, variables, factors, rng):
    root = planted(rng, rows, variables, 3, 0.3)[0] * 10 ** rng.uniform(-2, 2, variables)
    matrix = root.T @ root
    whole, rooted = (
        fit_dense(Covariances(each, each is root), factors, matrix.diagonal() / 2) for each in (matrix, root)
    )
    for fits in (whole, rooted):
        assert fits.converged.all()
        assert_stationary(matrix, fits.loadings[0], fits.uniquenesses[0], fits.objective[0])
    assert rooted.objective == pytest.approx(whole.objective, abs=1e-7)


def test_a_heywood_case_stops_at_the_floor(rng):
    assert best_dense(Covariances(cases.H.to_numpy()), 1, rng=rng).uniquenesses == pytest.approx(
        [0.005, 0.359, 0.359], abs=5e-4
    )


def test_more_starts_are_taken_only_where_they_can_help(rng):
    matrix = correlations("harman74")[0]
    assert best_dense(Covariances(matrix), 4, rng=rng).search.starts == 1
    one, several = (best_dense(Covariances(matrix), 7, rng=rng, starts=starts) for starts in (1, None))
    assert several.search.objective < one.search.objective - 0.01
    assert (
        several.search.objective
        < fit_dense(Covariances(matrix), 7, rng.uniform(0.02, 0.9, (30, 24))).objective.min() + 1e-7
    )


def test_screening_finds_what_exact_fits_from_many_starts_find(rng):
    """Pairs of variables that share an error compete with the last factor, and so make local optima."""
    missed = []
    for _ in range(12):
        rows = planted(rng, 200, 18, 3, 0.3)[0] + rng.standard_normal((200, 18))
        rows[:, rng.choice(18, 6, replace=False)] += np.tile(1.5 * rng.standard_normal((200, 3)), 2)
        matrix = Covariances(np.corrcoef(rows.T))
        values = np.array([best_dense(matrix, 3, rng=rng, starts=starts).search.objective for starts in (1, None, 20)])
        missed.append(values > values.min() + 1e-6)
    one, default, _ = np.sum(missed, axis=0)
    assert one > 0 and default == 0


def test_a_large_fit_that_leaves_out_a_real_factor_gets_more_starts(rng):
    matrix = np.corrcoef(planted(rng, 500, 80, 5)[0].T)
    assert [best_dense(Covariances(matrix), factors, rng=rng).search.starts > 1 for factors in (3, 5, 6)] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize(("rows", "variables", "factors"), [(400, 20, 3), (40, 9, 3), (300, 12, 5), (30, 210, 3)])
def test_refits_from_known_loadings_equal_the_plain_ones(rows, variables, factors, rng):
    data = planted(rng, rows, variables, 3)[0]
    fit = best_dense(Covariances(data, True), factors, rng=rng)
    roots = data[rng.integers(rows, size=(6 if variables > 100 else 40, rows))]
    wide = rows < variables
    stack = roots if wide else roots.mT @ roots
    quick = fit_dense(Covariances(stack, wide), factors, fit.uniquenesses, loadings=fit.loadings)
    assert quick.converged.all()
    assert quick.objective == pytest.approx(
        fit_dense(Covariances(stack, wide), factors, fit.uniquenesses).objective, abs=1e-7
    )
    assert_stationary(roots[0].T @ roots[0], quick.loadings[0], quick.uniquenesses[0], quick.objective[0])


def test_refits_survive_known_loadings_with_an_empty_factor():
    matrix = correlations("holzinger")[0]
    fits = fit_dense(Covariances(matrix[None]), 2, np.full(9, 0.5), loadings=np.outer(np.full(9, 0.6), [1, 0]))
    assert fits.objective == pytest.approx(fit_dense(Covariances(matrix), 2, np.full(9, 0.5)).objective)


def test_running_out_of_iterations_is_reported(rng):
    assert not best_dense(Covariances(correlations("bfi")[0]), 5, rng=rng, max_iter=1, starts=1).search.converged


@pytest.mark.parametrize("kind", ["orthogonal", "oblique"])
def test_pattern_fit_equals_lavaan(kind):
    (matrix, n), expected = correlations("holzinger"), PEERS["confirmatory"][kind]
    start = 0.5 * (cases.O3_LOADINGS != 0)[None]
    fits = fit_pattern(Covariances(matrix), start, np.full(9, 0.5), np.eye(3)[None] if kind == "oblique" else None)
    assert fits.loadings[0] == pytest.approx(np.array(expected["loadings"]), abs=1e-5)
    assert fits.factor_correlations[0] == pytest.approx(np.array(expected["phi"]), abs=1e-5)
    assert n * (fits.objective[0] - plain_objective(matrix, matrix)) == pytest.approx(expected["chi_square"], abs=1e-5)


@pytest.mark.parametrize("oblique", [False, True])
def test_a_stack_of_patterns_is_stationary_and_keeps_its_zeros(oblique, rng):
    data, truth, phi = planted(rng, 100, 15, 3, 0.3)
    data *= 10 ** rng.uniform(-2, 2, 15)
    matrix = data.T @ data
    starts = (truth + 0.1 * (rng.random((12, 15, 3)) < 0.2)) * np.sqrt(matrix.diagonal())[:, None]
    starts[0, :, 1] = 0
    arguments = (starts, matrix.diagonal() / 2, np.tile(phi, (12, 1, 1)) if oblique else None)
    fits = fit_pattern(Covariances(matrix), *arguments)
    assert fits.converged.all() and np.array_equal(fits.loadings != 0, starts != 0)
    assert np.array_equal(fits.factor_correlations[0, 1], [0, 1, 0])
    for each in zip(fits.loadings, fits.uniquenesses, fits.objective, fits.factor_correlations, strict=True):
        assert_stationary(matrix, *each)
    assert fit_pattern(Covariances(data, True), *arguments, workers=Workers(2)).objective == pytest.approx(
        fits.objective
    )
    assert objective(Covariances(matrix), fits.loadings, fits.uniquenesses, fits.factor_correlations) == pytest.approx(
        fits.objective
    )


def test_two_factors_that_are_one_end_with_a_correlation_of_one():
    start = np.array([[[0.5, 0], [0.5, 0], [0, 0.5], [0, 0.5]]])
    fits = fit_pattern(Covariances(cases.U4.to_numpy()), start, np.full(4, 0.5), np.eye(2)[None])
    assert fits.factor_correlations[0, 0, 1] == pytest.approx(1, abs=1e-3)
    assert fits.loadings[0].sum(axis=1) == pytest.approx(cases.U4_LOADINGS[:, 0], abs=1e-3)


def test_a_start_with_a_singular_phi_or_a_vanishing_factor_is_not_a_trap():
    start = np.stack([cases.O3_LOADINGS, cases.O3_LOADINGS * [1, 1, 1e-12]])
    fits = fit_pattern(Covariances(cases.O3.to_numpy()), start, np.full(9, 0.5), np.stack([np.ones((3, 3)), np.eye(3)]))
    assert fits.factor_correlations == pytest.approx(np.stack([cases.O3_PHI] * 2), abs=1e-4)


def test_information_criteria_count_as_documented():
    loadings = cases.O3_LOADINGS * [1, 1, 0]
    assert dense_parameters(9, 3) == 33
    assert [pattern_parameters(loadings, oblique=oblique) for oblique in (False, True)] == [15, 16]
    values = [information_criterion(name, 2.0, 100, 16, nonzero=6, cells=27) for name in ("aic", "bic", "ebic")]
    assert values == pytest.approx([232, 200 + 16 * np.log(100), 200 + 16 * np.log(100) + 12 * np.log(27)])


@pytest.mark.parametrize("newton", [False, True])
def test_descent_finds_the_bounded_minima_that_scipy_does(newton, rng):
    roots, pulls = rng.standard_normal((5, 12, 8)), 3 * rng.standard_normal((5, 8))
    hessians = roots.mT @ roots

    def evaluate(points, which, _):
        bent = np.matvec(hessians[which], points)
        value, hessian = np.vecdot(points, bent / 2 - pulls[which]), hessians[which]
        return Point(
            value, bent - pulls[which], hessian.diagonal(0, 1, 2).copy(), points.copy(), hessian if newton else None
        )

    found = descend(evaluate, np.ones((5, 8)), 0.0, tol=1e-8, max_iter=200)
    assert found.converged.all() and (found.parameters == 0).any()
    for hessian, pull, value in zip(hessians, pulls, found.value, strict=True):
        peer = minimize(lambda x, h=hessian, b=pull: x @ h @ x / 2 - b @ x, np.ones(8), bounds=[(0, None)] * 8)
        assert value == pytest.approx(peer.fun, abs=1e-6)


def test_leading_eigenpairs_are_the_largest_even_when_clustered_or_outweighed(rng):
    spectrum = np.concatenate([[500, 2.02, 2.01, 2.01, 2.0], np.linspace(1.99, -50, 95)])
    basis = np.linalg.qr(rng.standard_normal((100, 100)))[0]
    matrix = basis * spectrum @ basis.T
    values, vectors = leading_eigenpairs(lambda rows: rows @ matrix, first_guess(100, 5)[None], 5, tol=1e-8)
    assert values[0, :5] == pytest.approx(spectrum[:5], abs=1e-9)
    assert vectors[0, :5] @ matrix == pytest.approx(spectrum[:5, None] * vectors[0, :5], abs=1e-5)
