from pathlib import Path
from typing import Literal

from fa_cli.schema.options import option, with_default
from fa_cli.schema.record import Inline, Omitted
from fa_cli.schema.results.base import FactorResult, Frame
from fa_cli.schema.results.fit import BootstrapRecord, FactorFit, FitIndices, Sparsity
from fa_cli.schema.settings.common import FitOptions, ScoreOptions, SearchOptions, SelectionOptions, StabilityOptions


class PenalizedSettings(FitOptions, StabilityOptions, ScoreOptions, SelectionOptions):
    penalty: Literal["mcp", "lasso", "scad", "enet", "prenet"] = option(
        "mcp", "Penalty on the standardized loadings. Prenet aims at one loading for each variable."
    )
    rho: tuple[float, ...] = option(
        (),
        "Strengths of the penalty; 0 is maximum likelihood. By default, 30 found from the data.",
        minimum=0,
        maximum=10**6,
    )
    gamma: tuple[float, ...] = option(
        (),
        "Shapes of the penalty: above 1 for mcp and above 2 for scad, where inf is the lasso; from 0 to 1 for enet "
        "and prenet. By default, 9 over that range.",
        minimum=0,
        infinite=True,
    )
    grid: Path | None = option(None, "Table with columns rho and gamma: fit exactly these pairs.", table=True)
    starts: int | None = with_default(
        SearchOptions,
        "starts",
        None,
        "Random starts in each round of the search, over all cells. By default, 10 to 200.",
    )


class PenalizedFit(FactorFit):
    indices: Inline[FitIndices]
    rho: float
    gamma: float | str
    """JSON has no infinity, so the lasso's is the text `inf`."""
    criterion: str
    shrinkage: float
    cells: int
    on_grid_edge: bool
    sparsity: Inline[Sparsity]
    bootstrap: Omitted[BootstrapRecord]


class PenalizedResult(FactorResult):
    fit: PenalizedFit
    path: Frame
    loading_path: Frame
    loading_stability: Frame
