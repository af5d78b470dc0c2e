"""Confirmatory factor analysis."""

from fa_cli.analyses.confirm.estimates import covariance_tables, modification_table
from fa_cli.analyses.confirm.fitting import confirm
from fa_cli.analyses.confirm.model import Stated, read_model_and_items
from fa_cli.analyses.confirm.observed import observe
from fa_cli.analyses.confirm.parameters import structure_of
from fa_cli.analyses.confirm.result import confirmed_result
from fa_cli.analyses.run import Run
from fa_cli.schema.commands.cfa import CfaResult, CfaSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import UsageError
from fa_cli.schema.limits import MOST_VARIABLES_WRITTEN_SQUARE
from fa_cli.schema.table import Streamed, Table


def cfa(data: Source, settings: CfaSettings, run: Run) -> CfaResult:
    """Fit and test a stated measurement model, in one group or several.

    `data` is a DataFrame or a file name, and holds rows or a matrix. `model` is text in lavaan's syntax, the name of a
    file of it, or a result whose pattern of loadings is to be tested.
    """
    return fit(*read_model_and_items(data, settings, run), run)


def fit(data: Rows | Matrix, stated: Stated, settings: CfaSettings, run: Run) -> CfaResult:
    if isinstance(data, Matrix) and stated.uses("~1"):
        raise UsageError("The model has intercepts (~ 1), and a matrix has no means. Give the rows, or leave them out.")
    observed = observe(data, settings, run, has_thresholds=stated.uses("|", "~*~"))
    structure = structure_of(
        stated,
        observed.variables,
        observed.cuts,
        len(observed.groups),
        has_means=observed.needs_means or stated.uses("~1"),
        oblique=settings.oblique,
        identify=settings.identify,
    )
    confirmed = confirm(structure, observed, stated.factors, settings)
    tables: dict[str, Table | Streamed] = {"modification_indices": modification_table(confirmed)}
    if observed.estimator == "wlsmv" and structure.parameters <= MOST_VARIABLES_WRITTEN_SQUARE:
        tables |= covariance_tables(confirmed)
    return confirmed_result(CfaResult, confirmed, stated, settings, run, tables)
