import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.analyses.commands.sparse import _refuse_sizes
from fa_cli.schema.commands.sparse import SparseSettings
from fa_cli.schema.errors import FaWarning, UsageError
from tests import cases
from tests.data import items, planted

HOLZINGER = ("sample_data/holzinger.csv", "--columns", "x1:x9", "-m", 3)
HARMAN = ("sample_data/harman74.csv", "-m", 2)


def test_the_folder_has_exact_zeros_the_refit_and_the_path(fa, tmp_path):
    outcome = fa("sparse", "-c", "configs/sparse.yaml", "-o", tmp_path)
    assert outcome.code == 0 and "12 of 27 loadings" in outcome.out and "BIC 1962.65" in outcome.out
    loadings, refit, path = (
        pd.read_csv(tmp_path / f"{name}.csv", index_col=0) for name in ("loadings", "refit_loadings", "path")
    )
    np.testing.assert_array_equal(loadings == 0, refit == 0)
    np.testing.assert_allclose(loadings, refit, atol=0.03)
    assert path.index.tolist() == list(range(9, 22)) and path.index[path["chosen"]].tolist() == [12]
    ruled_out = path[path["status"] == "ruled_out"]
    assert len(ruled_out) == 7 and ruled_out["loss"].isna().all() and (ruled_out["bound"] > path["bic"].min()).all()


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic"])
def test_the_criterion_chooses(criterion):
    result = fa_cli.sparse(items("holzinger"), factors=3, criterion=criterion, all_cardinalities=True)
    path = result.path.set_index("cardinality")
    assert (path["status"] == "fitted").all() and (path[criterion] >= path["bound"] - 1e-4).all()
    assert result.fit["cardinality"] == result.fit["nonzero"] == path[criterion].idxmin()
    assert result.fit[criterion] == path[criterion].min()
    assert result.fit["objective"] == pytest.approx(path["loss"][result.fit["cardinality"]], abs=1e-12)
    np.testing.assert_allclose(path["ebic"] - path["bic"], 2 * np.log(27) * path.index)


def test_one_cardinality_needs_no_sample_size(fa):
    record = fa("sparse", *HARMAN, "--cardinality", 30, "--json").json
    assert np.count_nonzero(record["model"]["loadings"]) == 30 and record["fit"]["bic"] is None
    assert "30 of 48" in fa("sparse", *HARMAN, "--cardinality", 30, "--starts", 1).out


@pytest.mark.parametrize("options", [(), ("--oblique", "--scores", "exact"), ("--no-standardize",)])
def test_noise_gets_no_loading(fa, tmp_path, options):
    rows = np.random.default_rng(0).standard_normal((300, 5))
    pd.DataFrame(rows).add_prefix("v").to_csv(tmp_path / "noise.csv", index=False)
    record = fa("sparse", tmp_path / "noise.csv", "-m", 2, *options, "-o", tmp_path / "out", "--json").json
    assert not np.any(record["model"]["loadings"]) and record["fit"]["cardinality"] == 0
    assert [warning["code"] for warning in record["warnings"]] == ["empty_factor"]
    variances = rows.var(axis=0, ddof=1) if "--no-standardize" in options else np.ones(5)
    assert record["fit"]["bic"] == pytest.approx(300 * (np.log(variances).sum() + 5) + 5 * np.log(300))
    path = pd.read_csv(tmp_path / "out" / "path.csv")
    assert path["chosen"][0] and path["bic"].idxmin() == 0 and path["loss"].dropna().is_monotonic_decreasing
    if "exact" not in options:
        assert not pd.read_csv(tmp_path / "out" / "scores.csv", index_col=0).any(axis=None)


@pytest.mark.parametrize(
    ("variables", "options"), [(6000, {}), (2000, {"starts": 6}), (800, {"all_cardinalities": True})]
)
def test_a_search_that_would_take_hours_is_refused(variables, options):
    with pytest.raises(UsageError, match="fa penalized"):
        _refuse_sizes(SparseSettings(**options), variables, 5)
    _refuse_sizes(SparseSettings(**options), 300, 5)
    _refuse_sizes(SparseSettings(), 2000, 20)


def test_the_path_says_which_cardinalities_were_skipped():
    result = fa_cli.sparse(planted(np.random.default_rng(1), 300, 40, 3)[0], factors=3, starts=1, criterion="bic")
    path, bic = result.path, result.fit["bic"]
    skipped, ruled_out = (path[path.status == status] for status in ("skipped", "ruled_out"))
    assert skipped.loss.isna().all() and (skipped.bound <= bic).all() and skipped.screened.notna().sum() > 3
    assert len(ruled_out) == result.fit["cardinalities_ruled_out"] and (ruled_out.bound > bic).all()
    assert path.bic.min() == bic and (path.screened.dropna() >= path.bound[path.screened.notna()]).all()


