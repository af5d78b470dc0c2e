"""`fa score` from a `vsp` fit."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse

import fa_cli
from fa_cli import DataError, UsageError
from tests.data import ROOT
from tests.vsp_data import binary, noisy, score_error, sparse_scores, topic_counts

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")

COUNTS = topic_counts(np.random.default_rng(0), 80, 200, 3)[0]
COUNTS = COUNTS[:, COUNTS[:60].any(axis=0)]
WORDS = [f"w{at}" for at in range(COUNTS.shape[1])]


def as_list(counts, first=0):
    entries = sparse.coo_array(counts)
    return pd.DataFrame({"a": entries.row + first, "b": np.array(WORDS)[entries.col], "c": entries.data})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"scale": False},
        {"scale": True, "center": True, "names": "a,-b,c"},
        {"transform": "log", "scale": True, "exclude": "V2"},
        {"transform": "log", "standardize": True, "center": True},
        {"transform": "tfidf", "center": True, "rotation": "l1"},
        {"transform": "tfidf", "scale": False, "regularization": 0.003},
    ],
)
def test_training_rows_get_their_own_scores_whatever_rows_come_with_them(options, form):
    result = fa_cli.vsp(form(COUNTS[:60]), factors=3, starts=2, **options)
    found = fa_cli.score(result, form(COUNTS[50:])).scores
    assert found.columns.equals(result.scores.columns)
    assert_allclose(found[:10], result.scores[50:], atol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_link_scores_rows_with_gaps(link, tmp_path):
    rng = np.random.default_rng(0)
    answers, truth = binary(rng, 400, 90, spread=2, link=link)
    answers[rng.random(answers.shape) < 0.1] = np.nan
    result = fa_cli.vsp(answers[:300], factors=3, link=link, names="a,-b,c", tol=1e-3, out=tmp_path)
    found = fa_cli.score(tmp_path, answers).scores
    assert_allclose(found[:300], result.scores, atol=1e-6)
    assert score_error(found[300:], truth[300:]) < 1.5 * score_error(result.scores, truth[:300])


def test_an_unrefined_link_gives_posterior_modes_and_says_so():
    answers, truth = binary(np.random.default_rng(0), 400, 90)
    result = fa_cli.vsp(answers[:300], factors=3, link="logit", refine=False)
    found = fa_cli.score(result, sparse.csr_array(answers[300:]))
    assert score_error(found.scores, truth[300:]) < 0.25
    assert "posterior_modes" in [notice.code for notice in found.notices]


def test_regularized_scores_of_far_rows_stay_finite():
    rng = np.random.default_rng(0)
    matrix = noisy(rng, sparse_scores(rng, 100, 3), 60)
    result = fa_cli.vsp(matrix, factors=3, regularization=0.01)
    assert_allclose(fa_cli.score(result, matrix).scores, result.scores, atol=1e-6)
    assert score_error(fa_cli.score(result, 1000 * matrix).scores / 1000, result.scores.to_numpy()) < 0.02


def test_new_documents_are_matched_by_word_in_every_form(fa, tmp_path):
    as_list(COUNTS[:60]).to_csv(tmp_path / "old.csv", index=False)
    assert fa("vsp", tmp_path / "old.csv", "-m", 3, "--transform", "tfidf", "-o", tmp_path / "fit").code == 0
    expected = fa_cli.score(fa_cli.vsp(COUNTS[:60], factors=3, transform="tfidf"), COUNTS[60:]).scores

    strange = pd.DataFrame({"a": [60, 99], "b": "unheard", "c": 5.0})
    pd.concat([as_list(COUNTS[60:], 60), strange])[::-1].to_csv(tmp_path / "new.csv", index=False)
    found = fa_cli.score(tmp_path / "fit", tmp_path / "new.csv")
    assert_allclose(found.scores[:20], expected, atol=1e-6)
    assert found.scores.loc["99"].isna().all()
    assert {"columns_unknown", "rows_unscored"} <= {notice.code for notice in found.notices}

    io.mmwrite(tmp_path / "new.mtx", sparse.coo_array(COUNTS[60:, ::-1]))
    (tmp_path / "words.txt").write_text("\n".join(WORDS[::-1]))
    assert "--column-names" in fa("score", tmp_path / "fit", tmp_path / "new.mtx").err
    arguments = ("score", tmp_path / "fit", tmp_path / "new.mtx", "--column-names", tmp_path / "words.txt")
    assert_allclose(fa(*arguments, "--print", "scores").table, expected, atol=1e-5)

    table = pd.DataFrame(COUNTS[60:], columns=WORDS).loc[:, COUNTS[60:].any(axis=0)]
    assert_allclose(fa_cli.score(tmp_path / "fit", table).scores, expected, atol=1e-6)
    assert_allclose(fa_cli.score(tmp_path / "fit", as_list(COUNTS[60:61])).scores, expected[:1], atol=1e-6)


def test_unnamed_columns_are_in_the_order_of_the_fit_only_if_there_are_as_many():
    for names in (None, WORDS):
        result = fa_cli.vsp(sparse.csr_array(COUNTS), factors=3, column_names=names)
        assert_allclose(fa_cli.score(result, sparse.csr_matrix(COUNTS)).scores, result.scores, atol=1e-9)
        for form in (np.asarray, sparse.csr_array):
            with pytest.raises(DataError, match=r"138 columns.* 139"):
                fa_cli.score(result, form(COUNTS[:, 1:]))


def test_many_new_documents_stay_sparse():
    rng = np.random.default_rng(0)
    old, new = (sparse.random_array((rows, 5000), density=0.002, rng=rng) for rows in (100, 20_000))
    result = fa_cli.vsp(old, factors=2, transform="tfidf", center=True, starts=1)
    tracemalloc.start()
    assert fa_cli.score(result, new).scores.shape == (20_000, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 5000 * 8 / 20


def test_a_table_of_measurements_keeps_its_ids_and_needs_every_column():
    table = pd.DataFrame(COUNTS[:, :8], columns=WORDS[:8]).assign(who=[f"p{at}" for at in range(80)], site="x")
    table.loc[3, "w0"] = np.nan
    result = fa_cli.vsp(table, factors=2, standardize=True, id="who")
    found = fa_cli.score(result, table.iloc[:, ::-1].rename(columns={"w1": "W1"}), keep="site").scores
    pd.testing.assert_frame_equal(found, result.scores.assign(site="x"), check_dtype=False)
    with pytest.raises(DataError, match=r"lacks columns.*w3"):
        fa_cli.score(result, table.drop(columns="w3"))


def test_a_folder_of_format_1_still_scores():
    saved = fa_cli.load(ROOT / "tests/formats/1/vsp")
    rows = pd.DataFrame(saved.mixing.to_numpy() @ saved.loadings.T.to_numpy(), columns=saved.loadings.index)
    assert_allclose(fa_cli.score(saved, rows).scores, np.eye(2), atol=1e-9)


def test_refusals():
    with pytest.raises(DataError, match="Name that fit itself"):
        fa_cli.score(fa_cli.score(fa_cli.vsp(COUNTS, factors=2, scale=True), COUNTS), COUNTS)
    with pytest.raises(DataError, match="needs counts, but column V1 has -1"):
        fa_cli.score(fa_cli.vsp(COUNTS, factors=2, transform="log"), np.full_like(COUNTS, -1))
    with pytest.raises(UsageError, match="only for a fit of fa vsp"):
        fa_cli.score(ROOT / "tests/formats/1/efa", COUNTS, column_names=WORDS)
