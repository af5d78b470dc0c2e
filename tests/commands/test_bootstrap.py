import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.core.numerics.arrays import random_orthonormal
from fa_cli.core.rotation import Rotation, rotate
from fa_cli.core.rotation.alignment import align
from fa_cli.schema.errors import DataError, UsageError
from tests.data import correlations, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")

ROWS = pd.DataFrame(planted(np.random.default_rng(0), 500, 8, 2, 0.3)[0]).add_prefix("v")


def codes(result):
    return {notice.code for notice in result.warnings}


def assert_around_the_fit(result, widest=0.55):
    table = result.loading_intervals
    assert table.estimate.to_numpy() == pytest.approx(result.model.loadings.ravel())
    assert ((table.lower < table.estimate) & (table.estimate < table.upper)).all()
    assert (table.upper - table.lower).max() < widest


def test_standard_errors_are_the_spread_of_fits_to_fresh_samples():
    rng = np.random.default_rng(1)
    matrix = ROWS.corr().to_numpy()
    fresh = [rng.multivariate_normal(np.zeros(8), matrix, 500)[:, :4] for _ in range(100)]
    spread = np.std([fa_cli.efa(rows, factors=1).model.loadings[:, 0] for rows in fresh], axis=0)
    from_rows = fa_cli.efa(ROWS.iloc[:, :4], factors=1, bootstrap=1000)
    from_matrix = fa_cli.efa(matrix[:4, :4], factors=1, n_obs=500, bootstrap=1000)
    assert from_rows.loading_intervals.se.to_numpy() == pytest.approx(spread, rel=0.25)
    assert from_matrix.loading_intervals.se.to_numpy() == pytest.approx(spread, rel=0.25)
    assert [each.fit["bootstrap"]["resampled"] for each in (from_rows, from_matrix)] == ["rows", "wishart"]


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in ("ml", "minres", "paf", "pca")),
        *({"rotation": rotation} for rotation in ("varimax", "promax", "promax-spss", "geomin", "l1")),
        {"reverse": "v0,v5"},
        {"reverse": "v0", "standardize": False},
        {"correlation": "spearman", "reverse": "v0"},
        {"missing": "pairwise"},
        {"missing": "em"},
        {"correlation": "polychoric"},
    ],
    ids=str,
)
def test_intervals_surround_the_fit(options):
    rows = ROWS.mask(np.random.default_rng(0).random(ROWS.shape) < 0.02)
    if options.get("correlation") == "polychoric":
        rows = rows.round().clip(-1, 1)
    result = fa_cli.efa(rows, factors=2, bootstrap=40, **options)
    assert_around_the_fit(result)
    assert result.fit["bootstrap"]["used"] == 40 and not result.warnings
    assert ("factor_correlation_intervals" in result.tables) == result.fit["rotation"]["oblique"]


@pytest.mark.parametrize(("rotation", "correlation"), [("oblimin", 0.6), ("l1", 0.5), ("oblimin", 0.0)])
def test_intervals_of_factor_correlations_hold_the_planted_one(rotation, correlation):
    rng, loadings = np.random.default_rng(0), np.kron(np.eye(3), np.full((5, 1), 0.6))
    matrix = loadings @ (correlation + (1 - correlation) * np.eye(3)) @ loadings.T + 0.64 * np.eye(15)
    options = {"factors": 3, "rotation": rotation, "oblique": True, "bootstrap": 60, "jobs": 1}
    fits = (fa_cli.efa(rng.multivariate_normal(np.zeros(15), matrix, 250), **options) for _ in range(15))
    table = pd.concat(fit.factor_correlation_intervals for fit in fits)
    assert ((table.lower < correlation) & (correlation < table.upper)).mean() > 0.85
    assert ((table.lower <= table.estimate) & (table.estimate <= table.upper) & (table.upper <= 1)).all()
    assert (table.upper - table.lower).mean() < 0.45


def test_mdfa_has_intervals_too():
    assert_around_the_fit(fa_cli.mdfa(ROWS, factors=2, rotation="oblimin", bootstrap=40))


