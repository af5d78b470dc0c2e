"""The parts of a summary that commands share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.search import Search
from fa_cli.core.rotation.criteria import CRITERIA
from fa_cli.core.solution.ordering import rows_by_factor
from fa_cli.schema.commands.diagnose import DiagnoseResult
from fa_cli.schema.commands.scale import ScaleResult
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.factors import FactorModel, rotated_general, stated_general
from fa_cli.schema.results.base import ModelResult, Result
from fa_cli.schema.results.fit import RotationRecord
from fa_cli.schema.table import Table
from fa_cli.views.summary.page import Cell, Page, number
from fa_cli.views.summary.terms import BOUNDED

SALIENT = 0.3
"""Standardized loadings below this are dimmed."""
_CUT = f"{SALIENT:.2f}".lstrip("0")
_MOST_LOADING_ROWS = 60
_MOST_MEANINGS_FIRST = 10
_TELLING_HIERARCHICAL = 0.5
_CORRELATIONS = {"pearson": "Pearson", "spearman": "Spearman", "polychoric": "polychoric"}
_MISSING = {
    "em": "by EM, which allows a gap to depend on the other answers",
    "pairwise": "pairwise, which takes the gaps to be unrelated to the answers",
}


def named_rows(sources: Sequence[str], settings: Mapping[str, Any]) -> str:
    """`survey.csv (where age >= 18, half 1)`."""
    chosen = ", ".join(f"{name} {settings[name]}" for name in ("where", "half") if settings.get(name))
    return (listed(sources, 3) or "the input") + (chosen and f" ({chosen})")


def data_lines(result: ModelResult | DiagnoseResult | ScaleResult, page: Page) -> None:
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
    how = (
        []
        if is_stated or result.fit.scales
        else ["standardized" if settings.get("standardize", True) else "not standardized"]
    )
    if settings.get("reverse"):
        how.append(f"reversed {listed(settings['reverse'])}")
    page.say(f"Data: {source}, {size}, {counted(data.variables, 'variable')}{'; '.join([names, *how])}", indent=2)
    if design := data.design:
        kind = "frequency" if design.frequency_weights else "sampling"
        facts = [f"{kind} weights in {design.weights}"] * bool(design.weights)
        facts += [f"{design.clusters:,} clusters in {design.cluster}"] if design.clusters else []
        worth = f"effective n {(data.rows_used or 0) / design.effect:,.0f}, design effect {design.effect:.2f}"
        page.say(f"Design: {', '.join(facts)}; {worth}", indent=2)
    if data.kind == "rows" and "correlation" in settings and result.command not in ("spi", "scale"):
        reason = f", since {data.correlation_reason}" if data.correlation_reason else ""
        page.say(f"Correlations: {_CORRELATIONS[settings['correlation']]}{reason}", indent=2)
    if (estimate := data.estimate) is not None and (incomplete := (data.rows_used or 0) - estimate.rows_complete):
        method = _MISSING[settings["missing"]].replace("EM", "full information" if is_stated else "EM")
        page.say(f"Missing cells: {counted(incomplete, 'incomplete row')} used, {method}", indent=2)
    if result.fit.factors_reason:
        page.say(f"Number of factors: {result.settings['factors']}, since {result.fit.factors_reason}", indent=2)


def loadings(result: ModelResult, page: Page, *, exact_zeros: bool = False) -> None:
    """The pattern, sorted by factor, with communalities and uniquenesses."""
    model, rotation = result.model, result.fit.get("rotation", {}).get("name", "none")
    size = np.abs(model.standardized_loadings)
    turned = np.zeros(len(size), dtype=bool) if model.scales is None else model.scales < 0
    # Nearly every item loads most on a general factor, so the others sort them.
    ranked = rows_by_factor(np.where(_general(result), size * 1e-3, size))
    shares = {"h2": model.communalities} | (
        {} if model.uniquenesses is None or page.paper else {"u2": model.uniquenesses}
    )
    units = np.ones(len(size)) if model.variances is None else np.sqrt(model.variances)
    figure = page.bounded if np.allclose(units, 1) and not result.data.unstandardized else number
    worded = page.paper and any(name in page.texts for name in model.variables)

    def in_units(value: float, unit: float) -> str:
        """Two decimals, unless the variable's unit is so small that they would all be zero."""
        return figure(value, 2) if unit > 0.1 else f"{value:z.1e}"

    def row(at: int) -> list[Cell]:
        name = model.variables[at]
        cells = [
            ("–" if page.paper else ".", "dim")
            if exact_zeros and value == 0
            else (in_units(value, units[at]), "dim" if round(standardized, 2) < SALIENT else "bold")
            for value, standardized in zip(model.loadings[at], size[at], strict=True)
        ]
        labels = [
            name + " (R)" * bool(page.paper and turned[at]),
            *[page.texts.get(name, "")] * worded,
        ]
        return [*labels, *cells, *(in_units(share[at], units[at] ** 2) for share in shares.values())]

    rows = [row(at) if isinstance(at, int) else [at] for at in page.some(len(size), _MOST_LOADING_ROWS, ranked)]
    key = "h2 communality" + (", u2 uniqueness" if "u2" in shares else "")
    kind = "Component" if result.fit.get("method") == "pca" else "Factor"
    page.heading(f"Loadings ({key}{'; a dot is an exact zero' * exact_zeros})", f"{kind} Loadings and Communalities")
    header: list[Cell] = ["Item", *["Wording"] * worded, *model.factors, ("h²", "italic")]
    page.grid(header if page.paper else ["variable", *model.factors, *shares], rows, labels=1 + worded)
    remarks = {
        f"N = {result.data.rows_used or 0:,}.": result.data.rows_used,
        f"Rotation: {rotation}.": rotation != "none",
        "These are pattern coefficients.": model.is_oblique,
        f"{'Standardized l' if figure is number else 'L'}oadings of {_CUT} or more in size are bold.": True,
        "A dash is an exact zero.": exact_zeros and not model.loadings.all(),
        "(R) = reversed.": turned.any(),
        "h² = communality.": True,
    }
    page.note(" ".join(remark for remark, applies in remarks.items() if applies))


