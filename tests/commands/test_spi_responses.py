import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.response_data import THRESHOLDS, simulated


def planted(kind, rows=200, seed=0, **design):
    return simulated(np.random.default_rng(seed), kind, rows, **design)


def spi(frame, **options):
    return fa_cli.spi(frame, **{"factors": 1, "draws": 100, "columns": "V*", "jobs": 1} | options)


@pytest.mark.parametrize(
    ("kind", "response", "reason"),
    [
        ("Gaussian", "normal", "neither factors nor errors"),
        ("t5", "resample", "heavy tails (p < 0.001)"),
        ("skewed", "resample", "(p < 0.001)"),
        ("five-point", "ordinal", "All 10 items have only 5 ordered categories"),
        ("binary", "ordinal", "All 10 items are binary"),
    ],
)
def test_auto_says_what_it_chose_and_why(kind, response, reason):
    frame = planted(kind)[0]
    result = spi(frame)
    assert result.fit["response"] == response and reason in result.fit["response_reason"]
    pd.testing.assert_frame_equal(result.intervals, spi(frame, response=response).intervals)


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
@pytest.mark.parametrize("kind", ["ceiling", "skewed"])
def test_the_default_covers_where_the_gaussian_bootstrap_does_not(kind):
    covered = {"auto": 0, "normal": 0}
    for seed in range(20):
        frame, truth, _ = planted(kind, 600, seed)
        for response in covered:
            table = spi(frame, response=response, seed=seed, starts=1).intervals
            covered[response] += ((table["lower"] <= truth[:, 0]) & (truth[:, 0] <= table["upper"])).all()
    assert covered["auto"] >= 17 and covered["normal"] <= 12


def test_the_ordinal_fit_recovers_loadings_thresholds_and_covariate_effects():
    frame, truth, loadings = planted("ceiling", 3000, items=6, covariates=True)
    result = spi(frame, covariates="age,site")
    np.testing.assert_allclose(result.model.loadings, loadings, atol=0.05)
    centre = frame["site"].map({"A": 0, "B": 0.5, "C": -0.3}).mean()
    np.testing.assert_allclose(result.thresholds["threshold"] + centre, np.tile(THRESHOLDS["ceiling"], 6), atol=0.12)
    coefficients = result.coefficients
    deviates = (coefficients["estimate"] - np.tile([0.02, 0.5, -0.3], 6)) / coefficients["se"]
    assert deviates.abs().max() < 3.5 and deviates.std() > 0.3
    table = result.intervals
    assert ((table["cpi_lower"] < truth[:, 0]) & (truth[:, 0] < table["cpi_upper"])).mean() == pytest.approx(0.95, 0.02)


def test_a_row_at_the_ceiling_is_open_upwards():
    frame = planted("ceiling")[0]
    result = spi(frame)
    top = result.intervals[(frame == 5).all(axis=1).to_numpy()].iloc[0]
    assert top["upper"] - top["estimate"] > 1.5 * (top["estimate"] - top["lower"])
    assert top["lower"] < top["cpi_lower"] < top["estimate"] < top["cpi_upper"] < top["upper"]
    np.testing.assert_array_equal(result.scores["F1"], result.intervals["estimate"])


def test_only_the_order_of_categories_matters():
    frame = planted("ceiling", covariates=True)[0]
    recoded = frame.assign(V1=frame["V1"] ** 3 / 7, V2=6 - frame["V2"])
    plain, other = spi(frame, covariates="age"), spi(recoded, covariates="age", reverse="V2")
    pd.testing.assert_frame_equal(plain.intervals, other.intervals)
    assert other.thresholds.loc["V2", "after"].tolist() == [5, 4, 3, 2]
    assert other.coefficients["estimate"].iloc[1] == pytest.approx(-plain.coefficients["estimate"].iloc[1])


def test_ordinal_comparisons_and_ranks_agree_and_hold():
    frame, truth, _ = planted("five-point", 80, factors=2, items=16)
    result = spi(frame, factors=2, rotation="oblimin", compare="pairwise")
    own = truth[:, np.abs(np.corrcoef(result.scores["F1"], truth.T)[0, 1:]).argmax()]
    pairs = result.comparisons[result.comparisons["differs"]]
    assert len(pairs) == (result.ranks["rank_lower"] - 1).sum() > 0
    assert (own[pairs.index.to_numpy(int) - 1] > own[pairs["versus"].to_numpy(int) - 1]).all()
    best = spi(frame, factors=2, rotation="oblimin", compare="best").best
    assert own.argmax() + 1 in best.index.to_numpy(int) and len(best) < 80


@pytest.mark.parametrize("kind", ["ceiling", "t5"])
def test_threads_do_not_change_the_answer(kind):
    frame = planted(kind, 1500, factors=2, items=20)[0]
    pd.testing.assert_frame_equal(*(spi(frame, factors=2, jobs=jobs).intervals for jobs in (1, 2)), check_exact=True)


def test_a_few_continuous_columns_join_the_ordinal_items():
    frame = planted("ceiling")[0].assign(V1=planted("Gaussian")[0]["V1"])
    result = spi(frame)
    assert result.fit["response_reason"].startswith("9 of the 10 items")
    assert any(notice.code == "grouped" and "V1" in notice.message for notice in result.notices)
    assert len(result.thresholds.loc["V1"]) == 11


def test_a_model_that_does_not_suit_the_data_is_warned_of():
    with pytest.warns(fa_cli.FaWarning, match="taken as continuous"):
        spi(planted("ceiling")[0], response="normal")
    with pytest.warns(fa_cli.FaWarning, match="taken as continuous: V1"):
        spi(planted("Gaussian")[0].assign(V1=planted("rare binary")[0]["V1"]))
    with pytest.warns(fa_cli.FaWarning, match="Bonferroni"):
        spi(planted("t5")[0], method="bonferroni", draws=None)


def test_what_a_model_cannot_serve_is_refused(fa, tmp_path):
    def run(frame, *flags):
        frame.to_csv(tmp_path / "rows.csv", index=False)
        return fa("spi", tmp_path / "rows.csv", "-m", 1, "--columns", "V*", "-q", *flags)

    likert, continuous = (planted(kind, covariates=True)[0] for kind in ("ceiling", "t5"))
    run(continuous, "--response", "ordinal").refused(1, "continuous", "--response resample")
    run(continuous, "--response", "resample", "--method", "bonferroni").refused(2, "normal quantiles")
    run(likert, "--no-standardize").refused(2, "ordinal items", "--no-standardize")
    run(likert.assign(g=np.arange(200) // 4), "--average-by", "g", "--response", "ordinal").refused(2, "Averages")
    run(likert[:50], "--covariates", "age,site").refused(1, "20 rows for each covariate")
    run(likert.assign(V3=likert["V3"].mask(likert["site"] == "C", 5)), "--covariates", "site").refused(1, "V3")
    (tmp_path / "targets.csv").write_text("target,id,factor,weight\ngap,1,F1,1\ngap,2,F1,-1\n")
    run(likert, "--targets", tmp_path / "targets.csv").refused(2, "cannot serve --targets")
