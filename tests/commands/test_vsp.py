"""`fa vsp`, against a plain dense SVD and planted factors."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import io, sparse, special

import fa_cli
from fa_cli import DataError, UsageError
from fa_cli.core.rotation import Rotation, rotate
from tests.vsp_data import binary, heavy_scores, noisy, score_error, sparse_scores

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")


def blocks(rows=(10, 20, 30), columns=(12, 8, 4), rate=6.0):
    inside = np.repeat(range(3), rows)[:, None] == np.repeat(range(3), columns)
    return np.random.default_rng(0).poisson(rate * (0.05 + inside)).astype(float)


def rebuilt(result):
    return result.scores.to_numpy() @ result.mixing.to_numpy() @ result.loadings.to_numpy().T


def truncated(matrix, rank):
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank] * values[:rank] @ right[:rank]


def plainly_prepared(matrix, scale=False, center=False, standardize=False):
    if scale:
        rows, columns = np.abs(matrix).sum(axis=1), np.abs(matrix).sum(axis=0)
        matrix = matrix / np.sqrt(np.outer(rows + rows.mean(), columns + columns.mean()))
    if standardize:
        matrix = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0, ddof=1)
    if center:
        matrix = matrix - matrix.mean(axis=0) - matrix.mean(axis=1, keepdims=True) + matrix.mean()
    return matrix


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.mark.parametrize("rotation", ["varimax", "l1"])
def test_zby_is_the_truncated_svd_with_b_on_its_diagonal(rotation):
    result = fa_cli.vsp(blocks(), factors=3, rotation=rotation)
    assert_allclose(rebuilt(result), truncated(blocks(), 3), atol=1e-8)
    assert np.abs(result.mixing.to_numpy()).argmax(axis=1).tolist() == [0, 1, 2]
    assert_allclose(result.scores.T @ result.scores, 60 * np.eye(3), atol=1e-9)
    assert_allclose(result.loadings.T @ result.loadings, 24 * np.eye(3), atol=1e-9)
    row_blocks, column_blocks = result.scores.to_numpy().argmax(axis=1), result.loadings.to_numpy().argmax(axis=1)
    assert row_blocks.tolist() == np.repeat(column_blocks[[0, 12, 20]], (10, 20, 30)).tolist()
    top = result.top_rows.loc["F2"]
    assert top["id"].tolist() == [str(row + 1) for row in result.scores["F2"].abs().nlargest(10).index]
    assert result.top_columns.loc["F1", "variable"].iloc[0] == result.loadings["F1"].idxmax()


@pytest.mark.parametrize(
    "options",
    [{}, {"scale": True}, {"center": True}, {"scale": True, "center": True}, {"standardize": True, "center": True}],
)
@pytest.mark.parametrize("shape", ["small", "tall", "wide"])
def test_sparse_and_dense_agree_with_plain_scaling_and_centring(options, shape):
    matrix = blocks() if shape == "small" else blocks((60, 70, 90), (70, 50, 40), 0.6)
    matrix = matrix.T if shape == "wide" else matrix
    prepared = plainly_prepared(matrix, **options)
    expected = truncated(prepared, 2)
    for given in (matrix, sparse.csr_array(matrix)):
        result = fa_cli.vsp(given, factors=2, starts=2, **{"scale": False, **options})
        assert_allclose(rebuilt(result), expected, atol=1e-8)
        assert result.fit["explained"] == pytest.approx((expected**2).sum() / (prepared**2).sum())


def test_only_sparse_counts_are_scaled_unasked():
    forms = (blocks(), sparse.csr_array(blocks()), sparse.csr_array(blocks() - 1))
    assert [fa_cli.vsp(form, factors=2).settings["scale"] for form in forms] == [False, True, False]


def test_every_form_of_file_gives_the_same_factors(fa, tmp_path):
    matrix = sparse.coo_array(blocks())
    io.mmwrite(tmp_path / "counts.mtx", matrix)
    sparse.save_npz(tmp_path / "counts.npz", matrix)
    listed = {"row": [f"doc{i}" for i in matrix.row], "column": [f"V{j + 1}" for j in matrix.col], "value": matrix.data}
    pd.DataFrame(listed).to_csv(tmp_path / "counts.csv", index=False)
    expected = fa_cli.vsp(matrix, factors=3).loadings
    for suffix in ("mtx", "npz", "csv"):
        found = fa("vsp", tmp_path / f"counts.{suffix}", "-m", 3, "--print", "loadings").table
        assert_allclose(found.loc[expected.index], expected, atol=1e-7)


def test_a_large_sparse_matrix_stays_sparse_and_its_sampled_search_finds_the_optimum():
    rng, size = np.random.default_rng(0), 12_000
    rows = rng.integers(size, size=150_000)
    columns = rng.integers(size // 4, size=len(rows)) * 4 + np.where(rng.random(len(rows)) < 0.9, rows % 4, 0)
    matrix = sparse.coo_array((np.ones(len(rows)), (rows, columns))).tocsr()
    tracemalloc.start()
    result = fa_cli.vsp(matrix, factors=3, center=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size * size / 4
    searched = rotate(result.scores.to_numpy(), Rotation("varimax"), rng=rng, starts=5)
    assert score_error(result.scores, searched.loadings) < 1e-10


def test_no_copy_of_a_repeated_singular_value_is_missed():
    block = sparse.random_array((60, 50), density=0.3, rng=np.random.default_rng(0))
    matrix = sparse.block_diag([block] * 6, format="csr")
    result = fa_cli.vsp(matrix, factors=6, scale=False)
    assert_allclose(result.singular_values, np.linalg.norm(block.toarray(), 2))
    assert "tied_singular_values" in codes(fa_cli.vsp(matrix, factors=4, scale=False))


def test_a_large_mean_does_not_hide_the_other_factors():
    result = fa_cli.vsp(blocks() + 1e7, factors=3)
    assert_allclose(result.singular_values.iloc[:, 0], np.linalg.svd(blocks() + 1e7)[1][:3], rtol=1e-7)


def test_incomplete_rows_are_empty_and_the_rest_stay_in_place():
    matrix = blocks()
    matrix[[1, 4], [0, 3]] = np.nan
    result, rest = fa_cli.vsp(matrix, factors=2), fa_cli.vsp(np.delete(matrix, [1, 4], axis=0), factors=2)
    assert np.flatnonzero(result.scores["F1"].isna()).tolist() == [1, 4] and "rows_left_out" in codes(result)
    assert_allclose(result.scores.dropna(), rest.scores)


@pytest.mark.parametrize("factors", [1, 3])
def test_zero_rows_and_columns_get_zeros(factors):
    matrix = np.pad(blocks(), (0, 2))
    result = fa_cli.vsp(sparse.csr_array(matrix), factors=factors, kaiser=True)
    assert_allclose(rebuilt(result), truncated(plainly_prepared(matrix, scale=True), factors), atol=1e-10)
    assert_allclose([result.scores.iloc[-1], result.loadings.iloc[-1]], 0, atol=1e-10)
    assert "all_zero" in codes(result) and f"{factors} factor" in fa_cli.summary(result)


@pytest.mark.parametrize("size", [8, 200])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_rank_below_m_is_named(size, form):
    matrix = np.kron(np.diag([1.0, 2.0]), np.ones((size + 3, size)))
    with pytest.raises(DataError, match="rank 2, so"):
        fa_cli.vsp(form(matrix), factors=3)
    with pytest.raises(DataError, match="Nothing is left"):
        fa_cli.vsp(
            form(np.add.outer(np.arange(size + 3) / 7, np.arange(size) / 3)), factors=1, center=True, scale=False
        )


@pytest.mark.parametrize(("draw", "winner"), [(sparse_scores, "l1"), (heavy_scores, "varimax")])
def test_l1_wins_on_sparse_scores_and_varimax_on_heavy_tails(draw, winner):
    rng, errors = np.random.default_rng(0), {"varimax": [], "l1": []}
    for _ in range(6):
        matrix = noisy(rng, truth := draw(rng, 200, 5), 200)
        for rotation, found in errors.items():
            found.append(
                score_error(fa_cli.vsp(matrix, factors=5, rotation=rotation, starts=2, tol=1e-3).scores, truth)
            )
    assert min(errors, key=lambda rotation: np.mean(errors[rotation])) == winner


def test_regularization_beats_the_plain_estimate_and_tends_to_it():
    rng = np.random.default_rng(0)
    matrix = noisy(rng, sparse_scores(rng, 100, 3), 60)
    plain, distances = fa_cli.vsp(matrix, factors=3).scores.to_numpy() / 10, []

    def objective(basis, weight):
        fit = ((basis.T @ matrix) ** 2).sum() / ((plain.T @ matrix) ** 2).sum()
        return fit + weight * (basis**2).var(axis=0).sum() / (plain**2).var(axis=0).sum()

    for weight in (1e-2, 1e-3, 1e-4):
        result = fa_cli.vsp(matrix, factors=3, regularization=weight)
        basis = result.scores.to_numpy() / 10
        best = objective(basis, weight)
        assert result.converged and -result.fit["objective"] == pytest.approx(best, abs=1e-12) and best > 1 + weight
        assert_allclose(rebuilt(result), basis @ basis.T @ matrix, atol=1e-9)
        nearby = (
            np.linalg.qr(basis + sign * 1e-5 * step)[0] for step in rng.normal(size=(5, 100, 3)) for sign in (1, -1)
        )
        assert all(objective(other, weight) < best for other in nearby)
        distances.append(score_error(basis, plain) ** 0.5)
    assert distances[2] < distances[1] / 8 < distances[0] / 64
    assert "localized_factor" in codes(fa_cli.vsp(matrix, factors=3, regularization=100))


@pytest.mark.parametrize(("link", "inverse"), [("logit", special.logit), ("probit", special.ndtri)])
@pytest.mark.parametrize("shape", [(300, 80), (90, 700)])
def test_the_unrefined_link_is_the_papers_estimate(link, inverse, shape):
    answers = binary(np.random.default_rng(0), *shape, spread=2, link=link)[0]
    kept = max(4, (np.linalg.svd(answers, compute_uv=False) > 1.01 * np.sqrt(shape).sum() / 2).sum())
    predictor = inverse(np.clip(truncated(answers, kept), 1e-4, 1 - 1e-4))
    result = fa_cli.vsp(sparse.csr_array(answers), factors=3, link=link, refine=False)
    assert_allclose(result.intercepts["intercept"], predictor.mean(axis=0), atol=1e-8)
    assert_allclose(rebuilt(result), truncated(predictor - predictor.mean(axis=0), 3), atol=1e-5)


@pytest.mark.parametrize(("spread", "intercept", "share"), [(1, 0, 0.75), (2, 0, 0.75), (1, -3, 1)])
def test_the_link_beats_centring(spread, intercept, share):
    answers, truth = binary(np.random.default_rng(0), 1000, 300, spread, intercept)
    linked, centred = fa_cli.vsp(answers, factors=3, link="logit"), fa_cli.vsp(answers, factors=3, center=True)
    assert linked.converged and score_error(linked.scores, truth) < share * score_error(centred.scores, truth)
    assert linked.intercepts["intercept"].mean() == pytest.approx(intercept, abs=0.15)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_a_pattern_of_missing_cells_is_not_a_factor(link):
    answers, truth = binary(np.random.default_rng(0), 450, 180, link=link)
    answers[np.arange(450)[:, None] % 3 == np.arange(180) % 3] = np.nan
    answers[0] = np.nan
    result = fa_cli.vsp(answers, factors=3, link=link)
    assert result.scores.iloc[0].isna().all() and score_error(result.scores.iloc[1:], truth[1:]) < 0.13


@pytest.mark.parametrize(
    ("matrix", "options", "error", "words"),
    [
        (blocks(), {"factors": None}, UsageError, "needs factors="),
        (blocks(), {"factors": 25}, DataError, "factors=24 or fewer"),
        (blocks(), {"link": "logit"}, DataError, "needs 0/1 data"),
        (blocks(), {"link": "logit", "center": True}, UsageError, "does not go with center=True"),
        (blocks(), {"regularization": 1, "rotation": "l1"}, UsageError, 'go with rotation="l1"'),
        (blocks(), {"refine": False}, UsageError, "only with link="),
        (np.pad(blocks(), ((0, 0), (0, 1))), {"standardize": True}, DataError, "Constant.*V25"),
        (sparse.csr_array((9, 5)), {}, DataError, "Every entry"),
        (np.ones((30, 9)), {"link": "logit"}, DataError, "Nothing is left"),
    ],
)
def test_refusals(matrix, options, error, words):
    with pytest.raises(error, match=words):
        fa_cli.vsp(matrix, **{"factors": 2, **options})


def test_a_list_may_span_several_files(fa, tmp_path):
    counts = pd.DataFrame(np.random.default_rng(0).poisson(2, (12, 6)))
    entries = counts.stack().rename_axis(["row", "column"]).rename("value")
    for name, part in (("all", entries), ("first", entries.iloc[:30]), ("rest", entries.iloc[30:])):
        part.to_csv(tmp_path / name)
    whole, joined = (
        fa("vsp", *(tmp_path / name for name in names), "-m", 2, "--print", "scores").table
        for names in (["all"], ["first", "rest"])
    )
    pd.testing.assert_frame_equal(joined, whole)
