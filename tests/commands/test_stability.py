"""--bootstrap of the sparse methods, against planted truth and against whole fits to resampled rows."""

import numpy as np
import pandas as pd
import pytest

import fa_cli
from benchmarks.studies.zeros import planted
from fa_cli.core.solution.matching import match_factors
from fa_cli.views.plots import plots
from tests.data import SAMPLES, items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
each_method = pytest.mark.parametrize("command", ["sparse", "penalized"])

VALUES, LOADINGS = planted(1, small=0.2)
ROWS = pd.DataFrame(VALUES).add_prefix("v")


def fit(command, data=ROWS, **options):
    options = {"starts": 2} | options if command == "sparse" else options
    return getattr(fa_cli, command)(data, **{"factors": 3, "oblique": True, "bootstrap": 40, "jobs": 1} | options)


def column(result, name="kept"):
    return result.loading_stability[name].to_numpy().reshape(result.model.loadings.shape)


def matched(reference, loadings):
    return loadings[:, match_factors(reference, loadings).other]


def codes(result):
    return {notice.code for notice in result.notices}


@each_method
def test_the_shares_are_those_of_whole_fits_to_resampled_rows(command):
    result, rng = fit(command, bootstrap=120), np.random.default_rng(0)
    refits = [fit(command, VALUES[rng.integers(400, size=400)], bootstrap=None).model.loadings for _ in range(16)]
    plain = np.mean([matched(result.model.loadings, each) != 0 for each in refits], axis=0)
    kept, truth = column(result), matched(result.model.loadings, LOADINGS)
    assert np.abs(kept - plain).mean() < 0.06
    assert (kept[truth > 0.5] == 1).all() and kept[truth == 0].max() < 0.9 and kept[truth == 0.2].min() < 0.9
    assert ((column(result, "lower") <= truth) & (truth <= column(result, "upper"))).mean() > 0.9
    np.testing.assert_array_equal(result.model.loadings, fit(command, bootstrap=None).model.loadings)


@each_method
def test_the_shares_follow_the_names_and_signs_of_the_factors(command):
    plain = fit(command)
    earlier = fa_cli.efa(ROWS.iloc[:200, ::-1], factors=3, names=["a", "-b", "c"])
    named = fit(command, align_to=earlier, jobs=2)
    found = match_factors(named.model.loadings, plain.model.loadings)
    assert list(named.loading_stability.loc["v0"].index) == ["a", "b", "c"] and -1 in found.signs
    np.testing.assert_array_equal(column(named), column(plain)[:, found.other])
    middles = [column(each, "lower") + column(each, "upper") for each in (named, plain)]
    np.testing.assert_allclose(middles[0], middles[1][:, found.other] * found.signs, atol=1e-12)


@each_method
def test_a_matrix_in_its_own_units_and_a_factor_too_many(command):
    rows = planted(1, small=0, correlation=0)[0] * np.linspace(1, 1.5, 15)
    matrix = pd.DataFrame(rows).add_prefix("v").cov()
    result = fit(command, matrix, n_obs=400, standardize=False, factors=4, oblique=False)
    strong = np.abs(result.model.standardized_loadings) > 0.55
    assert result.fit.bootstrap.resampled == "wishart" and strong.sum() == 15 and (column(result)[strong] == 1).all()
    middles = (column(result, "lower") + column(result, "upper")) / 2
    np.testing.assert_allclose(middles[strong], result.model.loadings[strong], atol=0.08)


def test_more_variables_than_rows():
    rows, truth = planted(0, small=0, correlation=0, items=80, factors=2, n=70)
    result = fit("penalized", rows, factors=2, oblique=False, bootstrap=20)
    stable = column(result) >= 0.9
    assert stable.sum() > 70 and matched(result.model.loadings, truth)[stable].all()


@each_method
def test_the_summary_the_plot_and_the_folder(command, fa, tmp_path):
    data = (SAMPLES / "holzinger.csv", "--columns", "x1:x9", "-m", 3, "--oblique")
    printed = " ".join(fa(command, *data, "--bootstrap", 40, "-o", tmp_path).out.split())
    result = fa_cli.load(tmp_path)
    kept = column(result)[result.model.loadings != 0]
    assert f"{(kept >= 0.9).sum()} of the {len(kept)} loadings were kept" in printed
    assert b"x1 on F1" in {plot.name: plot.content for plot in plots(result, "svg")}["loading_stability"]


@each_method
def test_data_that_are_not_sparse_are_called_so(command):
    options = {"bootstrap": None, "oblique": False}
    assert "not_sparse" in codes(fit(command, items("bfi").iloc[:, :15].dropna(), **options))
    for factors in (1, 2):
        rows = planted(0, correlation=0, items=10, factors=factors)[0]
        assert "not_sparse" not in codes(fit(command, rows, factors=factors, **options))
