"""The tables, sentences and plots of `fa spi` agree with each other, however the data are written."""

import pandas as pd
import pytest

from fa_cli.schema.errors import DataError
from fa_cli.views.plots.intervals import caterpillars
from tests.data import SAMPLES
from tests.spi_rounds import quiet_spi

VERBAL = {"factors": 1, "columns": "x4:x6", "response": "normal", "draws": 100}


@pytest.fixture(scope="module")
def pupils():
    return pd.read_csv(SAMPLES / "holzinger.csv")


@pytest.mark.parametrize("form", ["{}%", "${}", "{},250"])
def test_decorated_numbers_do_not_become_categories(pupils, form):
    with pytest.raises(DataError, match="plain number"):
        quiet_spi(pupils.assign(z=pupils["ageyr"].map(form.format)), covariates="z", **VERBAL)


def test_a_covariate_may_have_a_typeset_minus(pupils):
    plain = pupils.assign(z=pupils["ageyr"] - 15)
    typeset = plain.assign(z=plain["z"].astype(str).str.replace("-", "\N{MINUS SIGN}"))
    first, second = (quiet_spi(frame, covariates="z", **VERBAL).coefficients for frame in (plain, typeset))
    pd.testing.assert_frame_equal(first, second)


def test_the_lowest_code_is_the_reference(pupils):
    frame = pupils.assign(z=pupils["sex"].map({1: 2, 2: 10}))
    slopes = quiet_spi(frame, covariates="z", categorical="z", **VERBAL).coefficients["estimate"]
    means = frame.groupby("z")["x4"].mean()
    assert slopes["x4", "z=10"] == pytest.approx(means[10] - means[2])


def test_an_anchor_is_judged_whatever_the_units(pupils):
    options = VERBAL | {"factors": 2, "columns": "x4:x9", "rotation": "corner", "anchors": "x4,x8"}
    assert quiet_spi(pupils.assign(x4=1000 * pupils["x4"]), standardize=False, **options).fit["supported"]


@pytest.mark.parametrize("seed", range(4))
def test_a_lone_difference_is_never_surer_than_one_at_a_time(pupils, seed):
    (row,) = quiet_spi(pupils, group_by="school", compare="pairwise", seed=seed, **VERBAL).comparisons.itertuples()
    assert row.lower <= row.cpi_lower < row.cpi_upper <= row.upper


def test_the_plot_follows_the_direction_of_the_ranks(pupils):
    result = quiet_spi(pupils, group_by="school", direction="low", **VERBAL)
    labels = next(caterpillars(result)).figure.axes[0].get_yticklabels()
    assert [label.get_text().split()[0] for label in labels] == list(result.ranks.index) == ["Pasteur", "Grant-White"]


def test_the_summary_explains_ranks_that_are_wider_than_the_best_set(fa):
    options = ("-m", 1, "--columns", "x4:x6", "--compare", "best", "--direction", "low", "--draws", 100)
    text = " ".join(fa("spi", SAMPLES / "holzinger.csv", *options).out.split())
    assert "The best (lowest) on F1" in text
    assert "to be first: they hold for all pairs" in text


def test_score_says_why_a_fit_cannot_score(fa, tmp_path):
    data = SAMPLES / "holzinger.csv"
    fa("spi", data, "-m", 1, "--columns", "x4:x6", "--average-by", "agemo", "--force", "-o", tmp_path / "fit")
    assert "it is of averages" in fa("score", tmp_path / "fit", data).err
