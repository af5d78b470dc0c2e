import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fa_cli
from fa_cli.core.likelihood import fit_dense
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.moments.distribution import Distribution
from fa_cli.core.solution.consistency import omega_gradient
from tests.data import REFERENCE, SAMPLES, items
from tests.item_data import shaped_rows

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

R = json.loads((REFERENCE / "scale.json").read_text())["scales"]
BFI, KEYS = items("bfi"), SAMPLES / "bfi-keys.yaml"
AGREEABLE = {"A": ["-A1", "A2:A5"]}
CLUSTERED = {"weights": "w", "cluster": "site"}
KEYED = BFI.loc[:, "A1":"A5"].assign(A1=7 - BFI["A1"])


def codes(result):
    return {notice.code for notice in result.warnings}


@pytest.fixture(scope="module")
def found():
    return fa_cli.scale(BFI, keys=KEYS)


@pytest.mark.parametrize("scale", R)
def test_items_and_alpha_are_those_of_psych_on_rows_with_gaps(found, scale):
    for name in ("alpha", "standardized_alpha", "average_correlation"):
        assert found.reliability.loc[scale, name] == pytest.approx(R[scale][name], abs=1e-8)
    for name in ("mean", "sd", "item_total", "alpha_without"):
        np.testing.assert_allclose(found.item_statistics.loc[scale, name], R[scale][name], atol=1e-8)
    assert not found.warnings


@pytest.mark.parametrize(
    ("kind", "rows", "options"),
    [
        ("omega", BFI, {"missing": "listwise"}),
        ("ordinal", BFI.dropna(), {"correlation": "polychoric"}),
        ("binary", (BFI.dropna() > 3).astype(int), {}),
    ],
)
def test_omega_is_that_of_semtools(kind, rows, options):
    omega = fa_cli.scale(rows, keys=KEYS, **options).reliability["omega"]
    np.testing.assert_allclose(omega, [own[kind] for own in R.values()], atol=1e-5)


def test_scores_percentiles_and_frequencies_are_those_of_pandas(found):
    scores = KEYED.mean(axis=1).where(KEYED.count(axis=1) >= 3)
    np.testing.assert_allclose(found.scores["Agreeable"], scores)
    np.testing.assert_allclose(found.percentiles["Agreeable"], 100 * (scores.rank() - 0.5) / scores.count())
    row = found.reliability.loc["Agreeable"]
    assert (row["scored"], row["mean"], row["sd"]) == pytest.approx((scores.count(), scores.mean(), scores.std()))
    assert row["sem"] == pytest.approx(np.sqrt(KEYED.cov().sum().sum() * (1 - row["omega"])) / 5)
    np.testing.assert_allclose(found.frequencies.loc["A1", "share"], BFI["A1"].value_counts(True).sort_index())
    for name, end in (("floor", 1), ("ceiling", 6)):
        np.testing.assert_allclose(found.item_statistics.loc["Agreeable", name], (end == KEYED).sum() / KEYED.count())
    pair, alphas = found.scale_correlations.loc["Agreeable", "Open"], found.reliability["alpha"]
    assert pair["correlation"] == pytest.approx(scores.corr(found.scores["Open"]))
    assert pair["corrected"] == pytest.approx(pair["correlation"] / np.sqrt(alphas["Agreeable"] * alphas["Open"]))


@pytest.mark.parametrize(("least", "needed"), [(1, 1), (0.8, 4), (4, 4), (9, 5)])
def test_a_sum_is_prorated_and_needs_enough_answers(least, needed):
    scores = fa_cli.scale(BFI, keys=AGREEABLE, scores="sum", min_answered=least).scores["A"]
    np.testing.assert_allclose(scores, 5 * KEYED.mean(axis=1).where(KEYED.count(axis=1) >= needed))


@pytest.mark.parametrize(
    ("cuts", "design"),
    [(None, {}), (None, {"weights": "w"}), (None, CLUSTERED), ([-1, -0.5, 0, 0.5, 1.2], CLUSTERED)],
)
def test_intervals_are_as_wide_as_those_of_a_jackknife(cuts, design):
    rng = np.random.default_rng(1)
    rows = pd.DataFrame(shaped_rows(rng, "t8", 1200, 5, 1, [0.4, 0.5, 0.6, 0.7, 0.8], missing=0.05)).add_prefix("q")
    site = np.arange(len(rows)) % 60
    rows = (rows + 0.7 * rng.standard_normal(60)[site, None] * ("cluster" in design)).assign(site=site)
    if cuts:
        rows.iloc[:, :5] = np.where(rows.iloc[:, :5].isna(), np.nan, rows.iloc[:, :5] > cuts)
    rows["w"] = rng.lognormal(0, 0.5, len(rows))

    def logs(some):
        row = fa_cli.scale(some, columns="q*", **design).reliability.iloc[0]
        return np.log(
            [
                [1 - row[f"alpha{end}"], 1 - row[f"omega{end}"], row[f"sem{end}".replace("upper", "lower")]]
                for end in ("", "_upper")
            ]
        )

    errors = np.std([logs(rows[site != each])[0] for each in range(60)], axis=0) * np.sqrt(59)
    widths = np.abs(np.subtract(*logs(rows))) / stats.t.ppf(0.975, 59 if "cluster" in design else 1199)
    np.testing.assert_allclose(widths, errors, rtol=0.1 if "cluster" in design else 0.2)


