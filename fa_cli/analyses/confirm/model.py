"""What --model states, and the data that it names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import combinations
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import numpy as np

from fa_cli.analyses.inputs.data import read_data, with_columns
from fa_cli.analyses.inputs.saved import Saved, open_saved, warn_if_unconverged, with_codes_of
from fa_cli.analyses.run import Run
from fa_cli.files.columns import Finder, match_columns
from fa_cli.files.model_syntax import Term, parse_model, read_model_text, refuse_line, spelt
from fa_cli.files.results.reading import is_result
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import UnknownColumn, UsageError, listed, suggestion
from fa_cli.schema.factors import rotated_general
from fa_cli.schema.limits import MOST_FACTORS
from fa_cli.schema.results.confirmed import ConfirmedResult
from fa_cli.schema.settings.input import ColumnOptions
from fa_cli.schema.settings.model import ModelOptions

Options = TypeVar("Options", bound=ModelOptions)


@dataclass(frozen=True)
class Stated:
    text: str
    terms: Sequence[Term]
    factors: tuple[str, ...]
    items: dict[str, int]
    """Every other name, with the line that first has it."""
    source: Saved | None = None

    @classmethod
    def of(cls, text: str, source: Saved | None = None) -> "Stated":
        terms = parse_model(text)
        below: dict[str, list[str]] = {term.lhs: [] for term in terms if term.op == "=~"}
        if not below:
            raise UsageError("The model has no factor. Define one as in 'f =~ x1 + x2 + x3'.")
        if len(below) > MOST_FACTORS:
            raise UsageError(f"The model has {len(below):,} factors, and may have at most {MOST_FACTORS}.")
        items: dict[str, int] = {}
        for term in terms:
            below.get(term.lhs, []).extend([term.rhs] * (term.op == "=~"))
            for name in (term.lhs,) if term.op in ("|", "~1") else (term.lhs, term.rhs):
                if name not in below:
                    items.setdefault(name, term.line)
        try:
            TopologicalSorter(below).prepare()
        except CycleError as error:
            circle = error.args[1]
            line = next(term.line for term in terms if (term.lhs, term.op) == (circle[0], "=~"))
            refuse_line(line, f"{circle[0]} is measured by itself ({' =~ '.join(circle[::-1]):.200})")
        return cls(text, terms, tuple(below), items, source)

    def respelt(self, items: Mapping[str, str]) -> "Stated":
        terms = [
            term._replace(lhs=items.get(term.lhs, term.lhs), rhs=items.get(term.rhs, term.rhs)) for term in self.terms
        ]
        return replace(self, terms=terms, items={items[name]: line for name, line in self.items.items()})

    def uses(self, *operators: str) -> bool:
        return any(term.op in operators for term in self.terms)


def read_model(given: Any, run: Run) -> Stated:
    """From text, a file or a result."""
    if given is None:
        raise UsageError(f"fa {run.command} needs --model: a file, a result folder, or text like 'f =~ x1 + x2 + x3'.")
    if isinstance(given, str):
        return Stated.of(given)
    if is_result(given):
        saved = open_saved(given, run)
        warn_if_unconverged(saved, run)
        return Stated.of(_text_of(saved, saved.model.variables), saved)
    if not isinstance(given, Path):
        raise UsageError(f"A model is text, the name of a file or a result, not {type(given).__name__}.")
    return Stated.of(read_model_text(given))


def read_model_and_items(data: Source, settings: Options, run: Run) -> tuple[Rows | Matrix, Stated, Options]:
    """A model from a result brings that result's codes, and its other choices unless the settings have their own."""
    stated = read_model(settings.model, run)
    if settings.scores != "regression" and any(term.op == "=~" and term.rhs in stated.factors for term in stated.terms):
        raise UsageError(f"A higher-order factor has no {settings.scores} scores. Leave --scores out.")
    if stated.source is not None:
        settings = with_codes_of(settings, earlier := stated.source.origin.settings)
        if not settings.given(("identify",)) and "identify" in earlier:
            settings = replace(settings, identify=earlier["identify"])
        if not settings.ordered and earlier.get("ordered") and settings.estimator in ("auto", "wlsmv"):
            ordered = match_columns(earlier["ordered"], stated.source.model.variables, "--ordered")
            settings = replace(settings, ordered=tuple(ordered))
    found, stated = read_items(data, stated, settings, run, [settings.group_by] if settings.group_by else [])
    if stated.source is not None and not settings.reverse:
        settings = replace(settings, reverse=tuple(filter(stated.items.__contains__, stated.source.reversed_items)))
    design = found.design if isinstance(found, Rows) else None
    if stated.source and stated.source.result.data.design and not design:
        run.warn(
            "design_not_inherited", f"{stated.source.name} was fitted with --weights or --cluster, and this is not."
        )
    run.settings = settings = replace(settings, weights=design.weights, cluster=design.cluster) if design else settings
    return found, stated, settings


