"""Posterior means, the standard errors of every kind of score, and the reliability of sums of ordinal answers."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fa_cli
from fa_cli.analyses.solution.scores import score_tables
from fa_cli.core.solution.posterior import posterior_moments
from fa_cli.schema.data import Chunk, Origin, Rows
from fa_cli.schema.errors import DataError
from tests.score_data import matched, planted_answers

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

FACTORS = ["F1", "F2"]


def answers(shape, n=600, missing=0.0):
    rows, truth = planted_answers(np.random.default_rng(0), shape, n, missing)
    return pd.DataFrame(rows).add_prefix("v"), truth


def by_quadrature(model, frame, rows):
    """Means and deviations on a grid, with thresholds taken afresh from `frame`."""
    axis = np.linspace(-5, 5, 81)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    prior, found = stats.multivariate_normal(cov=model.factor_correlations).pdf(grid), []
    for _, row in rows.iterrows():
        density = prior.copy()
        for name, loadings, unique, scale in zip(frame, model.loadings, model.uniquenesses, model.scales, strict=True):
            column, value = frame[name].dropna() * np.sign(scale), row[name] * np.sign(scale)
            if np.isnan(value):
                continue
            if column.nunique() > 12:
                density *= stats.norm.pdf((value - column.mean()) / column.std(), grid @ loadings, unique**0.5)
            else:
                edges = stats.norm.ppf([[(column < value).mean()], [(column <= value).mean()]])
                density *= np.diff(stats.norm.cdf(edges, grid @ loadings, unique**0.5), axis=0)[0]
        mean = np.average(grid, axis=0, weights=density)
        found.append((mean, np.average((grid - mean) ** 2, axis=0, weights=density) ** 0.5))
    return np.moveaxis(found, 1, 0)


@pytest.mark.parametrize(
    ("command", "shape"),
    [("efa", "mixed"), ("efa", "opposed"), ("mdfa", "binary"), ("sparse", "symptom"), ("penalized", "ceiling")],
)
def test_scores_and_errors_are_the_moments_of_the_posterior(command, shape):
    frame, _ = answers(shape, missing=0.1)
    frame.update((frame.max() - frame)[["v0", "v3", "v7"]])
    result = getattr(fa_cli, command)(frame, factors=2, reverse="v0,v3", oblique=command != "mdfa", jobs=1)
    means, deviations = by_quadrature(result.model, frame, frame[:12])
    assert_allclose(result.scores[:12], means, atol=0.015)
    assert_allclose(result.score_errors[FACTORS][:12], deviations, rtol=0.06)
    assert list(result.score_errors.answered) == list(frame.count(axis=1))
    assert "weights" not in result.tables


def test_one_steep_item_gives_the_exact_truncated_normal():
    lower, upper = np.array([[-np.inf, -0.3, 0.5, 3.5, -np.inf]]), np.array([[-2, 0.5, 0.51, np.inf, np.inf]])
    means, covariances = posterior_moments(lower, upper, np.array([[0.995**0.5]]), np.zeros(1), np.eye(1))
    mean, variance = stats.truncnorm.stats(lower[0], upper[0])
    assert_allclose(means[:, 0], 0.995**0.5 * mean, atol=1e-3)
    assert_allclose(covariances[:, 0, 0], 0.995 * variance + 0.005, atol=1e-3)


def test_heywood_items_that_contradict_each_other_meet_half_way():
    lower, upper = np.array([[-np.inf, 1.0], [3.0, 1.0]]), np.array([[-2.0, np.inf], [np.inf, np.inf]])
    means, covariances = posterior_moments(lower, upper, np.full((2, 1), 0.9975), np.zeros(2), np.eye(1))
    grid = np.linspace(-6, 6, 4001)
    both = stats.norm.pdf(grid) * stats.norm.sf(1, 0.9975 * grid, 0.005**0.5) ** 2
    assert_allclose(means[:, 0], [0.5, np.average(grid, weights=both)], atol=0.03)
    assert 0.04 < covariances[0, 0, 0] ** 0.5 < 0.06


@pytest.mark.parametrize("shape", ["symptom", "opposed", "mixed"])
def test_posterior_means_are_nearer_the_factors_than_pearsons_scores(shape):
    frame, truth = answers(shape, 3000)
    fits = [fa_cli.efa(frame, factors=2, correlation=kind) for kind in ("auto", "pearson")]
    ordinal, pearson = (((fit.scores - matched(fit, truth)) ** 2).mean() for fit in fits)
    assert (ordinal < pearson).all()
    assert_allclose(fits[0].determinacy.prediction_error, ordinal**0.5, atol=0.03)


@pytest.mark.parametrize(
    ("command", "shape", "scores"),
    [
        *(("efa", "normal", kind) for kind in ("regression", "bartlett", "ten-berge")),
        ("mdfa", "normal", "determinate"),
        ("efa", "symptom", "regression"),
    ],
)
def test_errors_are_right_for_rows_with_few_answers_and_with_many(command, shape, scores):
    frame, truth = answers(shape, 4000, missing=0.3)
    result = getattr(fa_cli, command)(frame, factors=2, scores=scores, rotation="oblimin", missing="pairwise")
    errors = result.score_errors
    assert (errors.F1.isna() == result.scores.F1.isna()).all()
    squares = ((result.scores - matched(result, truth)) / errors[FACTORS]) ** 2
    assert_allclose(squares.groupby(errors.answered > 7).mean() ** 0.5, 1, atol=0.07)


def test_exact_scores_have_the_error_of_their_draw_too_and_components_have_none():
    frame, truth = answers("normal", 3000)
    result = fa_cli.mdfa(frame, factors=2, rotation="oblimin", scores="exact")
    assert_allclose((result.scores - matched(result, truth)).std(), result.score_errors[FACTORS].iloc[0], rtol=0.06)
    assert "score_errors" not in fa_cli.efa(frame, factors=2, method="pca").tables


@pytest.mark.parametrize("scores", ["bartlett", "ten-berge"])
def test_other_kinds_of_score_stay_weighted_sums(scores):
    frame, _ = answers("symptom")
    result = fa_cli.efa(frame, factors=2, scores=scores)
    assert result.settings["correlation"] == "polychoric"
    assert_allclose(result.scores, stats.zscore(frame, ddof=1) @ result.weights.to_numpy(), atol=1e-9)


@pytest.mark.parametrize("command", ["efa", "spi"])
def test_a_saved_fit_scores_a_row_alone_as_it_did_in_company(tmp_path, command):
    frame, _ = answers("ceiling", 300, missing=0.02)
    frame["v4"] += np.random.default_rng(1).random(300)
    frame.iloc[5] = np.nan
    result = getattr(fa_cli, command)(frame, factors=2, rotation="oblimin", reverse="v1,v4", columns="*", out=tmp_path)
    again = fa_cli.score(tmp_path / "result.json", frame.iloc[:40, ::-1])
    assert_allclose(again.scores, result.scores[:40], atol=1e-9)
    assert_allclose(again.score_errors, result.score_errors[:40], rtol=1e-9 if command == "efa" else 0.25)
    assert not again.warnings and again.scores.iloc[5].isna().all() and again.score_errors.answered.iloc[5] == 0


def test_a_category_that_the_fit_never_saw_lies_between_its_neighbours():
    frame, _ = answers("symptom")
    frame["v0"] = frame.v0.map({0: 1, 1: 2, 2: 4, 3: 5})
    result, new = fa_cli.efa(frame, factors=2), frame.iloc[[0] * 7].assign(v0=range(7)).reset_index(drop=True)
    scored = fa_cli.score(result, new)
    scores = scored.scores.iloc[:, result.model.loadings[0].argmax()].to_numpy()
    assert_allclose(scores[[0, 6]], scores[[1, 5]])
    assert (np.diff(scores[1:6]) > 0).all()
    assert "v0 (3)" in next(each.message for each in scored.warnings if each.code == "unseen_categories")


def test_a_rare_answer_is_no_far_value():
    frame, _ = answers("symptom", 2000)
    frame["v0"] = (frame.sum(axis=1).rank(method="first") > 1990).astype(int)
    assert not fa_cli.score(fa_cli.efa(frame, factors=2, columns="*"), frame).warnings


def test_rotation_takes_the_scores_along_and_says_where_to_get_their_errors():
    frame, _ = answers("symptom", missing=0.05)
    direct, rotated = (
        fa_cli.efa(frame, factors=2),
        fa_cli.rotate(fa_cli.efa(frame, factors=2, rotation="varimax"), rotation="oblimin"),
    )
    assert_allclose(rotated.scores, direct.scores, atol=1e-5)
    assert_allclose(rotated.determinacy, direct.determinacy, atol=1e-5)
    assert "score_errors" not in rotated.tables and "fa score gives" in rotated.notices[-1].message
    assert_allclose(fa_cli.score(rotated, frame).score_errors, direct.score_errors, atol=1e-5)


def test_an_ordinal_spi_folder_whose_model_has_no_categories_scores_from_its_table(tmp_path):
    frame, _ = answers("ceiling", 300)
    frame["v2"] = frame.v2 // 4
    result = fa_cli.spi(frame, factors=2, rotation="oblimin", reverse="v1:v2", columns="*", out=tmp_path)
    record = json.loads((tmp_path / "result.json").read_text())
    record["model"] |= {"scoring": None, "means": None, "scales": None}
    del record["fit"]["predictor"]
    (tmp_path / "result.json").write_text(json.dumps(record))
    scored = fa_cli.score(tmp_path, frame)
    assert_allclose(scored.scores, result.scores, atol=1e-9)
    assert not scored.warnings
    with pytest.raises(DataError, match="whole folder"):
        fa_cli.score(tmp_path / "result.json", frame)


@pytest.mark.parametrize("shape", ["binary", "opposed", "mixed"])
def test_reliability_is_that_of_the_summed_answers(shape):
    frame, _ = answers(shape, 3000)
    frame = frame.iloc[:, :6] / ([1, 10] * 3 if shape == "mixed" else 1)
    turned = frame.assign(v0=-frame.v0, v3=-frame.v3)
    result = fa_cli.efa(turned, factors=1, reverse="v0")
    (row,) = result.reliability.itertuples()
    assert row.alpha == pytest.approx(1.2 * (1 - frame.var().sum() / frame.sum(axis=1).var()))
    assert row.standardized_alpha == pytest.approx(1.2 * (1 - 6 / frame.corr().sum().sum()))
    # Omega is the correlation between the sums of two sittings that share only the factor.
    rng, loadings = np.random.default_rng(1), np.abs(result.model.loadings[:, 0])
    latent = (
        rng.standard_normal((100_000, 1)) * loadings + rng.standard_normal((2, 100_000, 6)) * (1 - loadings**2) ** 0.5
    )
    ranks = (stats.norm.cdf(latent) * len(frame)).astype(int)
    sums = np.sort(frame, axis=0)[ranks, np.arange(6)].sum(axis=2)
    assert row.omega == pytest.approx(np.corrcoef(sums)[0, 1], abs=0.006)
    assert row.ordinal_omega > row.omega + 0.02 and row.ordinal_alpha > row.alpha + 0.02


@pytest.mark.parametrize("shape", ["normal", "symptom"])
def test_a_chunk_in_which_no_row_can_be_scored(shape):
    frame, _ = answers(shape)
    blank = Chunk(np.full((2, 12), np.nan), lambda: np.arange(2))
    rows = Rows(tuple(frame), lambda: iter([blank]), Origin((), str))
    for table in score_tables(rows, fa_cli.efa(frame, factors=2).model, incomplete=True).values():
        assert np.isnan(table.whole()["F1"]).sum() == 2