def test_draws_may_have_fewer_distinct_rows_than_variables():
    rows, loadings, _ = planted(np.random.default_rng(0), 40, 30, 1)
    result = fa_cli.sparse(rows, factors=1, bootstrap=20)
    assert result.fit.bootstrap.used == 20 and (result.loading_stability.kept[loadings[:, 0] > 0.7] > 0.8).all()


def test_draws_keep_a_given_cardinality():
    result = fa_cli.sparse(items("holzinger"), factors=3, cardinality=11, oblique=True, bootstrap=40, starts=2)
    table = result.loading_stability
    assert table.kept.sum() == pytest.approx(11) and (table.kept[table.estimate > 0.7] == 1).all()
    assert table.kept.between(0.1, 0.9).any()
    np.testing.assert_array_equal(table.estimate, result.refit_loadings.to_numpy().ravel())


def test_loadings_that_cancel_are_named():
    loadings = np.array([[0.8, 0]] * 8 + [[0, 0.9]] * 8 + [[1.7, -1.4]])
    matrix = loadings @ [[1, 0.86], [0.86, 1]] @ loadings.T
    np.fill_diagonal(matrix, 1)
    frame = pd.DataFrame(matrix, index=list("abcdefhijklmnopqg"), columns=list("abcdefhijklmnopqg"))
    with pytest.warns(FaWarning, match="loadings of g reach 1.70"):
        fa_cli.sparse(frame, factors=2, n_obs=5000, oblique=True)


def test_thin_factors_and_unloaded_variables_are_named():
    rng = np.random.default_rng(0)
    loadings = np.array([[0.8, 0]] * 5 + [[0, 0.8]] * 2 + [[0, 0]])
    factors = rng.standard_normal((3000, 2)) @ [[1, 0.5], [0, 0.87]]
    with pytest.warns(FaWarning):
        result = fa_cli.sparse(factors @ loadings.T + 0.6 * rng.standard_normal((3000, 8)), factors=2, oblique=True)
    messages = {notice.code: notice.message for notice in result.warnings}
    assert "F2" in messages["thin_factor"] and "V8" in messages["unloaded_variable"]


def test_an_exact_oblique_model_is_recovered_with_a_spare_factor_left_empty():
    with pytest.warns(FaWarning, match="F4"):
        result = fa_cli.sparse(cases.O3, factors=4, n_obs=1000, oblique=True)
    order = [1, 2, 0]
    np.testing.assert_allclose(result.loadings.iloc[:, :3], cases.O3_LOADINGS[:, order], atol=1e-5)
    wanted = np.eye(4)
    wanted[:3, :3] = cases.O3_PHI[np.ix_(order, order)]
    np.testing.assert_allclose(result.factor_correlations, wanted, atol=1e-5)


def test_unlike_units_are_warned_of():
    with pytest.warns(FaWarning, match="zeros will follow the units"):
        fa_cli.sparse(cases.U4 * np.outer([9, 1, 1, 1], [9, 1, 1, 1]), factors=1, n_obs=500, standardize=False)


def test_threads_change_nothing():
    rows = planted(np.random.default_rng(0), 300, 60, 2)[0]
    one, two = (fa_cli.sparse(rows, factors=2, starts=1, jobs=jobs) for jobs in (1, 2))
    assert one.record() == two.record() and one.path.equals(two.path)


def test_running_out_of_iterations_is_exit_3(fa):
    assert fa("sparse", *HOLZINGER, "--max-iter", 1).code == 3


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (HARMAN, 2, "--n-obs"),
        ((*HOLZINGER, "--cardinality", 25), 2, "at most 24"),
        ((*HOLZINGER, "--cardinality", 22, "--oblique"), 2, "at most 21"),
        ((*HOLZINGER, "--cardinality", 12, "--all-cardinalities"), 2, "only one"),
        ((*HOLZINGER, "--cardinality", 12, "--criterion", "aic"), 2, "only one"),
        ((*HOLZINGER, "--starts", 100_000), 2, "limit"),
        ((*HARMAN, "--n-obs", 145, "--scores", "exact"), 1, "rows"),
    ],
)
def test_refusals(fa, arguments, code, words):
    fa("sparse", *arguments).refused(code, words)


@pytest.mark.parametrize("seed", range(3))
def test_of_equivalent_oblique_patterns_the_one_without_cancelling_loadings_is_reported(seed):
    loadings = fa_cli.sparse(items("holzinger"), 3, seed=seed).model.loadings
    assert np.count_nonzero(loadings) == 12 and loadings.min() == 0 and loadings.max() < 0.9
