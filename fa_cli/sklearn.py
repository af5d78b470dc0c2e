"""The fits of `fa` as a scikit-learn transformer. It needs the `sklearn` extra."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from fa_cli.analyses.api import called, warned
from fa_cli.core.likelihood.objective import log_densities
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.sources.frames import is_data_frame
from fa_cli.schema.commands import settings_type
from fa_cli.schema.data import NamedRows
from fa_cli.schema.errors import DataError, FaWarning, UsageError, listed, suggestion
from fa_cli.schema.results.rows import InputRows
from fa_cli.schema.settings.input import ReaderOptions
from fa_cli.schema.text import printable

try:
    from joblib import effective_n_jobs
    from sklearn.base import BaseEstimator, TransformerMixin
    from sklearn.utils import check_array, check_random_state
    from sklearn.utils.validation import _check_feature_names_in, _check_sample_weight, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("fa_cli.sklearn needs scikit-learn 1.6 or later: pip install scikit-learn") from error

_CLASSICAL = settings_type("efa").options()["method"].choices
METHODS = (*_CLASSICAL, "mdfa", "sparse", "penalized", "vsp")
_RENAMED = {"factors": "n_components", "seed": "random_state", "jobs": "n_jobs", "weights": "sample_weight"}
_RESHAPING = {*ReaderOptions.options(), "scale", "transform", "link", "regularization"} - {
    *_RENAMED,
    "frequency_weights",
}
"""With these, the model would not be a linear one of X as it stands."""
_UNWEIGHTED = {"scale": False, "transform": "none"}
_LEAST_NOISE = 1e-12
"""The variance of a constant column, as in scikit-learn, and the least share of any other's that is noise."""
_LEAST_UNIQUENESS = 1e-6
"""The usual floor, 0.005, keeps the likelihood of nearly collinear features well below its maximum."""


