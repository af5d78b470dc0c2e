import tracemalloc

import numpy as np
import pandas as pd
import pytest

import fa_cli
from benchmarks.studies.penalized import recovery
from tests import cases
from tests.data import SAMPLES, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

HOLZINGER = ("penalized", SAMPLES / "holzinger.csv", "--columns", "x1:x9", "-m", 3)


def codes(result):
    return {notice.code for notice in result.notices}


@pytest.fixture(scope="module")
def default():
    return fa_cli.penalized(items("holzinger"), factors=3, oblique=True)


def test_the_chosen_row_of_the_path_is_the_reported_solution(default):
    path, fit = default.path, default.fit
    (chosen,) = np.flatnonzero(path.chosen)
    row = path.iloc[chosen]
    assert chosen == path.bic.argmin()
    assert (row.rho, row.gamma, row.objective, row.bic) == (fit["rho"], fit["gamma"], fit["objective"], fit["bic"])
    assert row.nonzero == fit["nonzero"] == np.count_nonzero(default.loadings) == 12
    loadings, phi = default.loadings.to_numpy(), default.factor_correlations.to_numpy()
    implied = loadings @ phi @ loadings.T + np.diag(default.uniquenesses.uniqueness)
    discrepancy = np.linalg.slogdet(implied)[1] + np.trace(np.linalg.solve(implied, items("holzinger").corr()))
    assert fit["bic"] == pytest.approx(301 * discrepancy + (12 + 9 + 3) * np.log(301), abs=1e-5)
    assert fit["aic"] == pytest.approx(301 * discrepancy + 2 * 24, abs=1e-5)
    assert fit["ebic"] == pytest.approx(fit["bic"] + 12 * 2 * np.log(27), abs=1e-5)
    assert fit["df"] == 45 - 24 and 0 < fit["rmsea"] < 0.06 and fit["at_maximum_likelihood"]
    assert not default.warnings and len(default.scores) == 301


def test_the_loading_path_follows_the_reported_factors(default):
    table = default.loading_path.set_index(["rho", "variable"])
    np.testing.assert_array_equal(table.loc[default.fit["rho"]], default.loadings)
    assert len(table) == 30 * 9
    assert (table.xs("x5", level="variable").F1.tail(15) > 0.7).all()


def test_the_summary_tells_zeros_from_small_values(fa):
    lines = fa(*HOLZINGER, "--penalty", "lasso", "--rho", 0.01).out.split("\n")
    cells = [cell for line in lines if line.startswith("x") for cell in line.split()[1:4]]
    assert "." in cells and any(cell != "." and abs(float(cell)) < 0.05 for cell in cells)
    assert "Penalty: lasso with rho 0.01" in lines


@pytest.mark.parametrize("correlation", [0.0, 0.3])
def test_planted_structure_is_found(correlation):
    zeros, nonzeros, _, squared_error = np.mean(
        [recovery(seed, correlation, gamma=1.01) for seed in (10, 11, 12)], axis=0
    )
    assert zeros >= 0.99 and nonzeros >= 0.99
    assert np.sqrt(squared_error) < 1.3 / np.sqrt(500)


def test_factor_correlations_are_ordered_with_the_loadings():
    result = fa_cli.penalized(cases.O3, factors=3, n_obs=1000, oblique=True, gamma=1.01)
    np.testing.assert_allclose(result.loadings, cases.O3_LOADINGS[:, [1, 2, 0]], atol=1e-5)
    np.testing.assert_allclose(result.factor_correlations.to_numpy()[np.triu_indices(3, 1)], [0.5, 0.1, 0.3], atol=1e-5)


def test_a_heywood_case_is_named():
    result = fa_cli.penalized(cases.H, factors=1, n_obs=100, gamma=1.01)
    np.testing.assert_allclose(result.uniquenesses.uniqueness, [0.005, 0.359, 0.359], atol=1e-3)
    assert result.fit["heywood"] == ["v1"]


@pytest.mark.parametrize("oblique", [False, True])
def test_a_surplus_factor_is_emptied(oblique):
    rows = planted(np.random.default_rng(3), 400, 12, 2, 0.3 * oblique, crossed=0)[0]
    result = fa_cli.penalized(rows, factors=3, oblique=oblique, gamma=1.01)
    assert result.fit["empty_factors"] == ["F3"] and "empty_factor" in codes(result)
    assert result.fit["parameters"] == result.fit["nonzero"] + 12 + oblique
    assert result.factor_correlations.F3.tolist() == [0, 0, 1] and not result.scores.F3.any()


def test_the_edge_of_the_grid_is_reported():
    def edge(**cells):
        result = fa_cli.penalized(items("holzinger"), factors=3, **cells)
        assert result.fit["on_grid_edge"] == ("grid_edge" in codes(result))
        return " ".join(notice.message for notice in result.warnings if notice.code == "grid_edge")

    assert "smaller rho=" in edge(penalty="lasso", rho="0.2,0.3")
    assert "larger rho=" in edge(gamma=1.01, rho="0.01,0.05")
    assert "smaller gamma=" in edge(gamma="inf,5", rho=0.05)
    assert not edge(penalty="lasso", rho="0.001,0.03,0.3")


