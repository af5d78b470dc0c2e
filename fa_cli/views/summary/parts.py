"""The parts of a summary that commands share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.core.rotation.criteria import CRITERIA
from fa_cli.core.solution.ordering import rows_by_factor
from fa_cli.schema.commands.diagnose import DiagnoseResult
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.base import ModelResult
from fa_cli.schema.results.fit import RotationRecord
from fa_cli.views.summary.page import Cell, Page, number

SALIENT = 0.3
"""Standardized loadings below this are dimmed."""
_MOST_LOADING_ROWS = 60
_CORRELATIONS = {"pearson": "Pearson", "spearman": "Spearman", "polychoric": "polychoric"}
_MISSING = {
    "em": "by EM, which allows a gap to depend on the other answers",
    "pairwise": "pairwise, which takes the gaps to be unrelated to the answers",
}


def named_rows(sources: Sequence[str], settings: Mapping[str, Any]) -> str:
    """`survey.csv (where age >= 18, half 1)`."""
    chosen = ", ".join(f"{name} {settings[name]}" for name in ("where", "half") if settings.get(name))
    return (listed(sources, 3) or "the input") + (chosen and f" ({chosen})")


def data_lines(result: ModelResult | DiagnoseResult, page: Page) -> None:
    """Which rows and columns were analysed, and how."""
    data, settings = result.data, result.settings if result.fit.source is None else result.fit.source.settings
    source = named_rows(data.sources, settings)
    if data.kind == "rows":
        used, read = data.rows_used or 0, data.rows_read
        size = f"{used:,} of {read:,} rows" if used != read else counted(used, "row")
        if data.design and data.design.frequency_weights:
            size = f"{counted(read or 0, 'row')} that stand for {used:,}"
    else:
        size = "a matrix" + (f" with n = {data.n_obs:,}" if data.n_obs else "")
    names = ""
    if result.model is not None:
        variables = result.model.variables
        names = f" ({', '.join(variables if len(variables) <= 4 else [*variables[:2], '...', variables[-1]])})"
    is_stated = "estimator" in settings
    how = [] if is_stated else ["standardized" if settings.get("standardize", True) else "not standardized"]
    if settings.get("reverse"):
        how.append(f"reversed {listed(settings['reverse'])}")
    page.say(f"Data: {source}, {size}, {counted(data.variables, 'variable')}{'; '.join([names, *how])}", indent=2)
    if design := data.design:
        kind = "frequency" if design.frequency_weights else "sampling"
        facts = [f"{kind} weights in {design.weights}"] * bool(design.weights)
        facts += [f"{design.clusters:,} clusters in {design.cluster}"] if design.clusters else []
        worth = f"effective n {(data.rows_used or 0) / design.effect:,.0f}, design effect {design.effect:.2f}"
        page.say(f"Design: {', '.join(facts)}; {worth}", indent=2)
    if data.kind == "rows" and "correlation" in settings and result.command != "spi":
        reason = f", since {data.correlation_reason}" if data.correlation_reason else ""
        page.say(f"Correlations: {_CORRELATIONS[settings['correlation']]}{reason}", indent=2)
    if (estimate := data.estimate) is not None and (incomplete := (data.rows_used or 0) - estimate.rows_complete):
        method = _MISSING[settings["missing"]].replace("EM", "full information" if is_stated else "EM")
        page.say(f"Missing cells: {counted(incomplete, 'incomplete row')} used, {method}", indent=2)
    if result.fit.factors_reason:
        page.say(f"Number of factors: {result.settings['factors']}, since {result.fit.factors_reason}", indent=2)


def loadings(model: FactorModel, page: Page, *, exact_zeros: bool = False) -> None:
    """The pattern, sorted by factor, with communalities and uniquenesses."""
    size = np.abs(model.standardized_loadings)
    shares = {"h2": model.communalities} | ({} if model.uniquenesses is None else {"u2": model.uniquenesses})
    deviations = np.ones(len(size)) if model.variances is None else np.sqrt(model.variances)
    long = len(size) > _MOST_LOADING_ROWS and not page.whole
    most = max(3, _MOST_LOADING_ROWS // size.shape[1] - 1) if long else len(size)
    rows: list[list[Cell]] = []
    for members in rows_by_factor(size):
        for row in members[:most]:
            cells = [
                (".", "dim")
                if exact_zeros and value == 0
                else (_in_units(value, deviations[row]), "dim" if standardized < SALIENT else "bold")
                for value, standardized in zip(model.loadings[row], size[row], strict=True)
            ]
            cells_of_shares = [_in_units(share[row], deviations[row] ** 2) for share in shares.values()]
            rows.append([model.variables[row], *cells, *cells_of_shares])
        if len(members) > most:
            rows.append([(f"... and {len(members) - most:,} more (-v shows all)", "dim")])
    key = "h2 communality" + (", u2 uniqueness" if "u2" in shares else "")
    page.heading(f"Loadings ({key}{'; a dot is an exact zero' if exact_zeros else ''})")
    page.grid(["variable", *model.factors, *shares], rows)


def sparse_loadings(model: FactorModel, nonzero: int, page: Page) -> None:
    loadings(model, page, exact_zeros=True)
    page.say(f"{nonzero:,} of {model.loadings.size:,} loadings are not zero.")


def kind_of_factors(result: ModelResult) -> str:
    """`3 correlated factors`."""
    count, oblique = len(result.model.factors), result.settings["oblique"]
    return counted(count, f"{'correlated' if oblique else 'uncorrelated'} factor") if count > 1 else "1 factor"


def correlation_of_factors(result: ModelResult, page: Page) -> None:
    if reason := result.reasons.get("oblique"):
        page.say(f"Factors: {'' if result.settings['oblique'] else 'un'}correlated, since {reason}", indent=2)


def _in_units(value: float, unit: float) -> str:
    """Two decimals, unless the variable's unit is so small that they would all be zero."""
    return number(value, 2) if unit > 0.1 else f"{value:z.1e}"


