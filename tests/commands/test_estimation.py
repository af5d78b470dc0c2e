"""--correlation, --missing, --reverse and a number of factors left open, on the commands that work from S."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fa_cli
from fa_cli.analyses.inputs.data import read_data
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of, sample_to_fit
from fa_cli.analyses.sample.resampling import resampler
from fa_cli.core.moments.correlations.smoothing import nearest_correlations
from fa_cli.core.numerics.workers import SERIAL
from fa_cli.files.reading import open_data
from fa_cli.schema.settings.common import FitOptions
from fa_cli.schema.settings.input import ColumnOptions
from tests.data import REFERENCE, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")

R = json.loads((REFERENCE / "diagnose.json").read_text())
BFI, HOLZINGER = items("bfi"), items("holzinger")
ROW, COLUMN = np.indices(HOLZINGER.shape) + 1
GAPPY = HOLZINGER.mask((ROW * (COLUMN + 1) % 11 < 3) & (ROW % 11 != 0))
BINARY = (BFI.dropna().iloc[:60, :10] > 3).astype(int)
MIXED = HOLZINGER.assign(x1=np.digitize(HOLZINGER["x1"], [4, 5, 6]), x4=(HOLZINGER["x4"] > 3).astype(int))
WAYS = [
    ("pearson", "listwise"),
    ("pearson", "pairwise"),
    ("pearson", "em"),
    ("spearman", "listwise"),
    ("spearman", "pairwise"),
    ("polychoric", "listwise"),
    ("polychoric", "pairwise"),
]


def sampled(data, **options):
    settings = FitOptions.of({"columns": "*", "missing": "listwise", **options})
    run = Run("efa", settings, SERIAL)
    return sample_to_fit(read_data(data, settings, run), settings, run, wide=True), {
        notice.code: notice.message for notice in run.notices
    }


def below(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


@pytest.mark.parametrize(
    ("name", "data", "options", "tolerance"),
    [
        ("polychoric", BFI, {"correlation": "polychoric"}, 1e-5),
        ("polychoric_psych", BFI, {"correlation": "polychoric"}, 1e-4),
        ("polychoric_pairwise", BFI, {"correlation": "polychoric", "missing": "pairwise"}, 1e-5),
        ("polyserial", MIXED, {"correlation": "polychoric"}, 1e-5),
        ("spearman_pairwise", GAPPY, {"correlation": "spearman", "missing": "pairwise"}, 1e-7),
    ],
)
def test_correlations_agree_with_r(name, data, options, tolerance):
    sample, _ = sampled(data, **options)
    assert_allclose(below(sample.matrix), R[name], atol=tolerance)
    assert not sample.normal_theory


def test_tetrachorics_agree_with_lavaan_where_an_empty_cell_expects_half_a_row():
    sample, notices = sampled(BINARY, correlation="polychoric")
    assert_allclose(below(sample.estimate.unsmoothed), R["tetrachoric"], atol=1e-5)
    assert "empty_cells" in notices


@pytest.mark.parametrize(("name", "data"), [("em_bfi", BFI), ("em_gappy", GAPPY)])
def test_em_agrees_with_lavaan(name, data):
    sample, _ = sampled(data, missing="em")
    assert_allclose(below(sample.matrix), R[name]["correlations"], atol=1e-4)
    assert_allclose(sample.means, R[name]["means"], atol=1e-4)
    assert_allclose(sample.scales**2 * (1 - 1 / len(data)), R[name]["variances"], rtol=1e-4)


@pytest.mark.parametrize("missing", ["pairwise", "em"])
def test_complete_data_lose_nothing_by_another_treatment_of_missing_cells(missing):
    sample, _ = sampled(HOLZINGER, missing=missing)
    assert sample.normal_theory and np.array_equal(sample.matrix, sampled(HOLZINGER)[0].matrix)


@pytest.mark.parametrize(("correlation", "missing"), WAYS)
def test_reversing_resampling_and_splitting_into_chunks_change_nothing_else(correlation, missing):
    data, options = BFI.iloc[:400, :6], {"correlation": correlation, "missing": missing}
    whole = open_data(data, ColumnOptions(columns=("*",)))
    [chunk] = whole.chunks()
    pieces = [replace(chunk, values=values) for values in np.split(chunk.values, [1, 1, 7])]
    settings = FitOptions.of({"reverse": "A1", **options})
    sample = sample_of(replace(whole, chunks=lambda: iter(pieces)), settings, Run("efa", settings, SERIAL))
    keyed = data.assign(A1=7 - data["A1"])
    assert_allclose(sample.matrix, sampled(keyed, **options)[0].matrix, atol=1e-6)
    again = resampler(sample)
    picks = np.random.default_rng(0).integers(0, again.units, (1, again.units))
    drawn = (keyed.dropna() if missing == "listwise" else keyed).iloc[picks[0]].reset_index(drop=True)
    assert_allclose(again.covariances(picks)[0], sampled(drawn, **options)[0].matrix, atol=1e-6)
    assert np.isnan(again.covariances(0 * picks)).all()


@pytest.mark.parametrize(("correlation", "missing"), WAYS)
def test_a_total_is_named_however_s_is_estimated(correlation, missing):
    data = BFI.iloc[:300, :8]
    with pytest.raises(fa_cli.DataError, match=r"dependent.*: A1, A2, A3, A4, A5, C1, total\."):
        sampled(data.assign(total=data.iloc[:, :6].sum(axis=1, skipna=False)), correlation=correlation, missing=missing)


def test_columns_that_agree_only_in_the_complete_rows_are_not_duplicates():
    data = HOLZINGER.copy()
    data.loc[:19, "x2"], data.loc[20:, "x9"] = data["x1"], np.nan
    assert not sampled(data, missing="pairwise")[0].estimate.dependent


def test_smoothing_is_reported_with_its_size():
    sample, notices = sampled(GAPPY.head(16), missing="pairwise")
    raw, facts = GAPPY.head(16).corr().to_numpy(), sample.record["smoothing"]
    assert_allclose(below(nearest_correlations(raw[None], np.zeros(1))[0]), R["nearest"], atol=1e-5)
    assert facts["least_eigenvalue"] == pytest.approx(np.linalg.eigvalsh(raw)[0])
    assert facts["largest_change"] == pytest.approx(np.abs(sample.matrix - raw).max())
    assert f"{facts['largest_change']:.3g}" in notices["smoothed"] and not sample.estimate.invertible


def test_em_takes_a_prior_only_where_the_likelihood_has_no_maximum():
    rng = np.random.default_rng(4)
    rows = planted(rng, 50, 24, 2)[0]
    gappy, truth = np.where(rng.random(rows.shape) < 0.12, np.nan, rows), np.corrcoef(rows.T)
    sample, notices = sampled(gappy, missing="em")
    assert "em_regularized" in notices and np.linalg.eigvalsh(sample.matrix)[0] > 0.01
    assert (sample.matrix - truth).std() < 0.07
    assert not sampled(GAPPY, missing="em")[0].record["em_regularized"]


def test_heavy_deletion_says_what_else_to_use():
    data = HOLZINGER.mask(ROW % 18 == COLUMN)
    assert "--missing pairwise or --missing em" in sampled(data)[1]["many_rows_dropped"]
    assert "--missing em" not in sampled(data, correlation="spearman")[1]["many_rows_dropped"]


def test_wide_spearman_is_given_by_its_root():
    data = BFI.head(15).dropna()
    sample, _ = sampled(data, correlation="spearman")
    assert sample.covariances.is_root
    assert_allclose(sample.matrix, data.corr("spearman"), atol=1e-12)


@pytest.mark.parametrize(
    ("data", "flags", "code", "words"),
    [
        (BFI, "--correlation polychoric --missing em", 2, ["--missing pairwise"]),
        (BFI, "--correlation spearman --no-standardize", 2, ["--no-standardize"]),
        (BFI, "--n-obs 100", 2, ["--n-obs"]),
        (BFI, "--reverse A11", 2, ["A11"]),
        (HOLZINGER.corr(), "--missing pairwise", 2, ["already a matrix"]),
        (HOLZINGER, "--correlation polychoric", 1, ["distinct values"]),
        (HOLZINGER.mask(ROW % 2 + 1 == COLUMN), "--missing em", 1, ["x1 with x2", "full information"]),
        (HOLZINGER.mask(ROW % 9 + 1 == COLUMN), "", 1, ["0 complete of 301", "--missing pairwise"]),
        (GAPPY.assign(x1=GAPPY["x1"] * 0 + 0.1), "--missing pairwise", 1, ["x1 is constant"]),
        (GAPPY.assign(x1=GAPPY["x1"] * 1e200), "--missing pairwise", 1, ["x1", "too large"]),
        (
            HOLZINGER.mask((ROW > 1) & (COLUMN == 2) & (ROW < 9)).assign(x1=(ROW[:, 0] == 3) * 1),
            "",
            1,
            ["x1", "complete rows"],
        ),
    ],
)
def test_what_makes_no_sense_is_refused(fa, tmp_path, data, flags, code, words):
    data.head(301).to_csv(tmp_path / "data.csv", index=False)
    fa("mdfa", tmp_path / "data.csv", "-m", 1, "--columns", "*", "--missing", "listwise", *flags.split()).refused(
        code, *words
    )


@pytest.mark.parametrize("missing", ["pairwise", "em"])
@pytest.mark.parametrize("method", ["regression", "bartlett"])
def test_an_incomplete_row_is_scored_as_if_the_test_had_only_its_items(missing, method):
    rng = np.random.default_rng(2)
    rows = planted(rng, 400, 10, 2, 0.3)[0] * np.arange(1, 11) + 5
    rows[rng.random(rows.shape) < 0.15] = rows[0] = rows[1, :6] = np.nan
    result = fa_cli.mdfa(rows, factors=2, missing=missing, scores=method, rotation="oblimin", reverse="V3", columns="*")
    model, scores = result.model, result.scores.to_numpy()
    assert np.isnan(scores[0]).all()
    for row, score in zip((rows[1:40] - model.means) / model.scales, scores[1:], strict=False):
        has = ~np.isnan(row)
        if method == "regression":
            plain = model.structure[has].T @ np.linalg.solve(model.covariances[np.ix_(has, has)], row[has])
        else:
            weighted = model.loadings[has].T / model.uniquenesses[has]
            plain = np.linalg.solve(weighted @ model.loadings[has], weighted @ row[has])
        assert_allclose(score, plain, atol=1e-8)


@pytest.mark.parametrize(("command", "method"), [("mdfa", "determinate"), ("mdfa", "ten-berge"), ("efa", "regression")])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_scores_from_a_smoothed_matrix_still_measure_the_factor(command, method, gaps):
    rng = np.random.default_rng(3)
    factor = rng.standard_normal((150, 1))
    rows = np.where(rng.random((150, 24)) < gaps, np.nan, factor + rng.standard_normal((150, 24)) > 1.1)
    options = {"correlation": "polychoric", "missing": "pairwise", "scores": method}
    result = getattr(fa_cli, command)(rows, factors=1, **options)
    assert "smoothing" in result.data and not result.fit["heywood"]
    summed = np.corrcoef(np.nanmean(rows, axis=1), factor[:, 0])[0, 1]
    assert np.corrcoef(result.scores["F1"], factor[:, 0])[0, 1] > summed - 0.05


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
def test_a_repeated_row_among_few_complete_ones_is_no_dependence():
    rows = items("bfi").dropna().head(400).to_numpy(dtype=float, copy=True)
    rows[1] = rows[0]
    rows[np.arange(26, 400), np.arange(26, 400) % 25] = np.nan
    assert fa_cli.efa(rows, factors=5, missing="pairwise").converged
