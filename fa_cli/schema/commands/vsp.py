from typing import Literal

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.schema.options import option, with_default
from fa_cli.schema.record import Inline, Omitted, Record
from fa_cli.schema.results.base import Frame, ModelResult
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.results.fit import Fit, RotationRecord
from fa_cli.schema.settings.common import FitOptions, NamingOptions, ReportOptions, SearchOptions
from fa_cli.schema.settings.input import ColumnOptions, KeepOptions, LabelOptions


class VspSettings(ReportOptions, ColumnOptions, SearchOptions, NamingOptions, KeepOptions, LabelOptions):
    factors: int | None = with_default(FitOptions, "factors", None, "Number of factors. Required.")
    rotation: Literal["varimax", "l1"] = option("varimax", "Rotation of both sides. L1 suits exact zeros.", null="none")
    kaiser: bool = option(False, "Give rows equal length while rotating.", negative="no-kaiser")
    nodes: Literal["shared", "separate"] | None = option(
        None, "Whether a list's two columns of labels name the same things. Found from them if not given.", group="Data"
    )
    undirected: bool | None = option(None, "Count each link in both directions.", group="Data", negative="directed")
    transform: Literal["tfidf", "log", "none"] | None = option(
        None, "Of counts. By default tfidf if one row would otherwise dominate a factor.", group="Data"
    )
    scale: bool | None = option(
        None,
        "Scale down heavy rows and columns. By default on under tfidf, and for sparse input with no negative entry.",
        group="Data",
        negative="no-scale",
    )
    center: bool = option(False, "Take out row and column means.", group="Data", negative="no-center")
    standardize: bool = option(
        False, "Give each column mean 0 and variance 1.", group="Data", negative="no-standardize"
    )
    regularization: float = option(
        0.0, "Weight of the simplicity of Z against fit. 0 rotates the SVD as it is.", minimum=0, maximum=10**6
    )
    link: Literal["logit", "probit"] | None = option(None, "Model the chances of 0/1 data, which may have gaps.")
    refine: bool | None = option(
        None, "With --link, improve the thresholded estimate by likelihood. On by default.", negative="no-refine"
    )
    top: int = option(10, "How many of each factor's top rows and columns to list.", minimum=1, maximum=10_000)


class VspData(DataRecord):
    sparse_entries: int | None
    listed_by: Omitted[tuple[str, ...]] = None
    """The columns of a list of entries."""


class Placing(Record):
    """What scoring a new row takes, beyond the model's means and scales."""

    to_weights: Array
    """Y times this gives the score weights, or under a link the slopes."""
    mean_row_sum: Omitted[float] = None
    matrix: Omitted[Array] = None
    """Under a link, from 1 and a row's posterior mode to Z. Under regularization, the weights of Z's cubes."""
    intercepts: Omitted[Array] = None
    largest_score: Omitted[float] = None


class VspFit(Fit):
    factors: int
    search: Inline[Search]
    explained: float | None
    """The share of the sum of squares that ZBY' holds. None under a link."""
    plain_objective: Omitted[float]
    """Before regularization."""
    rotation: RotationRecord
    column_rotation: RotationRecord
    placing: Omitted[Placing] = None


class VspResult(ModelResult):
    data: VspData
    fit: VspFit
    loadings: Frame
    scores: Frame
    mixing: Frame
    factor_correlations: Frame
    singular_values: Frame
    top_rows: Frame
    top_columns: Frame
    intercepts: Frame