def test_the_gradient_of_omega_is_exact_where_one_factor_is_wrong():
    matrix, step = items("holzinger").cov().to_numpy(), np.random.default_rng(0).standard_normal((9, 9))
    step = 1e-4 * (step + step.T)
    fits = [fit_dense(Covariances(matrix + sign * step), 1, np.full(9, 0.5), tol=1e-10) for sign in (1, -1, 0)]
    above, below = (
        fit.loadings.sum() ** 2 / (matrix + sign * step).sum() for fit, sign in zip(fits, (1, -1), strict=False)
    )
    gradient = omega_gradient(matrix, fits[2].loadings[0, :, 0], fits[2].uniquenesses[0])
    assert (gradient * step).sum() == pytest.approx((above - below) / 2, rel=1e-4)


def test_a_matrix_gives_what_its_rows_give():
    rows = pd.DataFrame(shaped_rows(np.random.default_rng(0), "normal", 3000, 4, 2)).add_prefix("q")
    keys = {"a": "q0:q3", "b": "q4:q7"}
    of_rows, of_matrix = fa_cli.scale(rows, keys=keys), fa_cli.scale(rows.cov(), keys=keys, n_obs=3000)
    np.testing.assert_allclose(of_matrix.reliability, of_rows.reliability[list(of_matrix.reliability)], atol=2e-3)
    np.testing.assert_allclose(of_matrix.scale_correlations, of_rows.scale_correlations)
    assert "scores" not in of_matrix.tables and "0.8" in of_matrix.summary()
    with pytest.raises(fa_cli.DataError, match="matrix"):
        fa_cli.score(of_matrix, rows)


@pytest.mark.parametrize(
    "options",
    [
        {"keys": "A: [-A1, A2:A5]"},
        {"keys": "A: -a1, a2:a5"},
        {"keys": {"A": ["A*", "-A1"]}},
        {"keys": {"B": ["A3"], "A": ["A1:A5"]}, "reverse": "A1"},
        {"keys": {"A": ["-A1", "A2:A5", "O4"]}, "exclude": "O4"},
    ],
)
def test_every_way_to_state_a_key_gives_the_same_scores(found, options):
    np.testing.assert_allclose(fa_cli.scale(BFI, **options).scores["A"], found.scores["Agreeable"])


def test_a_fit_gives_its_factors_as_keys_whatever_it_reversed():
    model = "A =~ A2 + A1 + A3 + A4 + A5"
    for fit in (fa_cli.cfa(BFI, model=model, reverse="A1"), fa_cli.efa(BFI, columns="A*", factors=1, names="A")):
        result = fa_cli.scale(BFI, keys=fit)
        assert result.reliability.loc["A", "alpha"] == pytest.approx(R["Agreeable"]["alpha"])
        assert fa_cli.scale(BFI, keys=result).fit == result.fit
    assert "mostly_reversed" in codes(fa_cli.scale(BFI, keys=fa_cli.cfa(BFI, model="A =~ A1 + A2 + A3")))


def test_items_keyed_the_wrong_way_are_named_and_not_turned():
    result = fa_cli.scale(BFI, keys={"Open": "O1:O5", "E": ["E1", "E3"]})
    first, second = (each.message for each in result.warnings if each.code == "keyed_wrong_way")
    assert "against O2, O5," in first and "against E3," in second
    assert result.reliability.loc["Open", "omega"] < 0.1 and (result.item_statistics["key"] == 1).all()


def test_an_item_is_reversed_about_the_ends_of_its_scale():
    rows = BFI.loc[BFI["A1"] < 5, "A1":"A5"].dropna().head(40)
    np.testing.assert_allclose(fa_cli.scale(rows, keys=AGREEABLE).scores["A"], KEYED.loc[rows.index].mean(axis=1))
    wider = fa_cli.scale(rows, keys=AGREEABLE, range=(1, 7))
    np.testing.assert_allclose(wider.scores["A"], KEYED.loc[rows.index].mean(axis=1) + 0.2)
    shorter = fa_cli.scale(BFI.assign(A1=BFI["A1"].clip(upper=4)), keys=AGREEABLE)
    assert shorter.fit.scales[0].highest == (4, 6, 6, 6, 6) and "unlike_ranges" in codes(shorter)
    assert fa_cli.scale(rows.clip(upper=5), keys=fa_cli.scale(BFI, keys=AGREEABLE)).fit.scales[0].highest == (6,) * 5