class FactorAnalysis(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Factor analysis: x = mean_ + z @ components_ + noise, where z has the correlations `factor_correlations_`.

    Every row and column of X is data, and NaN is the only missing value.

    Parameters
    ----------
    n_components : The number of factors. None counts the major ones, as `fa_cli.diagnose` does.
    method : "ml", "minres", "paf", "wlsmv" or "pca" for `fa_cli.efa`; or "mdfa", "sparse", "penalized" or "vsp".
    rotation : A criterion, or None for no rotation. "auto" is the default of the method's function.
    oblique : Whether the factors may correlate. None leaves it to the rotation, or to the method's criterion.
    correlation : "pearson", "spearman", "polychoric", or "auto" to choose from the data. WLSMV's are polychoric.
    options : Other keywords of the method's function, such as `{"scores": "bartlett", "starts": 50}`.
    random_state : The seed of the random starts.
    n_jobs : Cores to use, or -1 for all. None is one.

    Attributes
    ----------
    components_ : (n_components, n_features), the pattern in the units of X.
    noise_variance_, mean_ : (n_features,). Variances have the divisor n, which maximizes the likelihood.
    factor_correlations_ : (n_components, n_components).
    result_ : The `fa_cli.Result`, with standardized loadings, fit indices and warnings. It lacks constant columns.
    """

    def __init__(
        self,
        n_components: int | None = None,
        method: str = "ml",
        *,
        rotation: str | None = "auto",
        oblique: bool | None = None,
        correlation: str = "pearson",
        options: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components, self.method, self.rotation, self.oblique = n_components, method, rotation, oblique
        self.correlation, self.options, self.random_state, self.n_jobs = correlation, options, random_state, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Whole weights count repeated rows, as throughout scikit-learn. Any others are sampling weights."""
        command, keywords = self._call()
        index = X.index if is_data_frame(X) else None
        X = self._checked(X, reset=True, ensure_min_samples=2, ensure_min_features=2)
        weights = None if sample_weight is None else _check_sample_weight(sample_weight, X, ensure_non_negative=True)
        if weights is not None and not weights.any():
            raise DataError("Every sample_weight is zero, so no row counts.")
        is_whole = weights is not None and not (weights % 1).any()
        if weights is not None and command == "vsp":
            if not is_whole:
                raise UsageError('method="vsp" has no sampling weights. Give whole numbers, which repeat rows.')
            X, weights = X[np.arange(len(weights)).repeat(weights.astype(int))], None
        self.mean_, self._varies = np.zeros(X.shape[1]), np.ones(X.shape[1], dtype=bool)
        names = [name or f"V{at}" for at, name in enumerate(getattr(self, "feature_names_in_", [""] * X.shape[1]), 1)]
        if command != "vsp":
            names = self._without_constants(X if weights is None else X[weights > 0], names)
        data = self._rows(X, names)
        if weights is not None:
            name = "sample_weight" if "sample_weight" not in names else max(names, key=len) + "_weight"
            data = NamedRows(np.column_stack([data.values, weights]), [*names, name])
            keywords = {"frequency_weights": is_whole, **keywords, "weights": name}
        self.result_: Any = warned(called(command, (data,), keywords, _RENAMED))
        if index is not None and not (command == "vsp" and is_whole):
            self.result_ = replace(self.result_, input_rows=InputRows(index))
        self._take_model(X)
        return self

    def _call(self) -> tuple[str, dict[str, Any]]:
        """The function that fits, and its keywords."""
        if self.method not in METHODS:
            hint = suggestion(str(self.method), METHODS)
            raise UsageError(f"method must be one of {', '.join(METHODS)}, not {self.method!r}.{hint}")
        command, options = "efa" if self.method in _CLASSICAL else self.method, dict(self.options or {})
        for name in sorted(options.keys() & {*_RESHAPING, *_RENAMED, *vars(self)}):
            elsewhere = f"Prepare X in an earlier step, or use fa_cli.{command}."
            remedy = elsewhere if name in _RESHAPING else f"Use {_RENAMED.get(name, name)}=."
            raise UsageError(f"options cannot have '{name}'. {remedy}")
        known, seed = settings_type(command).options(), self.random_state
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        keywords = {"factors": self.n_components, "seed": seed, "jobs": effective_n_jobs(self.n_jobs), "as_is": True}
        for name, neutral in (("rotation", ("auto", None)), ("oblique", (None,)), ("correlation", ("pearson",))):
            if name not in known and getattr(self, name) not in neutral:
                raise UsageError(f'{name} does not apply to method="{self.method}". Leave it out.')
            keywords |= {name: getattr(self, name)} if name in known and getattr(self, name) != "auto" else {}
        keywords |= {"method": self.method} if command == "efa" else {}
        keywords |= {name: value for name, value in _UNWEIGHTED.items() if name in known}
        if self.method == "wlsmv" and self.correlation == "pearson":
            keywords["correlation"] = "polychoric"
        return command, keywords | ({"min_uniqueness": _LEAST_UNIQUENESS} if self.method == "ml" else {}) | options

    def _checked(self, X: Any, *, reset: bool = False, **limits: int) -> Any:
        if not reset:
            check_is_fitted(self, "result_")
        sparse, finite = ("csr", True) if self.method == "vsp" else (False, "allow-nan")
        return validate_data(
            self, X, reset=reset, dtype=float, accept_sparse=sparse, ensure_all_finite=finite, **limits
        )

    def _without_constants(self, X: Array, names: list[str]) -> list[str]:
        """A fold of a cross-validation can make any rare feature constant, so that must not be an error."""
        suspects = np.flatnonzero(~(np.abs(X[0] - X[-1]) > 0))
        self.mean_[suspects] = np.fmin.reduce(X[:, suspects])
        self._varies[suspects] = self.mean_[suspects] != np.fmax.reduce(X[:, suspects])
        if constant := [names[at] for at in np.flatnonzero(~self._varies)]:
            message = f"These columns are constant, so their loadings are 0: {listed(constant)}."
            warnings.warn(printable(message), FaWarning, stacklevel=3)
        return [name for name, varies in zip(names, self._varies.tolist(), strict=True) if varies]

    def _rows(self, X: Any, names: list[str]) -> Any:
        return NamedRows(X if self._varies.all() else X[:, self._varies], names) if isinstance(X, np.ndarray) else X

    def _take_model(self, X: Any) -> None:
        result, model = self.result_, self.result_.model
        self.n_components_, self.factor_correlations_ = model.loadings.shape[1], model.factor_correlations
        self.mean_[self._varies] = model.means
        self._pattern = np.zeros((self.n_components_, X.shape[1]))
        self.noise_variance_ = np.full(X.shape[1], _LEAST_NOISE)
        if self.method == "vsp":
            self.components_ = self._pattern = result.tables["mixing"].matrix @ model.loadings.T * model.scales
            # The scores have mean squares of 1 and are orthogonal to what they leave.
            squares = X * X if isinstance(X, np.ndarray) else X.power(2)
            totals = np.ravel(squares.mean(axis=0)) - self.mean_**2
            self.noise_variance_ = np.maximum(totals - (self._pattern**2).sum(axis=0), _LEAST_NOISE * (totals + 1))
            return
        self._pattern[:, self._varies] = model.loadings.T * model.scales
        to_divisor_n = 1 - 1 / result.data.rows_used
        self.components_ = self._pattern * np.sqrt(to_divisor_n)
        unique = np.maximum(model.uniquenesses, _LEAST_NOISE * model.variances)
        self.noise_variance_[self._varies] = unique * model.scales**2 * to_divisor_n

    def transform(self, X: Any) -> Array:
        """The factor scores, (n_samples, n_components). A row with gaps is scored from the cells that it has."""
        X, model = self._checked(X), self.result_.model
        if self.method == "vsp":
            weights = np.linalg.pinv(self._pattern / model.scales) / model.scales[:, None]
            return np.asarray(X @ weights - model.means @ weights)
        scored = called("score", (self.result_, self._rows(X, model.variables)), {"jobs": 1})
        return scored.tables["scores"].whole().matrix

    def inverse_transform(self, X: Any) -> Array:
        """The rows that these scores predict, (n_samples, n_features)."""
        check_is_fitted(self, "result_")
        if (X := check_array(X, ensure_all_finite="allow-nan")).shape[1] != self.n_components_:
            raise DataError(f"X has {X.shape[1]} columns of scores, and the fit has {self.n_components_} factors.")
        return np.asarray(X @ self._pattern + self.mean_)

    def get_covariance(self) -> Array:
        """That of the model, (n_features, n_features)."""
        check_is_fitted(self, "result_")
        common = self.components_.T @ self.factor_correlations_ @ self.components_
        return np.asarray(common + np.diag(self.noise_variance_))

    def score_samples(self, X: Any) -> Array:
        """The log likelihood of each row under the normal distribution of the model. Gaps are integrated out."""
        X = self._checked(X)
        step = max(500_000 // X.shape[1], 1)
        parts = (X[start : start + step] for start in range(0, X.shape[0], step))
        model = self.components_.T, self.factor_correlations_, self.noise_variance_
        return np.concatenate([log_densities(np.asarray(part - self.mean_), *model) for part in parts])

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log likelihood of the rows. Of rows that were held out, it can choose `n_components`."""
        return float(np.average(self.score_samples(X), weights=sample_weight))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the factors: F1, F2 and so on, unless `options` has `names`."""
        check_is_fitted(self, "result_")
        _check_feature_names_in(self, input_features, generate_names=False)
        return np.array(self.result_.model.factors, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = self.method == "vsp", self.method != "vsp"
        return tags