def test_stricter_criteria_keep_fewer_loadings(fa):
    kept = [
        fa(*HOLZINGER, "--gamma", 2, "--criterion", name, "--json").json["fit"]["nonzero"]
        for name in ("aic", "bic", "ebic")
    ]
    assert kept[0] >= kept[1] >= kept[2] and kept[0] > kept[2]


def test_units_do_not_change_the_pattern():
    frame, scales = items("holzinger"), np.geomspace(1e-3, 1e4, 9)
    cell = {"factors": 3, "rho": 0.2, "gamma": 1.5, "oblique": True}
    plain = fa_cli.penalized(frame, **cell).loadings.to_numpy()
    scaled = fa_cli.penalized(frame * scales, standardize=False, **cell).model.standardized_loadings
    np.testing.assert_allclose(np.sort(np.abs(scaled)), np.sort(np.abs(plain)), atol=1e-5)


def test_a_grid_file_gives_exactly_its_pairs(fa, tmp_path):
    (grid := tmp_path / "grid.csv").write_text("gamma,rho,note\ninf,0.05,a\n2,0.2,b\n1.01,0,c\n")
    outcome = fa(*HOLZINGER, "--grid", grid, "--print", "path")
    assert list(zip(outcome.table.index, outcome.table.gamma, strict=True)) == [(0.05, np.inf), (0.2, 2), (0, 1.01)]
    in_memory = fa_cli.penalized(items("holzinger"), factors=3, grid=pd.read_csv(grid))
    np.testing.assert_allclose(in_memory.path.objective, outcome.table.objective, atol=1e-7)


def test_wide_data_never_form_the_correlations():
    rows, loadings, _ = planted(np.random.default_rng(4), 60, 3000, 2, crossed=0)
    tracemalloc.start()
    result = fa_cli.penalized(rows, factors=2, rho=0.4, gamma=1.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 2
    assert result.converged and result.fit["chi_square"] is None and result.fit["bic"] is not None
    found = result.loadings.to_numpy()
    congruence = (loadings / np.linalg.norm(loadings, axis=0)).T @ (found / np.linalg.norm(found, axis=0))
    assert (congruence.max(axis=1) > 0.95).all()


def test_many_variables_do_not_collapse_the_factors():
    rows, loadings, _ = planted(np.random.default_rng(5), 60, 400, 2)
    default = fa_cli.penalized(rows, factors=2, criterion="bic", oblique=False)
    assert default.fit["gamma"] < 1 and default.fit["shrinkage"] == 1
    assert (default.model.loadings**2).sum() / (loadings**2).sum() == pytest.approx(1, abs=0.15)
    again = fa_cli.penalized(rows, factors=2, rho=default.fit["rho"], gamma=default.fit["gamma"], oblique=False)
    assert again.fit["objective"] == pytest.approx(default.fit["objective"], abs=0.05)
    lasso = fa_cli.penalized(rows, factors=2, penalty="lasso", rho=0.1)
    ratio = np.linalg.norm(lasso.loadings) / np.linalg.norm(default.loadings)
    assert "shrunken_factor" in codes(lasso) and lasso.fit["shrinkage"] == pytest.approx(ratio, abs=0.05)


def test_binary_items_count_for_fewer_rows():
    rng = np.random.default_rng(6)
    rows, loadings, _ = planted(rng, 500, 24, 3)
    result = fa_cli.penalized(
        1.0 * (rows > rng.uniform(-0.7, 0.7, 24)), factors=3, correlation="polychoric", gamma=1.01
    )
    found = result.model.loadings[:, np.abs(loadings.T @ result.model.loadings).argmax(axis=1)]
    assert ((found != 0) != (loadings != 0)).sum() <= 1
    assert "approximate_criterion" in codes(result)


def test_too_few_iterations_are_reported(fa):
    outcome = fa(*HOLZINGER, "--gamma", 2, "--max-iter", 1)
    assert outcome.code == 3 and "DID NOT CONVERGE" in outcome.out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--gamma", 1), "above 1"),
        (("--penalty", "scad", "--gamma", 2), "above 2"),
        (("--penalty", "enet", "--gamma", "inf"), "at most 1"),
        (("--penalty", "lasso", "--gamma", 3), "must be inf"),
        (("--rho", "0.1,-1"), "at least 0"),
        (("--penalty", "prenet", "-m", 1), "pairs of factors"),
        (("--grid", "grid.csv", "--rho", 0.1), "--grid gives both"),
        (("--rho", ",".join(map(str, range(300)))), "2,700 cells"),
    ],
)
def test_wrong_flags_are_refused(fa, flags, words):
    fa(*HOLZINGER, *flags).refused(2, words)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("lambda,gamma\n0.1,2\n0.2,3\n", "column named rho"),
        ("rho,gamma\n0.1,2\n-0.2,3\n", "row 2"),
        ("rho,gamma\n0.1,2\n0.2,\n0.3,2\n", "gamma is empty"),
        ("rho,gamma\n0.1,2\n0.2,0.5\n", "above 1"),
    ],
)
def test_a_bad_grid_file_is_refused(fa, tmp_path, text, words):
    (grid := tmp_path / "grid.csv").write_text(text)
    fa(*HOLZINGER, "--grid", grid).refused(1, words)


def test_a_matrix_needs_its_number_of_rows(fa):
    fa("penalized", SAMPLES / "harman74.csv", "-m", 4).refused(2, "--n-obs")
