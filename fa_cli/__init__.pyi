"""Written by `make reference`. `help(fa_cli.efa)` and docs/cli.md explain each keyword."""

# ruff: noqa: I001
# fmt: off
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from pandas import DataFrame
from scipy.sparse import sparray, spmatrix

from fa_cli.schema.data import FileName, Source
from fa_cli.analyses.api import save as save
from fa_cli.schema.commands.cfa import CfaResult as CfaResult
from fa_cli.schema.commands.check import CheckResult as CheckResult
from fa_cli.schema.commands.compare import CompareResult as CompareResult
from fa_cli.schema.commands.diagnose import DiagnoseResult as DiagnoseResult
from fa_cli.schema.commands.efa import EfaResult as EfaResult
from fa_cli.schema.commands.invariance import InvarianceResult as InvarianceResult
from fa_cli.schema.commands.mdfa import MdfaResult as MdfaResult
from fa_cli.schema.commands.penalized import PenalizedResult as PenalizedResult
from fa_cli.schema.commands.report import ReportResult as ReportResult
from fa_cli.schema.commands.rotate import RotateResult as RotateResult
from fa_cli.schema.commands.scale import ScaleResult as ScaleResult
from fa_cli.schema.commands.score import ScoreResult as ScoreResult
from fa_cli.schema.commands.sparse import SparseResult as SparseResult
from fa_cli.schema.commands.spi import SpiResult as SpiResult
from fa_cli.schema.commands.vsp import VspResult as VspResult
from fa_cli.schema.errors import DataError as DataError
from fa_cli.schema.errors import FaError as FaError
from fa_cli.schema.errors import FaWarning as FaWarning
from fa_cli.schema.errors import UsageError as UsageError
from fa_cli.schema.results.base import Result as Result
from fa_cli.version import __version__ as __version__
from fa_cli.views.summary import summary as summary

COMMANDS: tuple[str, ...]
_List: TypeAlias = str | float | Iterable[str | float]
_Table: TypeAlias = Source | Result | Mapping[str, Any]
_Rotation1: TypeAlias = Literal[
    "varimax", "quartimax", "equamax", "parsimax", "cf", "oblimin", "quartimin", "promax", "promax-spss", "geomin",
    "bifactor", "bigeomin", "simplimax", "target", "l1", "lp", "none"]
_Rotation2: TypeAlias = Literal[
    "varimax", "quartimax", "equamax", "parsimax", "cf", "oblimin", "quartimin", "promax", "promax-spss", "geomin",
    "bifactor", "bigeomin", "simplimax", "target", "l1", "lp", "none", "corner"]

class _Loaded(Result):
    """Which tables it has is known only once it is read."""
    def __getattr__(self, name: str) -> DataFrame: ...

def load(source: FileName | Result) -> _Loaded:
    """The Result in a folder, after checking that every file is whole."""

def diagnose(
    data: Source, *, weights: str | int | None = None, frequency_weights: bool = False,
    cluster: str | int | None = None, seed: int = 0, delimiter: str | int | None = None, decimal: Literal[".",
    ","] | None = None, encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    columns: _List = (), exclude: _List = (), reverse: _List = (), n_obs: int | None = None, missing: Literal["auto",
    "listwise", "pairwise", "em"] = "auto", correlation: Literal["auto", "pearson", "spearman", "polychoric"] = "auto",
    standardize: bool = True, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False, parallel: Literal["components", "reduced"] = "components",
    quantile: float = 0.95, draws: int | None = None, max_factors: int | None = None, similar: float = 0.9,
) -> DiagnoseResult:
    """Check missing cells, sampling adequacy, near-duplicates and influential rows, and count the factors."""

def efa(
    data: Source, factors: int | None = None, *, rotation: _Rotation1 | None = "oblimin", oblique: bool | None = None,
    kaiser: bool | None = None, rotation_parameter: float | None = None, target: _Table | None = None,
    rotation_starts: int | None = None, scores: Literal["regression", "bartlett", "ten-berge"] = "regression",
    bootstrap: int | None = None, level: float = 0.95, keep: _List = (), align_to: _Table | None = None,
    names: _List = (), weights: str | int | None = None, frequency_weights: bool = False,
    cluster: str | int | None = None, seed: int = 0, starts: int | None = None, tol: float | None = None,
    max_iter: int | None = None, delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None,
    encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    columns: _List = (), exclude: _List = (), reverse: _List = (), n_obs: int | None = None, missing: Literal["auto",
    "listwise", "pairwise", "em"] = "auto", correlation: Literal["auto", "pearson", "spearman", "polychoric"] = "auto",
    standardize: bool = True, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False, method: Literal["ml", "minres", "paf", "wlsmv", "pca"] = "ml",
    min_uniqueness: float = 0.005,
) -> EfaResult:
    """Fit Σ = ΛΦΛ' + Ψ by maximum likelihood, minres, principal axes or WLSMV, or take principal components."""

