"""--names, --align-to and --keep."""

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.data import SAMPLES, items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

ROWS = items("holzinger")
SPI = {"draws": 100, "response": "normal", "force": True}
FITS = [
    ("efa", {"rotation": "oblimin", "bootstrap": 20}),
    ("efa", {"rotation": "bifactor", "bootstrap": 20}),
    ("mdfa", {"scores": "exact"}),
    ("sparse", {"oblique": True, "cardinality": 12}),
    ("penalized", {"rho": "0.03,0.1", "gamma": 2}),
    ("vsp", {"standardize": True}),
]


def shuffled(result):
    """The result with its factors in the order 3, 1, 2, and the second of those turned."""
    order = np.eye(3)[:, [2, 0, 1]] * [1, -1, 1]
    target = result.model.loadings @ order
    return fa_cli.rotate(pd.DataFrame(target, ROWS.columns), rotation="target", target=target, names="c,a,b")


@pytest.mark.parametrize(("command", "options"), FITS)
def test_every_table_follows_the_order_signs_and_names(command, options):
    plain = getattr(fa_cli, command)(ROWS, factors=3, **options)
    named = getattr(fa_cli, command)(ROWS, factors=3, **options, align_to=shuffled(plain), names="C,A,-B")
    old, signs = ["F3", "F1", "F2"], np.array([1, -1, -1])
    assert named.model.factors == ["C", "A", "B"]
    for name in {"loadings", "structure", "weights", "refit_loadings", "item_keys", "rotation_matrix"} & {
        *plain.tables
    }:
        np.testing.assert_allclose(named.table(name), plain.table(name)[old] * signs, atol=1e-9, err_msg=name)
    for name in {"factor_correlations", "refit_factor_correlations", "mixing"} & {*plain.tables}:
        np.testing.assert_allclose(
            named.table(name), plain.table(name).loc[old, old] * np.outer(signs, signs), atol=1e-9
        )
    if options.get("scores") != "exact":
        np.testing.assert_allclose(named.scores, plain.scores[old] * signs, atol=1e-9)
        np.testing.assert_allclose(fa_cli.score(named, ROWS).scores[["C", "A", "B"]], named.scores, atol=1e-9)
    if "bootstrap" in options:
        errors = [each.loading_intervals["se"].unstack() for each in (plain, named)]
        np.testing.assert_allclose(errors[1][["C", "A", "B"]], errors[0][old], atol=1e-3)
    for name in {*named.tables} - {"rotation_matrix"}:
        assert "F1" not in named.table(name).to_csv(), name
    assert "F1" not in fa_cli.summary(named)


@pytest.mark.parametrize("rotation", ["varimax", "corner"])
def test_the_intervals_of_spi_turn_with_their_factor(rotation):
    plain = fa_cli.spi(ROWS, factors=3, rotation=rotation, **SPI)
    named = fa_cli.spi(ROWS, factors=3, rotation=rotation, **SPI, align_to=shuffled(plain))
    np.testing.assert_allclose(named.scores, plain.scores[["F3", "F1", "F2"]] * [1, -1, 1], atol=1e-9)
    np.testing.assert_allclose(named.score_errors.iloc[:, :3], plain.score_errors[["F3", "F1", "F2"]], rtol=1e-6)
    assert list(named.scores) == ["c", "a", "b"] and set(named.intervals.reset_index()["factor"]) == {*"abc"}


def test_refits_of_one_survey_come_out_alike():
    rows = items("bfi").dropna()
    first = fa_cli.efa(rows, factors=5, names="N,E,C,A,O")
    moved = 0
    for seed in range(10):
        some = rows.sample(400, random_state=seed).iloc[:, ::-1]
        free, aligned = (fa_cli.efa(some, factors=5, align_to=to, reverse="N1:N5" * (seed % 2)) for to in (None, first))
        keys = np.sign(aligned.model.scales)[:, None]
        moved += np.abs((free.loadings * keys).loc[rows.columns].to_numpy() - first.loadings.to_numpy()).max() > 0.4
        assert list(aligned.loadings) == list("NECAO")
        assert (aligned.loadings * keys - first.loadings).abs().max(axis=None) < 0.4
    assert moved >= 5


