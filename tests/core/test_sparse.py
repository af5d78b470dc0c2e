"""reference/sparse_losses.csv holds the published algorithm's best of 50 starts, and the lowest loss known."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from fa_cli.core.likelihood.criteria import Criteria
from fa_cli.core.mdfa import fit_mdfa
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.numerics.workers import SERIAL
from fa_cli.core.sparse import fit_sparse
from fa_cli.core.sparse.criterion import RefitCriterion
from fa_cli.core.sparse.screening import largest, pattern_keys
from fa_cli.core.sparse.starts import Starts
from fa_cli.core.sparse.stepwise import improved
from tests import cases, published
from tests.data import FACTORS, REFERENCE, correlations, planted


def estimates(fit):
    return fit.loadings[0], fit.uniquenesses[0], fit.factor_correlations[0]


def fit(matrix, n_obs, factors, seed=0, **options):
    return fit_sparse(matrix, n_obs, factors, rng=np.random.default_rng(seed), **options)


@cache
def whole_path(name, oblique):
    return fit(*correlations(name), FACTORS[name], oblique=oblique, every=True)


def test_losses_are_no_worse_than_the_published_search_and_mostly_the_best_known():
    figures = pd.read_csv(REFERENCE / "sparse_losses.csv")
    losses = np.concatenate([whole_path(name, False).loss for name in FACTORS])
    assert (losses <= figures["loss_50_random_starts"] + 1e-5).mean() >= 0.95
    assert (losses <= figures["loss_best_known"] + 1e-6).mean() >= 0.8


@pytest.mark.parametrize(
    ("name", "oblique", "bic"),
    [
        ("holzinger", False, 1962.98),
        ("harman74", False, 2483.58),
        ("bfi", False, 45030),
        ("holzinger", True, 1962.66),
    ],
)
def test_the_path_falls_to_the_dense_loss_and_its_choice_is_what_it_claims(name, oblique, bic):
    path, (matrix, n), factors = whole_path(name, oblique), correlations(name), FACTORS[name]
    assert (np.diff(path.loss) <= 0).all()
    assert path.loss[-1] == pytest.approx(
        fit_mdfa(matrix, factors, rng=np.random.default_rng(0)).search.objective, abs=1e-8
    )
    correlated = oblique * path.factors * (path.factors - 1) / 2
    np.testing.assert_array_equal(path.parameters, path.cardinalities + len(matrix) + correlated)
    assert (path.criteria["bic"] >= path.bound - 1e-4).all()
    assert path.criteria["bic"][path.chosen] == path.criteria["bic"].min() <= bic
    assert np.count_nonzero(path.estimates.loadings) == path.cardinalities[path.chosen]
    assert published.loss(matrix, *estimates(path.estimates)) == pytest.approx(
        path.candidate_loss[path.chosen], abs=1e-9
    )
    loadings, uniquenesses, phi = estimates(path.refit)
    implied = loadings @ phi @ loadings.T + np.diag(uniquenesses)
    discrepancy = np.linalg.slogdet(implied)[1] + np.trace(np.linalg.solve(implied, matrix))
    assert n * discrepancy + path.parameters[path.chosen] * np.log(n) == pytest.approx(path.criteria["bic"].min())
    np.testing.assert_array_equal(loadings != 0, path.estimates.loadings[0] != 0)


def assert_fixed_point(matrix, path):
    loadings, deviations = path.estimates.loadings[0], np.sqrt(path.estimates.uniquenesses[0])
    moved, _ = published.step_from_matrix(np.linalg.cholesky(matrix), loadings, deviations)
    np.testing.assert_allclose(moved * (loadings != 0), loadings, atol=1e-6)
    assert np.abs(moved[loadings == 0]).max() < np.abs(moved[loadings != 0]).min()


def test_a_fit_is_a_fixed_point_of_the_published_step():
    matrix = correlations("harman74")[0]
    assert_fixed_point(matrix, fit(matrix, 145, 4, cardinality=47, starts=2))
    assert_fixed_point(correlations("bfi")[0], whole_path("bfi", False))


def test_many_variables_get_few_fits_of_the_loss_and_a_choice_as_good_as_from_all():
    rng = np.random.default_rng(5)
    rows = planted(rng, 600, 60, 2)[0] + rng.standard_normal((600, 2)) @ rng.normal(0, 0.1, (2, 60))
    matrix = np.corrcoef(rows.T)
    path, whole = (fit(matrix, 600, 2, starts=1, every=every) for every in (False, True))
    assert np.isfinite(path.loss).sum() <= 2 and np.isfinite(whole.loss).all()
    assert path.value < whole.value + 1
    assert_fixed_point(matrix, path)


@pytest.mark.parametrize("oblique", [False, True])
def test_stepwise_moves_mend_a_pattern_for_each_matrix_of_a_stack(oblique):
    drawn = [planted(np.random.default_rng(seed), 5000, 30, 3, 0.3 * oblique) for seed in range(3)]
    matrices, truth = np.stack([np.cov(rows.T) for rows, *_ in drawn]), np.stack([each[1] for each in drawn])
    wrong = 0.4 * (truth != 0)
    wrong[:, 0], wrong[:, 7], wrong[:, 17] = (0, 0.5, 0), 0, 0.3
    criterion = RefitCriterion(Covariances(matrices), Criteria("ebic", 5000, (30, 3)), oblique, SERIAL)
    start = Starts(wrong, np.full((3, 30), 0.5), np.tile(np.eye(3), (3, 1, 1)))
    found = improved(criterion, criterion.refit(start))
    np.testing.assert_array_equal(found.loadings != 0, truth != 0)
    np.testing.assert_allclose(found.loadings, truth, atol=0.06)


@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize("seed", [1, 2])
def test_neither_the_bound_nor_the_seed_changes_the_choice(oblique, seed):
    pruned, whole = fit(*correlations("holzinger"), 3, seed, oblique=oblique), whole_path("holzinger", oblique)
    ruled_out = np.isnan(pruned.loss)
    assert ruled_out.any() and (pruned.bound[ruled_out] > np.nanmin(pruned.criteria["bic"])).all()
    assert pruned.chosen == whole.chosen
    assert pruned.criteria["bic"][pruned.chosen] == pytest.approx(whole.criteria["bic"].min(), abs=1e-5)


def test_a_likelier_pattern_wins_although_its_loss_is_not_the_lowest():
    matrix, n = correlations("bfi")
    path = whole_path("bfi", False)
    lowest = fit(matrix, n, 5, cardinality=int(path.cardinalities[path.chosen]))
    assert lowest.lowest_loss and not path.lowest_loss
    assert lowest.loss[0] < path.candidate_loss[path.chosen]
    assert lowest.criteria["bic"][0] > path.criteria["bic"][path.chosen] + 0.5


def test_a_factor_too_many_is_left_empty():
    path = fit(*correlations("holzinger"), 4, criterion="ebic")
    fewer = fit(*correlations("holzinger"), 3, criterion="ebic")
    assert path.estimates.loadings[0].any(axis=0).sum() == path.factors[path.chosen] == 3
    assert path.criteria["bic"][path.chosen] == pytest.approx(fewer.criteria["bic"][fewer.chosen])
    assert (np.diff(path.loss[np.isfinite(path.loss)]) <= 0).all()


@pytest.mark.parametrize(("variables", "correlation", "starts"), [(15, 0.0, None), (15, 0.4, None), (30, 0.3, 1)])
def test_planted_zeros_are_found(variables, correlation, starts):
    rows, loadings, phi = planted(np.random.default_rng(3), 5000, variables, 3, correlation)
    found = fit(np.corrcoef(rows.T), 5000, 3, oblique=correlation > 0, criterion="ebic", starts=starts).estimates
    assert pattern_keys(found.loadings) == pattern_keys(loadings[None])
    np.testing.assert_allclose(np.abs(found.factor_correlations[0]), phi, atol=0.05)


def test_unrelated_variables_get_no_loading_even_if_that_means_fewer_loadings_than_variables():
    rng = np.random.default_rng(0)
    rows = np.hstack([planted(rng, 2000, 8, 2, crossed=0)[0], rng.standard_normal((2000, 5))])
    path = fit(np.corrcoef(rows.T), 2000, 2, criterion="ebic")
    np.testing.assert_array_equal(path.estimates.loadings[0].any(axis=1), np.arange(13) < 8)
    assert path.cardinalities[path.chosen] == 8


@pytest.mark.parametrize("matrix", [np.eye(9), cases.O3.to_numpy()], ids=["identity", "exact"])
@pytest.mark.parametrize("oblique", [False, True])
@pytest.mark.parametrize("cardinality", [1, 20])
def test_there_are_exactly_c_loadings_even_when_the_rest_tie_at_zero(matrix, oblique, cardinality):
    path = fit(matrix, None, 3, oblique=oblique, cardinality=cardinality, starts=1)
    assert np.count_nonzero(path.estimates.loadings) == cardinality
    assert published.loss(matrix, *estimates(path.estimates)) == pytest.approx(path.loss[0], abs=1e-9)


def test_largest_breaks_ties_by_position():
    mask = largest(np.array([[[1.0, 2], [1, 1]]] * 2), np.array([2, 4]))
    assert mask.tolist() == [[[True, True], [False, False]], [[True, True], [True, True]]]