def _general(result: ModelResult) -> Array:
    """A mask of the factors, for the general one of a bifactor solution."""
    model, rotation = result.model, result.fit.get("rotation", {}).get("name")
    found = stated_general(model) if "estimator" in result.fit else rotated_general(model, rotation)
    return np.asarray(np.arange(len(model.factors)) == found)


def sparse_loadings(result: ModelResult, nonzero: int, page: Page) -> None:
    loadings(result, page, exact_zeros=True)
    page.finding(f"{nonzero:,} of {result.model.loadings.size:,} loadings are not zero.")


def kind_of_factors(result: ModelResult) -> str:
    """`3 correlated factors`."""
    count, oblique = len(result.model.factors), result.settings["oblique"]
    return counted(count, f"{'correlated' if oblique else 'uncorrelated'} factor") if count > 1 else "1 factor"


def correlation_of_factors(result: ModelResult, page: Page) -> None:
    if reason := result.reasons.get("oblique"):
        page.say(f"Factors: {'' if result.settings['oblique'] else 'un'}correlated, since {reason}", indent=2)


def meaning(variables: tuple[str, ...], column: Array, most: int = 4) -> str:
    """What a high score stands for: `high E2, low E4`."""
    order = np.argsort(-np.abs(column).round(8), kind="stable")[:most]
    top = [j for j in order if abs(column[j]) >= SALIENT] or [j for j in order[:1] if column[j] != 0]
    return ", ".join(f"{'high' if column[j] > 0 else 'low'} {variables[j]}" for j in top) or "nothing; it is empty"


def factors(result: ModelResult, page: Page) -> None:
    """Variance, determinacy, correlations and meaning of each factor."""
    model = result.model
    table = result.tables["variance"].whole()
    page.heading("Factors", "Variance Explained")
    if model.scoring is not None:
        table = table.assigned(determinacy=model.scoring.determinacy)
    page.table(table)
    if model.scoring is not None:
        if ordinal := model.scoring.categories is not None:
            page.say("Scores: posterior means, since the items are ordinal. They have no weights.", "dim")
        rows = "" if ordinal or result.data.estimate is None else ", for a complete row"
        page.say(f"Determinacy: the correlation of each factor with its {model.scoring.method} scores{rows}.", "dim")
    if page.paper and "cumulative" in table:
        page.finding(f"The solution accounts for {table['cumulative'][-1]:.1%} of the variance.")
    if model.is_oblique:
        page.heading("Factor correlations", "Factor Correlations")
        page.table(by_pairs(model.factors, model.factor_correlations, page), 2, kind=BOUNDED)
    meanings(model, page)
    salient = np.abs(model.standardized_loadings).round(2) >= SALIENT
    weak, double = salient.sum(axis=1) == 0, (salient & ~_general(result)).sum(axis=1) > 1
    for which, claim in ((weak, "No loading reaches"), (double, "Two or more loadings reach")):
        if page.paper and (names := [model.variables[at] for at in np.flatnonzero(which)]):
            page.finding(f"{claim} {_CUT} for {listed(names, 20)}.")
    if result.command != "efa":
        general_factor(result, page)