@pytest.mark.parametrize("options", [{"method": "ml"}, {"method": "pca", "correlation": "spearman", "reverse": "V1"}])
def test_more_variables_than_rows(options):
    rows = planted(np.random.default_rng(0), 70, 80, 1)[0]
    assert_around_the_fit(fa_cli.efa(rows, factors=1, bootstrap=40, **options), widest=0.7)


def test_the_one_product_path_equals_estimating_each_draw(monkeypatch):
    options = {"factors": 2, "bootstrap": 40, "standardize": False, "reverse": "v1"}
    quick = fa_cli.efa(ROWS + 1e6, **options).loading_intervals
    monkeypatch.setattr("fa_cli.analyses.sample.replicates._MOST_PRODUCTS", 0)
    pd.testing.assert_frame_equal(quick, fa_cli.efa(ROWS + 1e6, **options).loading_intervals, atol=1e-6)


@pytest.mark.parametrize("rotation", [Rotation("varimax", kaiser=True), Rotation("oblimin", oblique=True)])
def test_alignment_undoes_any_rotation_of_the_refit(rotation):
    rng = np.random.default_rng(0)
    loadings = planted(rng, 1, 12, 4)[1] + 0.1
    fit = rotate(loadings, rotation, rng=rng)
    turned = loadings @ random_orthonormal(rng, 10, 4, 4)
    found = align(turned, fit.loadings, fit.factor_correlations, rotation, np.ones(12))
    assert np.abs(found.loadings - fit.loadings).max() < 1e-4
    assert np.abs(found.factor_correlations - fit.factor_correlations).max() < 1e-4


def test_unrotated_refits_are_only_reordered_and_signed_even_when_two_want_one_partner():
    reference = np.array([[1, 0.9], [0, 0.4], [0, 0]])
    refit = np.array([[0.1, -1], [0.5, 0], [1, 0]])
    found = align(refit[None], reference, np.eye(2), None, np.ones(3))
    assert found.loadings[0] == pytest.approx(refit[:, ::-1] * [-1, 1])


def test_draws_with_a_constant_column_are_counted():
    rare = ROWS.assign(v8=(np.arange(500) < 2) * 1.0)
    result = fa_cli.efa(rare, factors=2, bootstrap=200, correlation="pearson")
    assert result.fit["bootstrap"]["used"] == pytest.approx(200 * (1 - np.exp(-2)), abs=15)
    assert "bootstrap_draws_lost" in codes(result)
    with pytest.raises(DataError, match="could not be estimated"):
        fa_cli.efa(ROWS.assign(**{f"v{8 + k}": (np.arange(500) == k) * 1.0 for k in range(4)}), factors=2, bootstrap=50)


def test_doubtful_draws_are_kept_and_reported():
    result = fa_cli.efa(ROWS, factors=4, bootstrap=30, rotation="varimax")
    facts = result.fit["bootstrap"]
    assert facts["used"] == 30 and facts["heywood"] > 10 and facts["unstable"] > 3
    assert {"bootstrap_unstable", "few_draws"} <= codes(result)
    assert "bootstrap_not_converged" in codes(fa_cli.efa(ROWS, factors=2, bootstrap=40, max_iter=1))


def test_level_sets_the_width_and_jobs_change_nothing():
    one, two, half = (
        fa_cli.efa(items("holzinger"), factors=3, bootstrap=300, **options).uniqueness_intervals
        for options in ({"jobs": 1}, {"jobs": 2}, {"level": 0.5})
    )
    assert one.equals(two)
    assert ((half.upper - half.lower) / (one.upper - one.lower)).median() == pytest.approx(0.674 / 1.96, abs=0.05)


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(UsageError, match="n_obs="):
        fa_cli.efa(correlations("harman74")[0], factors=4, bootstrap=100)
    with pytest.raises(UsageError, match="at most 800,000"):
        fa_cli.efa(items("bfi"), factors=5, bootstrap=1_000_000)


def test_the_summary_shows_the_intervals(fa):
    out = fa("efa", "sample_data/harman74.csv", "-m", 4, "--n-obs", 145, "--bootstrap", 40).out
    assert "95% intervals from 40 draws, assuming normal data" in out and "other_factor" in out