def mdfa(
    data: Source, factors: int | None = None, *, rotation: _Rotation1 | None = "varimax", oblique: bool | None = None,
    kaiser: bool | None = None, rotation_parameter: float | None = None, target: _Table | None = None,
    rotation_starts: int | None = None, scores: Literal["determinate", "exact", "regression", "bartlett",
    "ten-berge"] = "determinate", bootstrap: int | None = None, level: float = 0.95, keep: _List = (),
    align_to: _Table | None = None, names: _List = (), weights: str | int | None = None,
    frequency_weights: bool = False, cluster: str | int | None = None, seed: int = 0, starts: int | None = None,
    tol: float | None = None, max_iter: int | None = None, delimiter: str | int | None = None, decimal: Literal[".",
    ","] | None = None, encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    columns: _List = (), exclude: _List = (), reverse: _List = (), n_obs: int | None = None, missing: Literal["auto",
    "listwise", "pairwise", "em"] = "auto", correlation: Literal["auto", "pearson", "spearman", "polychoric"] = "auto",
    standardize: bool = True, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False,
) -> MdfaResult:
    """Fit X = FΛ' + UD + E by least squares, with the factor scores F and U as parameters."""

def sparse(
    data: Source, factors: int | None = None, *, oblique: bool | None = None, criterion: Literal["ric", "bic", "aic",
    "ebic"] = "ric", scores: Literal["determinate", "exact", "regression", "bartlett", "ten-berge"] = "determinate",
    bootstrap: int | None = None, level: float = 0.95, keep: _List = (), align_to: _Table | None = None,
    names: _List = (), weights: str | int | None = None, frequency_weights: bool = False,
    cluster: str | int | None = None, seed: int = 0, starts: int | None = None, tol: float | None = None,
    max_iter: int | None = None, delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None,
    encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    columns: _List = (), exclude: _List = (), reverse: _List = (), n_obs: int | None = None, missing: Literal["auto",
    "listwise", "pairwise", "em"] = "auto", correlation: Literal["auto", "pearson", "spearman", "polychoric"] = "auto",
    standardize: bool = True, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False, cardinality: int | None = None, all_cardinalities: bool = False,
) -> SparseResult:
    """Fit MDFA with exactly c nonzero loadings, and choose c by the maximum likelihood refit of each pattern."""

def penalized(
    data: Source, factors: int | None = None, *, oblique: bool | None = None, criterion: Literal["ric", "bic", "aic",
    "ebic"] = "ric", scores: Literal["regression", "bartlett", "ten-berge"] = "regression",
    bootstrap: int | None = None, level: float = 0.95, keep: _List = (), align_to: _Table | None = None,
    names: _List = (), weights: str | int | None = None, frequency_weights: bool = False,
    cluster: str | int | None = None, seed: int = 0, starts: int | None = None, tol: float | None = None,
    max_iter: int | None = None, delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None,
    encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    columns: _List = (), exclude: _List = (), reverse: _List = (), n_obs: int | None = None, missing: Literal["auto",
    "listwise", "pairwise", "em"] = "auto", correlation: Literal["auto", "pearson", "spearman", "polychoric"] = "auto",
    standardize: bool = True, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False, penalty: Literal["mcp", "lasso", "scad", "enet",
    "prenet"] = "mcp", rho: _List = (), gamma: _List = (), grid: _Table | None = None,
) -> PenalizedResult:
    """Minimize log|Σ| + tr(Σ⁻¹S) + 2ΣP(|λ|) over a grid of penalties, and report the fit with the best criterion."""

def rotate(
    data: Source | Result, *, align_to: _Table | None = None, names: _List = (),
    rotation: _Rotation1 | None = "varimax", oblique: bool | None = None, kaiser: bool | None = None,
    rotation_parameter: float | None = None, target: _Table | None = None, seed: int = 0, starts: int | None = None,
    tol: float | None = None, max_iter: int | None = None, delimiter: str | int | None = None, decimal: Literal[".",
    ","] | None = None, encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, columns: _List = (), exclude: _List = (), factor_correlations: _Table | None = None,
    unstandardized: bool = False, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False,
) -> RotateResult:
    """Rotate loadings to a simpler structure, leaving ΛΦΛ' as it is."""

