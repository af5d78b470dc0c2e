"""A report in Markdown, with the pipe tables that GitHub, pandoc and Quarto read."""

import re
from collections.abc import Iterator

from fa_cli.schema.text import SIGNATURE
from fa_cli.version import __version__
from fa_cli.views.report import Exhibit, Report
from fa_cli.views.summary.page import Grid
from fa_cli.views.summary.terminal import column_widths

# Also what some dialects make a formula, citation, link or dash of.
_MARKUP = re.compile(r"[\\`*_{}>|$~^#@]|[<&:](?! )|(?<=www)\.|(?<=-)-")
_LINK_MIDDLE = re.compile(r"\](?=[(\[:])")
"""It takes an entity, since a backslash before a bracket starts a formula in a notebook."""
_LIST_MARK = re.compile(r"^(\(?\w*(?=[.)] )|(?=[-+:] ))")


def render(report: Report) -> str:
    return "\n\n".join([f"<!-- {SIGNATURE} -->", *_paragraphs(report), f"Made with fa {__version__}.", ""])


def _paragraphs(report: Report) -> Iterator[str]:
    for section in report.sections:
        yield f"# {_text(section.title)}"
        yield from ["\n".join(f"- {_sentence(each.text, each.style)}" for each in section.findings)] * bool(
            section.findings
        )
        yield from (f"> **Warning:** {_text(warning)}" for warning in section.warnings)
        for block in section.body:
            if isinstance(block, Exhibit):
                yield from (f"**Table {block.number}**", _text(block.title, "italic"), *map(_table, block.parts))
                yield from [f"*Note.* {_text(block.note)}"] * bool(block.note)
            else:
                yield f"### {_text(block.text)}" if block.role == "heading" else _sentence(block.text, block.style)
        if section.method or section.facts:
            yield from ("## Method", _text(section.method)) if section.method else ["## Data"]
            yield "\n".join(f"- {_sentence(fact)}" for fact in section.facts)
    yield from ["# References", *report.references] * bool(report.references)


def _text(text: str, style: str = "") -> str:
    mark = "" if not text.strip() else "**" if "bold" in style else "*" * ("italic" in style)
    return mark + _LINK_MIDDLE.sub("&#93;", _MARKUP.sub(r"\\\g<0>", text.strip())) + mark


def _sentence(text: str, style: str = "") -> str:
    return _LIST_MARK.sub(r"\1\\", _text(text, style), count=1)


def _table(grid: Grid) -> str:
    """Pandoc gives each column a share of the page by its dashes."""
    rule = [
        ":" + "-" * min(width + 2, 50) if at < grid.labels else "-" * (width + 2) + ":"
        for at, width in enumerate(column_widths(grid))
    ]
    header, *rows = (
        [_text(*cell) for cell in row] + [""] * (len(rule) - len(row)) for row in (grid.header, *grid.rows)
    )
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