def meaning(variables: tuple[str, ...], column: Array, most: int = 4) -> str:
    """What a high score stands for: `high E2, low E4`."""
    order = np.argsort(-np.abs(column).round(8), kind="stable")[:most]
    top = [j for j in order if abs(column[j]) >= SALIENT] or [j for j in order[:1] if column[j] != 0]
    return ", ".join(f"{'high' if column[j] > 0 else 'low'} {variables[j]}" for j in top) or "nothing; it is empty"


def factors(result: ModelResult, page: Page) -> None:
    """Variance, determinacy, correlations and meaning of each factor."""
    model = result.model
    table = result.tables["variance"].whole()
    page.heading("Factors")
    if model.scoring is not None:
        table = table.assigned(determinacy=model.scoring.determinacy)
    page.table(table)
    if model.scoring is not None:
        if ordinal := model.scoring.categories is not None:
            page.say("Scores: posterior means, since the items are ordinal. They have no weights.", "dim")
        rows = "" if ordinal or result.data.estimate is None else ", for a complete row"
        page.say(f"Determinacy: the correlation of each factor with its {model.scoring.method} scores{rows}.", "dim")
    if not np.array_equal(model.factor_correlations, np.eye(len(model.factors))):
        page.heading("Factor correlations")
        page.table(result.tables["factor_correlations"].whole(), 2)
    meanings(model, page)


def meanings(model: FactorModel, page: Page) -> None:
    page.gap()
    for name, column in zip(model.factors, model.standardized_loadings.T, strict=True):
        page.say(f"high {name}: {meaning(model.variables, column)}", indent=2)


def convergence(search: Search, page: Page) -> None:
    sentence = f"{'Converged' if search.converged else 'DID NOT CONVERGE'} in {counted(search.iterations, 'iteration')}"
    if search.starts > 1:
        sentence += f"; {starts_at_best(search)}"
    page.say(sentence + ".", "" if search.converged else "bold red")


def starts_at_best(search: Search) -> str:
    return f"{search.starts_at_best:,} of {search.starts:,} starts reached the best value"


def rotation_line(rotation: RotationRecord, page: Page) -> None:
    sentence = f"Rotation: {rotation_name(rotation)}"
    if rotation.found is not None:
        search = rotation.found.search
        if not search.converged:
            sentence += "; DID NOT CONVERGE"
        elif search.starts_at_best < search.starts:
            sentence += f"; {starts_at_best(search)}"
    page.say(sentence, indent=2)


def rotation_name(rotation: RotationRecord) -> str:
    """`geomin (delta 0.01), oblique, no Kaiser normalization`."""
    if (found := rotation.found) is None:
        return rotation.name
    parameter = CRITERIA[rotation.name].parameter
    setting = f" ({parameter.name} {found.parameter:g})" if parameter else ""
    kind = "oblique" if found.oblique else "orthogonal"
    return f"{rotation.name}{setting}, {kind}, {'with' if found.kaiser else 'no'} Kaiser normalization"