def by_pairs(names: Sequence[str], matrix: Array, page: Page, label: str = "factor") -> Table:
    """A symmetric matrix, of which a paper prints one half."""
    if not page.paper:
        return Table.of_matrix(label, names, names, matrix)
    cells = np.where(np.tri(len(names), k=-1), matrix.astype(object), np.where(np.eye(len(names)), "–", ""))
    numbers = [str(at + 1) for at in range(len(names))]
    return Table.of_matrix(label, [f"{at}. {name}" for at, name in zip(numbers, names, strict=True)], numbers, cells)


def has_general_factor(result: Result) -> bool:
    """Worth showing: in a bifactor solution, or behind factors that have much in common or a stated one above them."""
    if "bifactor_indices" not in result.tables or result.fit.groups or result.command == "spi":
        return False
    if "schmid_leiman" not in result.tables:
        return True
    if "estimator" in result.fit and result.model is not None:
        return not result.model.loadings.any(axis=0).all()
    # One that some group's items hardly share is not general, however much of the whole sum it accounts for.
    table = result.tables["bifactor_indices"].whole()
    return bool(table["omega_hierarchical"][0] >= _TELLING_HIERARCHICAL and table["omega_general"].min() >= 0.1)


def general_factor(result: Result, page: Page) -> None:
    if not has_general_factor(result):
        return
    table, is_derived = result.tables["bifactor_indices"].whole(), "schmid_leiman" in result.tables
    hierarchical, common = (table[name][table["items"].argmax()] for name in ("omega_hierarchical", "ecv"))
    assumed = ", if the two factors load on it equally" * (is_derived and len(table) == 3)
    figures = f"omega hierarchical {page.bounded(hierarchical)} and ECV {page.bounded(common)}{assumed}"
    if is_derived and page.medium != "paper":
        page.gap()
        page.say(f"A general factor (Schmid-Leiman) would have {figures}. See the table bifactor_indices.", indent=2)
        return
    if is_derived:
        loadings = result.tables["schmid_leiman"].whole()
        page.heading("Schmid-Leiman Loadings")
        page.table(loadings, ranked=rows_by_factor(loadings.matrix[:, 1:]), kind=BOUNDED._replace(salient=SALIENT))
        page.note(f"Loadings of {_CUT} or more in size are bold.")
    page.heading("General factor", "Reliability Due to the General and Group Factors")
    page.table(table.select(name for name in table.value_names if "ordinal" not in name))
    page.say(
        "Of the variance of the sum of each factor's items, omega is the share that is common, omega hierarchical "
        "that of the factor itself, and omega general that of the general one. ECV is a share of all common variance.",
        "dim",
    )
    page.finding(f"{'A Schmid-Leiman' if is_derived else 'The'} general factor has {figures}." * page.paper)


def meanings(model: FactorModel, page: Page) -> None:
    page.gap()
    for name, column in zip(model.factors, model.standardized_loadings.T, strict=True):
        (page.finding if len(model.factors) <= _MOST_MEANINGS_FIRST else page.say)(
            f"{'High' if page.paper else 'high'} {name}: {meaning(model.variables, column)}", indent=2
        )


def convergence(search: Search, page: Page) -> None:
    sentence = f"{'Converged' if search.converged else 'DID NOT CONVERGE'} in {counted(search.iterations, 'iteration')}"
    if search.starts > 1:
        sentence += f"; {starts_at_best(search)}"
    if search.converged:
        page.say(sentence + ".", "dim" * page.paper)
    else:
        page.finding(sentence + ".", "bold red")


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