def vsp(
    data: Source | sparray | spmatrix, factors: int | None = None, *, row_names: _Table | None = None,
    column_names: _Table | None = None, keep: _List = (), align_to: _Table | None = None, names: _List = (),
    seed: int = 0, starts: int | None = None, tol: float | None = None, max_iter: int | None = None,
    delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None, encoding: str | int | None = None,
    skip_rows: int | None = None, header: bool | None = None, sheet: str | int | None = None,
    where: str | int | None = None, half: int | None = None, id: str | int | None = None, na: _List = (),
    not_na: _List = (), answers: _List = (), as_is: bool = False, columns: _List = (), exclude: _List = (),
    out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv", jobs: int | None = None,
    plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg", labels: _Table | None = None,
    report: bool = False, rotation: Literal["varimax", "l1"] = "varimax", kaiser: bool = False, nodes: Literal["shared",
    "separate"] | None = None, undirected: bool | None = None, transform: Literal["tfidf", "log", "none"] | None = None,
    scale: bool | None = None, center: bool = False, standardize: bool = False, regularization: float = 0.0,
    link: Literal["logit", "probit"] | None = None, refine: bool | None = None, top: int = 10,
) -> VspResult:
    """Fit A ≈ ZBY' by a truncated SVD whose two sides are rotated apart. Z is `scores`, Y `loadings`, B `mixing`."""

def spi(
    data: Source, factors: int | None = None, *, rotation: _Rotation2 | None = "oblimin", oblique: bool | None = None,
    kaiser: bool | None = None, rotation_parameter: float | None = None, target: _Table | None = None,
    rotation_starts: int | None = None, keep: _List = (), align_to: _Table | None = None, names: _List = (),
    weights: str | int | None = None, frequency_weights: bool = False, cluster: str | int | None = None, seed: int = 0,
    starts: int | None = None, tol: float | None = None, max_iter: int | None = None,
    delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None, encoding: str | int | None = None,
    skip_rows: int | None = None, header: bool | None = None, sheet: str | int | None = None,
    where: str | int | None = None, half: int | None = None, id: str | int | None = None, na: _List = (),
    not_na: _List = (), answers: _List = (), as_is: bool = False, columns: _List = (), exclude: _List = (),
    reverse: _List = (), n_obs: int | None = None, missing: Literal["auto", "listwise", "pairwise", "em"] = "auto",
    correlation: Literal["auto", "pearson", "spearman", "polychoric"] = "auto", standardize: bool = True,
    out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv", jobs: int | None = None,
    plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg", labels: _Table | None = None,
    report: bool = False, model: _Table | None = None, compare: str | int | None = None,
    rank_by: str | int | None = None, direction: Literal["high", "low"] | None = None, targets: _Table | None = None,
    level: float = 0.95, method: Literal["bootstrap", "monte-carlo", "bonferroni"] = "bootstrap",
    response: Literal["auto", "normal", "resample", "ordinal"] = "auto", draws: int | None = None,
    correlated_errors: bool = True, force: bool = False, anchors: _List = (), covariates: _List = (),
    categorical: _List = (), group_by: str | int | None = None, average_by: str | int | None = None,
) -> SpiResult:
    """Simultaneous prediction intervals for factor scores, their differences and their ranks."""

def cfa(
    data: Source, *, keep: _List = (), scores: Literal["regression", "bartlett", "ten-berge"] = "regression",
    seed: int = 0, starts: int | None = None, tol: float | None = None, max_iter: int | None = None,
    weights: str | int | None = None, frequency_weights: bool = False, cluster: str | int | None = None,
    delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None, encoding: str | int | None = None,
    skip_rows: int | None = None, header: bool | None = None, sheet: str | int | None = None,
    where: str | int | None = None, half: int | None = None, id: str | int | None = None, na: _List = (),
    not_na: _List = (), answers: _List = (), as_is: bool = False, columns: _List = (), exclude: _List = (),
    out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv", jobs: int | None = None,
    plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg", labels: _Table | None = None,
    report: bool = False, model: _Table | None = None, estimator: Literal["auto", "ml", "mlr", "wlsmv"] = "auto",
    oblique: bool = True, identify: Literal["marker", "variance"] = "marker", level: float = 0.95,
    group_by: str | int | None = None, reference: str | int | None = None, ordered: _List = (), reverse: _List = (),
    missing: Literal["auto", "listwise", "pairwise", "em"] = "auto", n_obs: int | None = None,
) -> CfaResult:
    """Fit and test a stated measurement model, in one group or several."""