def _text_of(saved: Saved, kept: Sequence[str]) -> str:
    """The zeros of a sparse fit, or each item's main factor. A factor's purest, strongest item is its marker."""
    model, settings = saved.model, saved.result.settings
    if saved.origin.command in ("cfa", "invariance"):
        return str(saved.origin.settings["model"]) + _orthogonal_lines(saved.origin.settings)
    sizes, is_sparse = np.abs(model.standardized_loadings), saved.result.command in ("sparse", "penalized")
    general = np.arange(sizes.shape[1]) == rotated_general(model, settings.get("rotation"))
    main = np.where(general, -1, sizes).argmax(axis=1)
    free = (sizes > 0) & (is_sparse | general | (np.arange(sizes.shape[1]) == main[:, None]))
    free &= np.isin(model.variables, kept)[:, None]
    lines, names = [], []
    for name, own, loadings in zip(model.factors, free.T, model.standardized_loadings.T, strict=True):
        if len(members := np.flatnonzero(own)):
            marker = max(members, key=lambda at: (loadings[at] > 0, free[at].sum() == 1, loadings[at]))
            names.append(spelt(name + "_" * (name in model.variables)))
            listing = (spelt(model.variables[at]) for at in (marker, *members[members != marker]))
            lines.append(f"{names[-1]} =~ {' + '.join(listing)}")
    if general.any() or (is_sparse and not settings["oblique"]):
        lines += [f"{first} ~~ 0*{second}" for first, second in combinations(names, 2)]
    alone = (spelt(name) for name, own in zip(model.variables, free, strict=True) if name in kept and not own.any())
    return "\n".join([*lines, *(f"{name} ~~ {name}" for name in alone)])


def _orthogonal_lines(settings: Mapping[str, Any]) -> str:
    """What --orthogonal added to a model, in its own syntax."""
    if settings["oblique"]:
        return ""
    stated = Stated.of(settings["model"])
    lower = {term.rhs for term in stated.terms if term.op == "=~"}
    said = [{term.lhs, term.rhs} for term in stated.terms if term.op == "~~"]
    pairs = combinations([name for name in stated.factors if name not in lower], 2)
    return "".join(f"\n{spelt(one)} ~~ 0*{spelt(other)}" for one, other in pairs if {one, other} not in said)


def read_items(
    data: Source, stated: Stated, settings: ColumnOptions, run: Run, carry: Sequence[str] = ()
) -> tuple[Rows | Matrix, Stated]:
    """The model's columns, and the model with its names spelt as the data spell them."""
    is_chosen = bool(settings.columns or settings.exclude)
    if both := {name.casefold() for name in carry} & {name.casefold() for name in stated.items}:
        raise UsageError(f"{listed(sorted(both))} cannot both name the groups and be an item of the model.")
    try:
        found = read_data(data, replace(settings, columns=settings.columns or tuple(stated.items)), run, carry)
    except UnknownColumn as error:
        if error.flag == "--columns" and not settings.columns and error.column in stated.items:
            _refuse_name(error.column, stated, error.cause)
        raise
    if is_chosen and stated.source is not None and not isinstance(stated.source.result, ConfirmedResult):
        stated = Stated.of(_text_of(stated.source, found.variables), stated.source)
    finder, spelling = Finder(found.variables), {}
    for name in stated.items:
        if not (places := finder.all(name)):
            where = " among those chosen by --columns and --exclude" * is_chosen
            _refuse_name(name, stated, f"there is no column '{name}'{where}.{suggestion(name, found.variables)}")
        spelling[name] = found.variables[places[0]]
    stated = stated.respelt(spelling)
    return with_columns(found, [at for at, name in enumerate(found.variables) if name in stated.items]), stated


def _refuse_name(name: str, stated: Stated, cause: str) -> NoReturn:
    if stated.source is not None:
        raise UsageError(f"The model of {stated.source.name} does not suit these data: {cause}")
    if "Did you mean" not in cause and (factor := suggestion(name, stated.factors)):
        cause = f"there is no column or factor '{name}'.{factor}"
    refuse_line(stated.items[name], cause)
