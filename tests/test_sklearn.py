"""The estimator, against scikit-learn's own checks and fits, scipy's densities and planted truth."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import datasets, decomposition
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import fa_cli
from fa_cli.sklearn import METHODS, FactorAnalysis
from tests.data import items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning", "ignore::sklearn.exceptions.SkipTestWarning")

PUPILS = items("holzinger")
ROWS = planted(np.random.default_rng(0), 400, 12, 3, 0.3)[0] * np.arange(1, 13) + 50
EXEMPTIONS = {
    "at least 3 numeric columns": ("Two variables cannot identify a factor.", set(METHODS) - {"vsp"}),
    "needs more rows than variables": ("These methods invert S.", {"wlsmv", "mdfa", "sparse"}),
    "are for ordinal items": ("WLSMV does not take continuous data.", {"wlsmv"}),
}
"""By the words of the refusal: why a check's data cannot be fitted, and by which methods."""


class OnSuitableData(FactorAnalysis):
    """Turns the checks' data into three to five ratings, so that the exempt checks run too."""

    def _checked(self, X, **keywords):
        X = super()._checked(X, **keywords)
        X = X if X.shape[1] > 2 else np.column_stack([X, X[:, 0] * X[:, -1] + X[:, 0]])
        return np.round(2 * np.sin(X[:, :5] * 3))


@pytest.mark.parametrize("method", METHODS)
def test_scikit_learns_checks_pass(method):
    # Narrower searches keep this short.
    options = {"penalized": {"rho": 0.05, "gamma": 3, "starts": 1}, "sparse": {"starts": 1}}.get(method)
    outcomes = check_estimator(FactorAnalysis(1, method, options=options), on_fail=None)
    failed = {each["check_name"]: each["exception"] for each in outcomes if each["status"] == "failed"}
    assert len(outcomes) > 45
    for name, error in failed.items():
        refusal = error if isinstance(error, fa_cli.FaError) else error.__context__
        assert any(words in str(refusal) and method in whose for words, (_, whose) in EXEMPTIONS.items()), name
    if method in ("ml", "wlsmv"):
        outcomes = check_estimator(OnSuitableData(1, method), on_fail=None)
        again = {each["check_name"]: each["exception"] for each in outcomes if each["status"] == "failed"}
        # WLSMV's weights are summed in single precision, and this check asks for seven digits.
        assert failed.keys() & again.keys() <= (
            {"check_sample_weight_equivalence_on_dense_data"} if method == "wlsmv" else set()
        )


@pytest.mark.parametrize(("method", "jobs"), [("ml", 2), ("minres", None)])
def test_a_grid_search_finds_the_planted_number_of_factors(method, jobs):
    search = GridSearchCV(FactorAnalysis(method=method), {"n_components": range(1, 6)}, n_jobs=jobs).fit(ROWS)
    assert search.best_params_ == {"n_components": 3}


@pytest.mark.parametrize(("name", "factors"), [("digits", 5), ("wine", 3), ("breast_cancer", 2), ("wide", 3)])
def test_the_likelihood_is_no_lower_than_scikit_learns(name, factors):
    wide = planted(np.random.default_rng(1), 40, 300, 3)[0]
    rows = wide if name == "wide" else getattr(datasets, f"load_{name}")().data
    ours, theirs = FactorAnalysis(factors, rotation=None).fit(rows), decomposition.FactorAnalysis(factors).fit(rows)
    assert ours.score(rows) >= theirs.score(rows)
    # Their formula, given our estimates.
    theirs.components_, theirs.noise_variance_, theirs.mean_ = ours.components_, ours.noise_variance_, ours.mean_
    assert ours.score(rows) == pytest.approx(theirs.score(rows), abs=1e-4)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "wlsmv"])
