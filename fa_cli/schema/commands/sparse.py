from fa_cli.schema.options import option, with_default
from fa_cli.schema.record import Inline, Omitted
from fa_cli.schema.results.base import FactorResult, Frame
from fa_cli.schema.results.fit import BootstrapRecord, FactorFit, FitIndices, Sparsity
from fa_cli.schema.settings.common import (
    FitOptions,
    MdfaScoreOptions,
    SearchOptions,
    SelectionOptions,
    StabilityOptions,
)


class SparseSettings(FitOptions, StabilityOptions, MdfaScoreOptions, SelectionOptions):
    cardinality: int | None = option(
        None, "Fit exactly this many nonzero loadings. By default, the criterion chooses.", metavar="C", minimum=1
    )
    all_cardinalities: bool = option(False, "Fit every cardinality, and not only those near the best.")
    starts: int | None = with_default(
        SearchOptions, "starts", None, "How widely to search. By default 6, and fewer past 41 variables."
    )


class SparseFit(FactorFit):
    indices: Inline[FitIndices]
    """Of the maximum likelihood refit with the same zeros."""
    cardinality: int
    cardinalities_fitted: int
    cardinalities_ruled_out: int
    sparsity: Inline[Sparsity]
    bootstrap: Omitted[BootstrapRecord]


class SparseResult(FactorResult):
    fit: SparseFit
    path: Frame
    refit_loadings: Frame
    refit_uniquenesses: Frame
    refit_factor_correlations: Frame
    unique_scores: Frame
    loading_stability: Frame
