import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.data import SAMPLES, items, planted

HOLZINGER = items("holzinger")


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("mdfa", {}),
        ("mdfa", {"standardize": False, "reverse": "x2"}),
        ("efa", {"scores": "bartlett"}),
        ("efa", {"scores": "ten-berge", "method": "minres", "correlation": "spearman"}),
        ("efa", {"method": "pca"}),
        ("sparse", {"cardinality": 12, "oblique": True}),
        ("penalized", {"rho": 0.05, "gamma": 2}),
        ("spi", {"method": "bonferroni", "response": "normal"}),
    ],
)
def test_one_training_row_alone_gets_its_own_score(tmp_path, command, options):
    fitted = getattr(fa_cli, command)(HOLZINGER, factors=3, out=tmp_path, **options)
    row = HOLZINGER.iloc[[17], ::-1].assign(unrelated="text")
    np.testing.assert_allclose(fa_cli.score(tmp_path / "result.json", row).scores, fitted.scores.iloc[[17]], atol=1e-9)


def test_a_rotated_result_scores_in_its_own_orientation():
    rotated = fa_cli.rotate(fa_cli.mdfa(HOLZINGER, factors=3), rotation="oblimin")
    np.testing.assert_allclose(fa_cli.score(rotated, HOLZINGER).scores, rotated.scores, atol=1e-9)


def test_missing_codes_and_their_treatment_come_from_the_fit(fa, tmp_path):
    coded = items("bfi").head(400).fillna(-99)
    fitted = fa_cli.efa(coded, factors=5, na=-99, missing="pairwise", out=tmp_path)
    at = int(np.flatnonzero((coded == -99).any(axis=1))[0])
    row = coded.iloc[[at]].to_csv(index=False).encode()
    np.testing.assert_allclose(
        fa("score", tmp_path, "-", "--print", "scores", stdin=row).table, fitted.scores.iloc[[at]], atol=1e-5
    )
    fa("score", tmp_path, "-", "--missing", "listwise", stdin=row).refused(1, "No row can be scored")


def test_an_undeclared_missing_code_is_not_scored_even_in_one_row():
    fitted = fa_cli.mdfa(HOLZINGER, factors=3)
    with pytest.raises(fa_cli.DataError, match="na=-99"):
        fa_cli.score(fitted, HOLZINGER.head(1).assign(x3=-99))


def test_other_units_get_a_warning():
    with pytest.warns(fa_cli.FaWarning, match="x1"):
        fa_cli.score(fa_cli.mdfa(HOLZINGER, factors=3), HOLZINGER.assign(x1=HOLZINGER["x1"] * 60))


def test_what_cannot_be_scored_is_refused():
    with pytest.raises(fa_cli.UsageError, match="missing cells"):
        fa_cli.score(fa_cli.vsp(HOLZINGER, factors=3), HOLZINGER, missing="pairwise")
    with pytest.raises(fa_cli.DataError, match="x9"):
        fa_cli.score(fa_cli.mdfa(HOLZINGER, factors=3), HOLZINGER.drop(columns="x9"))
    with pytest.raises(fa_cli.DataError, match="matrix"):
        fa_cli.score(fa_cli.mdfa(SAMPLES / "harman74.csv", factors=4), pd.DataFrame())


def test_new_rows_need_not_have_the_id_column_of_the_fit():
    fitted = fa_cli.efa(HOLZINGER.assign(pupil=[f"p{at}" for at in range(301)]), factors=3, id="pupil")
    with pytest.raises(fa_cli.DataError, match="id=''"):
        fa_cli.score(fitted, HOLZINGER)
    np.testing.assert_allclose(fa_cli.score(fitted, HOLZINGER, id="").scores, fitted.scores)


def test_a_fit_that_did_not_converge_is_not_used_in_silence():
    with pytest.warns(fa_cli.FaWarning):
        unfinished = fa_cli.efa(HOLZINGER, factors=3, max_iter=1)
    for use in (
        lambda: fa_cli.score(unfinished, HOLZINGER),
        lambda: fa_cli.compare(fa_cli.efa(HOLZINGER, factors=3), unfinished),
        lambda: fa_cli.check(fa_cli.efa(HOLZINGER, factors=3), baseline=unfinished, false_alarm_rate=0.2),
    ):
        with pytest.warns(fa_cli.FaWarning, match="did not converge"):
            use()


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
@pytest.mark.parametrize(
    ("recode", "codes"),
    [
        (lambda rows: rows, set()),
        (lambda rows: rows.head(3), set()),
        (lambda rows: rows - 1, {"outside_range", "far_means"}),
        (lambda rows: (rows - 1) * 2, {"outside_range", "far_means"}),
        (lambda rows: 7 - rows, {"far_means"}),
        (lambda rows: rows.head(1).assign(A2=0), {"outside_range"}),
    ],
)
def test_recoded_ratings_get_a_warning(recode, codes):
    fitted = fa_cli.efa(items("bfi").head(1400), factors=5)
    assert {notice.code for notice in fa_cli.score(fitted, recode(items("bfi").tail(1400))).warnings} == codes


def test_the_new_records_of_more_measurements_get_no_warning():
    rows = planted(np.random.default_rng(0), 20_200, 12, 2)[0]
    assert not fa_cli.score(fa_cli.efa(rows[:200], factors=2), rows[200:]).warnings