def test_it_is_the_functions_fit_and_its_score_is_the_normal_density(method):
    frame = PUPILS.set_axis(PUPILS.index * 2 + 7)
    command, keywords = (method, {}) if method in fa_cli.COMMANDS else ("efa", {"method": method})
    fitted, result = FactorAnalysis(3, method).fit(frame), getattr(fa_cli, command)(frame, 3, **keywords)
    pd.testing.assert_frame_equal(fitted.result_.loadings, result.loadings, atol=1e-5)
    scores = fitted.set_output(transform="pandas").transform(frame)
    pd.testing.assert_frame_equal(scores, result.scores, atol=1e-4)
    assert fitted.result_.scores.index.equals(frame.index)
    gapped, mean, matrix = frame.head(2).copy(), fitted.mean_, fitted.get_covariance()
    assert fitted.score_samples(gapped) == pytest.approx(stats.multivariate_normal(mean, matrix).logpdf(gapped))
    if method == "vsp":
        left = frame.to_numpy() - fitted.inverse_transform(scores)
        assert (left**2).mean(axis=0) == pytest.approx(fitted.noise_variance_)
        return
    assert np.diag(matrix) == pytest.approx(frame.var(ddof=0), rel=0.1)
    gapped.iloc[0, 0] = np.nan
    rest = stats.multivariate_normal(mean[1:], matrix[1:, 1:]).logpdf(gapped.iloc[0, 1:])
    assert fitted.score_samples(gapped)[0] == pytest.approx(rest)
    assert fitted.transform(gapped).notna().all(axis=None)


def test_all_the_components_give_the_rows_back():
    fitted = FactorAnalysis(12, "pca", rotation="varimax").fit(ROWS)
    assert fitted.inverse_transform(fitted.transform(ROWS)) == pytest.approx(ROWS)


def test_nothing_is_guessed():
    frame = pd.DataFrame(np.round(ROWS[:, :5] / 9), columns=["id", "Progress", "Duration", "a", "b"])
    frame["id"], frame.loc[3, "a"] = np.arange(len(frame)), -99
    frame.loc[len(frame)] = frame.sum()
    fitted = FactorAnalysis(1, "pca").fit(frame)
    assert fitted.mean_ == pytest.approx(frame.mean()) and fitted.result_.settings["correlation"] == "pearson"
    square = np.corrcoef(ROWS.T)
    for rows in (square, np.where(np.eye(12)[::-1] * np.eye(12)[0], np.nan, square)):
        assert FactorAnalysis(1).fit(rows).result_.data.kind == "rows"


def test_a_constant_column_has_no_loadings():
    with pytest.warns(fa_cli.FaWarning, match="constant.*V1"):
        fitted = FactorAnalysis(3).fit(rows := np.column_stack([np.full(len(ROWS), 4), ROWS]))
    assert fitted.transform(rows) == pytest.approx(FactorAnalysis(3).fit_transform(ROWS))
    assert not fitted.components_[:, 0].any() and fitted.mean_[0] == 4


def test_whole_weights_repeat_rows_and_others_are_sampling_weights():
    counts = np.random.default_rng(0).integers(0, 4, len(ROWS))
    for method in ("ml", "vsp"):
        weighted = FactorAnalysis(3, method).fit(ROWS, sample_weight=counts)
        repeated = FactorAnalysis(3, method).fit(ROWS.repeat(counts, axis=0))
        assert weighted.components_ == pytest.approx(repeated.components_, abs=1e-4)
    sampled = FactorAnalysis(3).fit(ROWS, sample_weight=counts / 7)
    assert sampled.mean_ == pytest.approx(np.average(ROWS, 0, counts)) and sampled.result_.data.n_obs < len(ROWS)


def test_polars_in_and_out_with_named_factors():
    frame, names = pl.DataFrame(PUPILS.to_dict("list")), ["verbal", "speed", "visual"]
    fitted = FactorAnalysis(options={"names": names}).set_output(transform="polars")
    assert fitted.fit_transform(frame).columns == names


def test_vsp_takes_a_sparse_matrix_as_it_takes_a_dense_one():
    counts = np.random.default_rng(0).poisson(np.kron(np.eye(3), np.ones((20, 8))) * 2 + 0.1)
    dense, thin = (FactorAnalysis(3, "vsp").fit(each) for each in (counts, sparse.csr_matrix(counts)))
    assert thin.transform(sparse.csr_matrix(counts)) == pytest.approx(dense.transform(counts), abs=1e-5)
    assert thin.score(sparse.csr_matrix(counts)) == pytest.approx(dense.score(counts))


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"n_components": 9}, "Use n_components=7 or fewer"),
        ({"n_components": 0}, "^n_components must be a whole number"),
        ({"method": "minress"}, "Did you mean 'minres'"),
        ({"method": "sparse", "rotation": "varimax"}, "rotation does not apply"),
        ({"options": {"columns": "V1:V5"}}, "earlier step"),
        ({"options": {"seed": 1}}, "Use random_state="),
    ],
)
def test_a_refusal_names_the_estimators_parameters(parameters, words):
    with pytest.raises(ValueError, match=words):
        FactorAnalysis(**parameters).fit(ROWS)