def test_a_poor_match_or_another_number_of_factors_is_told():
    three = fa_cli.efa(ROWS, factors=3, names="verbal,F4,speed")
    four, two = (fa_cli.efa(ROWS, factors=count, align_to=three) for count in (4, 2))
    assert four.model.factors == ["verbal", "F4", "speed", "F5"] and two.model.factors[0] == "verbal"
    assert {"poor_alignment", "factors_unmatched"} <= {notice.code for notice in two.warnings}


def test_rotation_makes_new_factors_and_keeps_the_kept_columns(fa, tmp_path):
    data = SAMPLES / "holzinger.csv"
    fa(
        "efa",
        data,
        "-m",
        3,
        "--columns",
        "x1:x9",
        "--names",
        "-../a,b/c,=d",
        "--keep",
        "school",
        "-o",
        tmp_path / "fit",
    )
    assert list(fa_cli.rotate(tmp_path / "fit", rotation="oblimin").scores) == ["F1", "F2", "F3", "school"]
    rotated = fa_cli.rotate(tmp_path / "fit", rotation="oblimin", align_to=tmp_path / "fit")
    assert list(rotated.scores) == ["../a", "b/c", "=d", "school"]
    np.testing.assert_allclose(rotated.scores.iloc[:, :3], fa_cli.score(rotated, data).scores, atol=1e-5)
    assert list(fa_cli.compare(rotated, tmp_path / "fit").congruence["factor"]) == ["../a", "b/c", "=d"]


@pytest.mark.parametrize("names", ["a,b", "a,b,A", "a,b,id", "a,b,-"])
def test_unusable_names_are_refused(fa, names):
    fa("efa", SAMPLES / "holzinger.csv", "-m", 3, "--columns", "x1:x9", "--names", names).refused(2, "--names")


@pytest.mark.parametrize(("command", "options"), [("efa", {}), ("vsp", {}), ("spi", SPI)])
def test_kept_columns_stay_with_their_rows_as_text(tmp_path, command, options):
    rows = ROWS.assign(id=range(1000, 1301), zip=[f"{at:04}" for at in range(301)], note=["=1+1", None, *"x" * 299])
    rows.loc[5, "x2"] = np.nan
    rows.to_csv(tmp_path / "rows.csv", index=False)
    run = getattr(fa_cli, command)
    run(tmp_path / "rows.csv", factors=1, keep="zip,note,id", where="zip != 3", out=tmp_path / "out", **options)
    saved = fa_cli.load(tmp_path / "out")
    assert saved.model.variables == tuple(ROWS) and list(saved.scores) == ["F1", "zip", "note"]
    assert saved.scores["zip"].to_dict() == {str(1000 + at): f"{at:04}" for at in range(301) if at != 3}
    assert saved.scores["note"].iloc[0] == "=1+1" and saved.scores["note"].isna().sum() == 1


def test_kept_columns_span_chunks_and_reach_parquet(tmp_path):
    rows = pd.concat([ROWS] * 400, ignore_index=True).assign(code=lambda d: "p" + d.index.astype(str))
    fa_cli.score(fa_cli.efa(ROWS, factors=3), rows, keep="code,x1", format="parquet", out=tmp_path)
    scores = pd.read_parquet(tmp_path / "scores.parquet")
    assert list(scores["code"]) == list(rows["code"]) and np.array_equal(scores["x1"].astype(float), rows["x1"])
    np.testing.assert_allclose(scores[["F1", "F2", "F3"]][-301:], fa_cli.efa(ROWS, factors=3).scores, atol=1e-12)


def test_what_cannot_be_kept_is_refused(fa, tmp_path):
    fa("efa", SAMPLES / "harman74.csv", "-m", 2, "--keep", "a").refused(2, "--keep")
    with pytest.raises(fa_cli.UsageError, match="called F1"):
        fa_cli.efa(ROWS.assign(F1="a"), factors=1, keep="F1", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
