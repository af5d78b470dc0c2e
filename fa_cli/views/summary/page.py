"""The one document of a Result: sentences and tables, for a terminal or a paper. No text is ever read as markup."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.table import Table
from fa_cli.schema.text import printable
from fa_cli.views.summary.terms import Heading, term_of

Cell: TypeAlias = str | tuple[str, str]
"""Text, or text and its rich style. Outside a terminal, only `bold` and `italic` show."""

_MOST_ROWS_ON_PAPER = 1_000


class Sentence(NamedTuple):
    text: str
    style: str = ""
    indent: int = 0
    role: Literal["plain", "heading", "finding", "gap"] = "plain"


class Grid(NamedTuple):
    header: list[tuple[str, str]]
    rows: list[list[tuple[str, str]]]
    """One of a single cell is a remark across the table."""
    labels: int
    """How many of the first columns are text."""


class Line(NamedTuple):
    """Drawn exactly as given, and only in a terminal."""

    cells: list[tuple[str, str]]


def number(value: Any, digits: int = 3) -> str:
    """A figure for reading. A missing one is a dash."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    return f"{value:.{digits}e}" if 1e7 <= abs(value) < math.inf else f"{value:z.{digits}f}"


@dataclass
class Page:
    medium: Literal["terminal", "notebook", "paper"] = "terminal"
    whole: bool = False
    """Whether the user asked for long tables in full."""
    width: int = 80
    texts: Mapping[str, str] = field(default_factory=dict)
    """The wording of items, which tables on paper show beside their names."""
    blocks: list[Sentence | Grid | Line] = field(default_factory=list)

    @property
    def paper(self) -> bool:
        """Whether to follow APA style."""
        return self.medium != "terminal"

    def gap(self) -> None:
        self.blocks.append(Sentence("", role="gap"))

    def say(self, sentence: str, style: str = "", *, indent: int = 0) -> None:
        """`indent` applies to its later lines. On paper, a `dim` one below a table is that table's note."""
        if sentence:
            self.blocks.append(Sentence(printable(sentence), style, indent))

    def hint(self, sentence: str, style: str = "dim") -> None:
        """For the terminal alone."""
        self.say(sentence * (not self.paper), style, indent=2)

    def note(self, sentence: str) -> None:
        """For paper alone."""
        self.say(sentence * self.paper, "dim")

    def finding(self, sentence: str, style: str = "", *, indent: int = 0) -> None:
        """A sentence that a report leads with."""
        if sentence:
            self.blocks.append(Sentence(printable(sentence), style, indent, "finding"))

    def heading(self, title: str, on_paper: str = "") -> None:
        """On paper it is the title of the tables below it."""
        self.gap()
        self.blocks.append(Sentence(printable(on_paper * self.paper or title), "bold", role="heading"))

    def draw(self, *cells: Cell) -> None:
        self.blocks.append(Line([*map(_styled, cells)]))

    def grid(self, header: Sequence[Cell], rows: Iterable[Sequence[Cell]], *, labels: int = 1) -> None:
        self.blocks.append(Grid([*map(_styled, header)], [[*map(_styled, row)] for row in rows], labels))

    def bounded(self, value: Any, digits: int = 2) -> str:
        """A figure that cannot pass 1, and so on paper has no leading zero."""
        return re.sub(r"^(-?)0\.", r"\1.", number(value, digits)) if self.paper else number(value, digits)

    def chance(self, value: float) -> str:
        return ("< " if self.paper else "<") * (value < 0.001) + self.bounded(max(value, 0.001), 3)

    def more(self, count: int) -> tuple[str, str]:
        return f"... {count:,} more ({'the result has' if self.paper else '-v shows'} all)", "dim"

    def some(self, count: int, most: int, ranked: Sequence[Array] = ()) -> Iterator[int | Cell]:
        """The numbers of the rows to show, and a remark where some are left out.

        Each of the `ranked` lists has its strongest rows first. It keeps its weakest too: a user may want to drop them.
        """
        most = count if self.whole else _MOST_ROWS_ON_PAPER if self.medium == "paper" else most
        if not ranked:
            yield from [*range(min(count, most)), *[self.more(count - most)] * (count > most)]
        each = max(4, most // max(len(ranked), 1) - 1) if count > most else count
        for rows in (own.tolist() for own in ranked):
            cut = [*rows[: each // 2], self.more(len(rows) - each), *rows[each // 2 - each :]]
            yield from cut if len(rows) > each + 1 else rows

    def table(
        self,
        table: Table,
        digits: int = 3,
        *,
        most: int = 40,
        ranked: Sequence[Array] = (),
        kind: Heading | None = None,
        level: float = 0.95,
    ) -> None:
        """A table of a Result, cut as `some` does. `kind` is that of columns which the user named, such as factors."""
        picked = list(self.some(len(table), most, ranked))
        shown = table.take([at for at in picked if isinstance(at, int)])
        if self.paper:
            header, columns, labels = self._published(shown, kind, level)
        else:
            header, labels = list(table.names), table.labels
            columns = [[number(value, digits) for value in column.tolist()] for column in shown.columns]
        cells = zip(*columns, strict=True)
        rows: list[Sequence[Any]] = [next(cells) if isinstance(at, int) else [at] for at in picked]
        if self.paper and ranked and labels > table.labels > 1:
            # The first label goes above its rows, to leave the width to the wording.
            spanned = ([[(row[0], "italic")]] * bool(row[0]) + [row[1:]] if row[1:] else [row] for row in rows)
            header, rows, labels = header[1:], [row for own in spanned for row in own], labels - 1
        self.grid(header, rows, labels=labels)

    def _published(self, table: Table, kind: Heading | None, level: float) -> tuple[list[Cell], list[list[Any]], int]:
        """With the field's own headings, item texts, and limits paired in brackets."""
        header: list[Cell] = []
        columns: list[list[Any]] = []
        labels, term = table.labels, Heading("")
        for at, (name, cells) in enumerate(zip(table.names, (each.tolist() for each in table.columns), strict=True)):
            is_own = kind is None or at < table.labels
            if is_own and name.endswith("upper") and table.names[at - 1].endswith("lower"):
                pairs = zip(columns.pop(), (self._figure(cell, term) for cell in cells), strict=True)
                header[-1] = f"{100 * level:g}% CI" + ", singly" * name.startswith("cpi")
                columns.append(["-" if low == high == "-" else f"[{low}, {high}]" for low, high in pairs])
                continue
            # Limits have the form of the figure before them.
            term = term if is_own and name.endswith("lower") else term_of(name) if is_own or not kind else kind
            header.append((term.title, "italic" * term.is_symbol) if is_own else name)
            columns.append([self._figure(cell, term) for cell in cells])
            if term.salient < 1:
                columns[-1] = [
                    (text, "bold" * (round(abs(cell), 2) >= term.salient))
                    for text, cell in zip(columns[-1], cells, strict=True)
                ]
            if at < table.labels - 1 and at == 0 and name in ("scale", "factor", "group"):
                columns[0] = [cell * (cell != above) for above, cell in zip([None, *cells], columns[0], strict=False)]
            if name == "variable" and at < table.labels and any(cell in self.texts for cell in cells):
                header.append("Wording")
                columns.append([self.texts.get(cell, "") for cell in cells])
                labels += 1
        return header, columns, labels

    def _figure(self, value: Any, term: Heading) -> str:
        if not isinstance(value, float) or math.isnan(value):
            return ("no", "yes")[value] if isinstance(value, bool) else number(value)
        if term.title == "p":
            return self.chance(value)
        if term.title.endswith("%"):
            return number(100 * value, 1)
        return self.bounded(value, term.digits) if term.is_bounded else number(value, term.digits)


def _styled(cell: Cell) -> tuple[str, str]:
    return (printable(cell), "") if isinstance(cell, str) else (printable(cell[0]), cell[1])
