"""A report as one page that needs no network, or as a notebook's output."""

import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, Template

from fa_cli.schema.results.base import Result
from fa_cli.schema.table import Table
from fa_cli.schema.text import SIGNATURE, printable
from fa_cli.version import __version__
from fa_cli.views.report import LONGEST_UNWRAPPED, Report, report_of
from fa_cli.views.summary.page import Grid, number

_MOST_ROWS = 500
_MOST_COLUMNS = 40
_MOST_CELLS = 10_000


@cache
def _template() -> Template:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["printable"] = printable
    text = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(text, {"longest": LONGEST_UNWRAPPED, "made_by": (SIGNATURE, __version__)})


def render(report: Report) -> str:
    return _template().render(report=report, is_page=True, figures=_figures, stored=_stored, facts=_flat)


def notebook_html(result: Result) -> str:
    return _template().render(report=report_of({"": result}, "notebook"), is_page=False)


def _figures(result: Result) -> list[tuple[str, str]]:
    """Each plot's caption and drawing. HTML needs none of the prologue, namespaces and metadata of an SVG file."""
    from fa_cli.views.plots import plots

    figures = []
    for plot in plots(result, "svg"):
        opening, body = "<svg".join(["", plot.content.decode().split("<svg", 1)[1]]).split(">", 1)
        opening, body = re.sub(r' xmlns(:\w+)?="[^"]*"', "", opening), re.sub(r"(?s)<metadata>.*?</metadata>", "", body)
        figures.append((plot.caption, f"{opening}>{body}"))
    return figures


def _stored(result: Result, name: str) -> tuple[Grid, str]:
    """The start of a table as the folder has it, and a remark if that is not all."""
    total, kept = 0, []
    for chunk in result.tables[name].chunks():
        if total < _MOST_ROWS:
            kept.append(chunk.head(_MOST_ROWS))
        total += len(chunk)
    whole = Table.joined(kept)
    labels, columns = whole.labels, len(whole.value_names)
    width = min(columns, _MOST_COLUMNS)
    shown = whole.select(whole.value_names[:width]).head(min(_MOST_ROWS, _MOST_CELLS // max(width, 1)))
    cuts = [f"{len(shown):,} of {total:,} rows"] * (len(shown) < total)
    cuts += [f"{width} of {columns:,} columns"] * (width < columns)
    rows = [[*row[:labels], *map(_cell, row[labels:])] for row in shown.rows()]
    header, *cells = ([(printable(cell), "") for cell in row] for row in (shown.names, *rows))
    return Grid(header, cells, labels), f"The first {' and '.join(cuts)}. The result folder has the rest." * bool(cuts)


def _cell(value: Any) -> str:
    return "0" if value == 0 and value is not False else number(value)


def _flat(section: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    """Nested facts under dotted names. Lists of records are left to the tables."""
    facts: dict[str, str] = {}
    for key, value in section.items():
        if isinstance(value, dict) and key != "item_texts":
            facts |= _flat(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            if value and not isinstance(value[0], dict | list):
                more = " ..." if len(value) > _MOST_COLUMNS else ""
                facts[prefix + key] = ", ".join(map(_fact, value[:_MOST_COLUMNS])) + more
        elif value is not None and key != "item_texts":
            facts[prefix + key] = _fact(value)
    return facts


def _fact(value: Any) -> str:
    return f"{value:.7g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
