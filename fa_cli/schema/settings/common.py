"""Options that mean the same on every command that takes them."""

from pathlib import Path
from typing import Literal, TypedDict, cast

from fa_cli.schema.limits import MOST_DRAWS, MOST_FACTORS, MOST_STARTS
from fa_cli.schema.options import Settings, option, with_default
from fa_cli.schema.settings.input import ColumnOptions, DesignOptions, KeepOptions
from fa_cli.schema.settings.input import SeedOptions as SeedOptions

_OUTPUT = {"group": "Output", "recorded": False}


class OutputOptions(Settings):
    out: Path | None = option(None, "Folder to write the result to.", short="-o", metavar="DIR", **_OUTPUT)
    format: Literal["csv", "json", "parquet"] = option("csv", "Format of the tables.", **_OUTPUT)
    jobs: int | None = option(None, "Cores to use. By default, every core, up to 8.", minimum=1, maximum=256, **_OUTPUT)


class PlotOptions(Settings):
    plots: Path | None = option(None, "Folder to save each plot in.", metavar="DIR", **_OUTPUT)
    plot_format: Literal["svg", "png"] = option("svg", "Format of the saved plots.", **_OUTPUT)


class ReportOptions(PlotOptions, OutputOptions):
    report: bool = option(False, "Also write report.html in the --out folder.", **_OUTPUT)


class StreamOptions(Settings):
    """What goes to the terminal. Only the command line has these."""

    print: str | None = option(None, "Print this table instead of the summary.", metavar="TABLE", **_OUTPUT)
    json: bool = option(False, "Print result.json instead of the summary.", **_OUTPUT)
    quiet: bool = option(False, "No summary, notes or progress. Warnings still show.", short="-q", **_OUTPUT)
    verbose: bool = option(False, "Show long tables whole, and tracebacks.", short="-v", **_OUTPUT)


class BatchOptions(Settings):
    """Many runs in one. Only the command line has these, on every command that reads rows."""

    each: bool = option(False, "One run for each file, into OUT/NAME, and OUT/summary.csv.", **_OUTPUT)
    by: str | None = option(None, "One run for each group of this column, as for --each.", metavar="COLUMN", **_OUTPUT)


class DataOptions(ColumnOptions, DesignOptions):
    """How rows become the matrix S."""

    reverse: tuple[str, ...] = option((), "Reverse-keyed items, named as in --columns.", group="Data")
    n_obs: int | None = option(
        None,
        "Number of rows behind a correlation or covariance matrix.",
        group="Data",
        minimum=2,
        maximum=10**15,
    )
    missing: Literal["auto", "listwise", "pairwise", "em"] = option(
        "auto", "What to do about missing cells. Auto uses every row: by EM for Pearson, else pairwise.", group="Data"
    )
    correlation: Literal["auto", "pearson", "spearman", "polychoric"] = option(
        "auto", "Kind of correlation. Auto takes polychoric for items with few points or a strong skew.", group="Data"
    )
    standardize: bool = option(
        True, "Analyse correlations rather than covariances.", group="Data", negative="no-standardize"
    )


class Limits(TypedDict, total=False):
    tol: float
    max_iter: int


class SearchOptions(SeedOptions):
    """How hard to search. Each method has its own defaults."""

    starts: int | None = option(
        None, "Number of starting points. By default it suits the method.", minimum=1, maximum=MOST_STARTS
    )
    tol: float | None = option(None, "Largest gradient or step that counts as converged.", above=0, below=1)
    max_iter: int | None = option(None, "Most iterations from one start.", minimum=1, maximum=10**9)

    def limits(self) -> Limits:
        """The stopping rules that the user set, as keywords for a solver."""
        given = {"tol": self.tol, "max_iter": self.max_iter}
        return cast(Limits, {name: value for name, value in given.items() if value is not None})


class NamingOptions(Settings):
    align_to: Path | None = option(
        None, "An earlier fit, whose order, signs and names the factors take.", table=True, metavar="RESULT"
    )
    names: tuple[str, ...] = option((), "Names of the factors, in order. A leading minus turns one round.")


class FitOptions(ReportOptions, DataOptions, SearchOptions, NamingOptions, KeepOptions):
    """Everything that the commands which fit a factor model share."""

    factors: int | None = option(
        None,
        "Number of factors. By default, the major ones, as fa diagnose counts them.",
        short="-m",
        minimum=1,
        maximum=MOST_FACTORS,
    )


class ScoreOptions(Settings):
    scores: Literal["regression", "bartlett", "ten-berge"] = option("regression", "Kind of factor scores.")


class MdfaScoreOptions(Settings):
    scores: Literal["determinate", "exact", "regression", "bartlett", "ten-berge"] = option(
        "determinate",
        "Kind of factor scores. Exact adds a seeded draw of the undetermined part, and unique scores.",
    )


class BootstrapOptions(Settings):
    bootstrap: int | None = option(
        None,
        "Number of bootstrap draws, for intervals of loadings, uniquenesses and factor correlations.",
        metavar="B",
        minimum=20,
        maximum=MOST_DRAWS,
    )
    level: float = option(0.95, "Coverage of the intervals.", above=0, below=1)


class StabilityOptions(BootstrapOptions):
    bootstrap: int | None = with_default(
        BootstrapOptions, "bootstrap", None, "Number of bootstrap draws, to show how often each loading is kept."
    )


class SelectionOptions(Settings):
    """Of the commands that choose among sparse solutions."""

    oblique: bool | None = option(
        None, "Estimate correlations between the factors. By default, the criterion decides.", negative="orthogonal"
    )
    criterion: Literal["ric", "bic", "aic", "ebic"] = option(
        "ric", "Criterion that chooses the solution. RIC is BIC that allows for many zeros and for skewed data."
    )