def test_a_binary_item_or_a_slip_of_the_keyboard_moves_no_other_items_ends():
    rows = BFI.head(80)
    (key,) = fa_cli.scale(rows.assign(A4=(rows["A4"] > 4) * 1), keys=AGREEABLE).fit.scales
    assert (key.lowest, key.highest) == ((1, 1, 1, 0, 1), (6, 6, 6, 1, 6))
    for spoilt, words in (
        (rows.assign(A3=rows["A3"].mask(rows.index == 5, 7)), "only A3 has the answer 7"),
        (rows.assign(A1=rows["A1"].clip(upper=3)), "A1 stops at 3"),
    ):
        with pytest.raises(fa_cli.DataError, match=words):
            fa_cli.scale(spoilt, keys=AGREEABLE)


def test_a_scale_has_the_same_figures_in_any_company_and_listwise_has_one_sample(found):
    rows = BFI.assign(**{name: (BFI[name] > 3) * 1 for name in ("N1", "N2", "N3")})
    mixed = fa_cli.scale(rows, keys={**AGREEABLE, "N": "N1:N3"})
    assert mixed.reliability.loc["A", "omega"] == pytest.approx(found.reliability.loc["Agreeable", "omega"])
    assert list(mixed.reliability["ordinal_omega"].isna()) == [True, False] and "answers, for N," in mixed.summary()
    assert set(fa_cli.scale(BFI, keys=KEYS, missing="listwise").reliability["scored"]) == {2436}
    assert "many_gaps" in codes(fa_cli.scale(KEYED.mask(np.random.default_rng(0).random(KEYED.shape) < 0.3)))


def test_short_scales_shared_items_and_items_never_asked_together():
    rows = BFI.copy()
    rows.loc[:1400, "C1":"C5"] = rows.loc[1401:, "N1":"N5"] = np.nan
    result = fa_cli.scale(rows, keys={"one": "C1", "two": "C1, C2", "N": "N*"})
    r = rows["C1"].corr(rows["C2"])
    assert result.reliability.loc["two", "standardized_alpha"] == pytest.approx(2 * r / (1 + r))
    assert result.reliability[["alpha", "omega"]].isna().to_numpy().tolist() == [[1, 1], [0, 1], [0, 0]]
    assert result.scale_correlations["corrected"].isna().all() and "two" in result.summary()
    assert "not_one_factor" in codes(fa_cli.scale(items("holzinger")))


def test_a_saved_key_scores_new_rows_by_its_own_ends_and_norms(fa, found, tmp_path):
    found.save(tmp_path / "key")
    new = BFI.head(30)[BFI.columns[::-1]]
    new.to_csv(tmp_path / "new.csv", index=False)
    assert fa("score", tmp_path / "key", tmp_path / "new.csv", "-o", tmp_path / "out").code == 0
    scored = fa_cli.load(tmp_path / "out")
    np.testing.assert_allclose(scored.scores, found.scores.head(30), rtol=1e-6)
    np.testing.assert_allclose(scored.percentiles, found.percentiles.head(30), rtol=1e-6)
    assert fa("report", tmp_path / "out", "-o", tmp_path / "page.md").code == 0
    assert "outside_range" in codes(fa_cli.score(found, new - 1))
    fa("rotate", tmp_path / "key").refused(1, "fits no factors")


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        (["--keys", "A: [A1, A9]"], 2, "--keys: there is no column 'A9'"),
        (["--keys", "A: {A1: 1}"], 2, "a list of items"),
        (["--keys", "id: [A1, A2]"], 2, "names that differ"),
        (["--keys", "A: [A1"], 2, "not valid YAML"),
        (["--keys", "absent.yaml"], 2, "Cannot read"),
        (["--keys", KEYS, "--range", "1,5"], 1, "outside --range"),
        (["--keys", KEYS, "--range", "6"], 2, "lowest and the highest"),
        (["--keys", KEYS, "--min-answered", "2.5"], 2, "whole number"),
    ],
)
def test_a_bad_key_is_refused(fa, flags, code, words):
    fa("scale", SAMPLES / "bfi.csv", *flags).refused(code, words)


def test_percentiles_of_many_distinct_scores_are_close_and_keep_their_ends():
    values, seen = np.random.default_rng(0).lognormal(0, 2, 200_000), Distribution()
    for piece in np.split(values, 20):
        seen.add(piece, None)
    seen.shorten(1000)
    assert len(seen.values) <= 1000 and tuple(seen.values[[0, -1]]) == (values.min(), values.max())
    assert np.abs(np.interp(values, seen.values, seen.percentiles) - stats.rankdata(values) / 2000).max() < 0.1
