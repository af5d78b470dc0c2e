"""Results as a report: their pages, put in the order in which they are read, for HTML, Markdown or LaTeX to render."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from fa_cli.schema.results.base import Result
from fa_cli.schema.text import printable
from fa_cli.views.report.methods import methods, references
from fa_cli.views.summary import compose
from fa_cli.views.summary.fit_indices import fit_table
from fa_cli.views.summary.page import Grid, Page, Sentence
from fa_cli.views.summary.terminal import column_blocks, column_widths

LINE = 100
"""The characters of a table that fit across a sheet of paper."""
LONGEST_UNWRAPPED = 24


@dataclass
class Exhibit:
    """A numbered table."""

    number: int
    title: str
    grid: Grid
    note: str = ""

    @property
    def parts(self) -> list[Grid]:
        """A table too wide for the sheet goes on in further parts, each with the labels."""
        header, rows, labels = self.grid
        widths = [min(width, LONGEST_UNWRAPPED) for width in column_widths(self.grid)]
        return [
            Grid(
                [header[at] for at in own],
                [row if len(row) < len(header) else [row[at] for at in own] for row in rows],
                labels,
            )
            for own in column_blocks(widths, labels, LINE)
        ]


@dataclass
class Section:
    title: str
    result: Result | None = None
    findings: list[Sentence] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    body: list[Sentence | Exhibit] = field(default_factory=list)
    method: str = ""
    facts: list[str] = field(default_factory=list)
    """What was analysed, and what was decided for the user."""


@dataclass
class Report:
    sections: list[Section]
    references: list[str]
    """An asterisk starts or ends italics."""


def report_of(results: Mapping[str, Result], medium: Literal["notebook", "paper"] = "paper") -> Report:
    """A section for each result, under its name if there are several, and then their fit side by side."""
    numbers, sections, cited = count(1), [], set()
    for name, result in results.items():
        sections.append(section := _section(compose(result, Page(medium)), numbers))
        section.result, section.title = result, section.title + printable(f" ({name})") * (len(results) > 1)
        section.warnings = [printable(each.message) for each in result.warnings]
        section.facts += [printable(each.message) for each in result.notices if each.level == "note"]
        section.method, own = methods(result)
        cited |= own
    fits = {name: each.fit.indices for name, each in results.items() if each.fit.indices and each.fit.indices.df}
    if len(fits) > 1:
        (page := Page(medium)).heading("All models")
        page.heading("Fit of the Models")
        page.table(fit_table(fits), level=0.9)
        if len({(results[name].data["checksum"], results[name].data["variables"]) for name in fits}) > 1:
            page.note("They are not all of the same data.")
        sections.append(_section(page, numbers))
    return Report(sections, references(cited))


def _section(page: Page, numbers: Iterator[int]) -> Section:
    """A heading becomes the title of the tables below it, and stays a heading only above sentences of its own."""
    _, first, *blocks = page.blocks
    assert isinstance(first, Sentence)
    section, heading, is_shown = Section(first.text), None, False
    for block in blocks:
        last = section.body[-1] if is_shown else None
        if isinstance(block, Grid):
            if block.header:
                section.body.append(Exhibit(next(numbers), (heading or first).text, block))
                is_shown = True
        elif not isinstance(block, Sentence) or block.role == "gap":
            continue
        elif block.role == "heading":
            heading, is_shown = block, False
        elif block.role == "finding":
            section.findings.append(block)
        elif heading is None:
            section.facts.append(block.text)
        elif block.style == "dim" and isinstance(last, Exhibit):
            last.note = f"{last.note} {block.text}".strip()
        else:
            section.body += [block] if is_shown else [heading, block]
            is_shown = True
    return section