def invariance(
    data: Source, *, keep: _List = (), scores: Literal["regression", "bartlett", "ten-berge"] = "regression",
    seed: int = 0, starts: int | None = None, tol: float | None = None, max_iter: int | None = None,
    weights: str | int | None = None, frequency_weights: bool = False, cluster: str | int | None = None,
    delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None, encoding: str | int | None = None,
    skip_rows: int | None = None, header: bool | None = None, sheet: str | int | None = None,
    where: str | int | None = None, half: int | None = None, id: str | int | None = None, na: _List = (),
    not_na: _List = (), answers: _List = (), as_is: bool = False, columns: _List = (), exclude: _List = (),
    out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv", jobs: int | None = None,
    plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg", labels: _Table | None = None,
    report: bool = False, model: _Table | None = None, estimator: Literal["auto", "ml", "mlr", "wlsmv"] = "auto",
    oblique: bool = True, identify: Literal["marker", "variance"] = "marker", level: float = 0.95,
    group_by: str | int | None = None, reference: str | int | None = None, ordered: _List = (), reverse: _List = (),
    missing: Literal["auto", "listwise", "pairwise", "em"] = "auto", min_difference: float = 0.1,
) -> InvarianceResult:
    """Test whether a model measures the same thing in every group, and compare the groups on what it does."""

def scale(
    data: Source, *, keep: _List = (), weights: str | int | None = None, frequency_weights: bool = False,
    cluster: str | int | None = None, seed: int = 0, delimiter: str | int | None = None, decimal: Literal[".",
    ","] | None = None, encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    columns: _List = (), exclude: _List = (), out: FileName | None = None, format: Literal["csv", "json",
    "parquet"] = "csv", jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg",
    "png"] = "svg", labels: _Table | None = None, report: bool = False, keys: _Table | None = None, range: _List = (),
    scores: Literal["mean", "sum"] = "mean", min_answered: float = 0.5, level: float = 0.95, reverse: _List = (),
    n_obs: int | None = None, missing: Literal["pairwise", "listwise", "em"] = "pairwise", correlation: Literal["auto",
    "pearson", "polychoric"] = "auto",
) -> ScaleResult:
    """Analyse each scale's items, estimate the reliability of its sum, and score every row."""

def score(
    result: FileName | Result, data: Source, *, row_names: _Table | None = None, column_names: _Table | None = None,
    weights: str | int | None = None, frequency_weights: bool = False, cluster: str | int | None = None,
    keep: _List = (), seed: int = 0, delimiter: str | int | None = None, decimal: Literal[".", ","] | None = None,
    encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv", jobs: int | None = None,
    missing: Literal["listwise", "pairwise", "em"] | None = None,
) -> ScoreResult:
    """Score `data` as the rows of `result` were scored. Columns are matched by name, and an array's by position."""

def compare(
    *results: FileName | Result, out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv",
    jobs: int | None = None, plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg",
    labels: _Table | None = None, report: bool = False,
) -> CompareResult:
    """Compare two or more results with the first. Each is a Result or the name of a result folder."""

def check(
    result: Source | Result, *, weights: str | int | None = None, frequency_weights: bool = False,
    cluster: str | int | None = None, seed: int = 0, delimiter: str | int | None = None, decimal: Literal[".",
    ","] | None = None, encoding: str | int | None = None, skip_rows: int | None = None, header: bool | None = None,
    sheet: str | int | None = None, where: str | int | None = None, half: int | None = None,
    id: str | int | None = None, na: _List = (), not_na: _List = (), answers: _List = (), as_is: bool = False,
    out: FileName | None = None, format: Literal["csv", "json", "parquet"] = "csv", jobs: int | None = None,
    plots: FileName | None = None, plot_format: Literal["svg", "png"] = "svg", labels: _Table | None = None,
    report: bool = False, rules: _Table | None = None, baseline: _Table | None = None, false_alarm_rate: float = 0.01,
    min_change: float = 0.1, junit: FileName | None = None,
) -> CheckResult:
    """Judge a fit, or new rows. `fit["passed"]` is the verdict, and the `rules` table has a row for each rule."""

def report(
    result: FileName | Result, *others: FileName | Result, plots: FileName | None = None, plot_format: Literal["svg",
    "png"] = "svg", labels: _Table | None = None, out: FileName | None = None,
) -> ReportResult:
    """The findings, tables and method of Results or their folders: HTML, Markdown or LaTeX, as `out` ends."""
