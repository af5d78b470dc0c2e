"""The one pass over the input: every row is parsed, checked and kept."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import call
from typing import Any, NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers
from fa_cli.files.arrow import arrow_numbers, arrow_text, factorized, text_buffers
from fa_cli.files.escaping import unescaped
from fa_cli.files.reading.cells import NUMBER, WORD, Notation
from fa_cli.files.reading.columns.plan import TEXT, Plan, column_names, positions_of
from fa_cli.files.reading.columns.profile import Profile
from fa_cli.files.reading.raw_table import Block, RawTable
from fa_cli.files.reading.rows.ends import rows_around
from fa_cli.files.reading.rows.faults import Words, located, refuse_thousands
from fa_cli.files.reading.rows.spool import Spool
from fa_cli.files.reading.rows.summaries import subtotal_among
from fa_cli.files.reading.text.parsing import BadLineError
from fa_cli.schema.errors import DataError, Notice, listed
from fa_cli.schema.settings.input import ColumnOptions
from fa_cli.schema.text import noted

_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?", re.ASCII)


class ChosenRows(NamedTuple):
    spool: Spool
    """As the scan's, with each row's number among all the rows as one more text."""
    profile: Profile
    notices: tuple[Notice, ...] = ()
    digest: str = ""
    """Of the places of the rows. Empty if they are all the rows."""
    places: Array | None = None
    """From 0, for data in memory."""


def blocks_of(table: RawTable, numbers: Sequence[int], texts: Sequence[int], workers: Workers) -> Iterator[Block]:
    """The table's blocks, parsed on the workers' threads, with rows and lines counted from the top."""
    lines = rows = 0
    jobs = table.blocks(numbers, texts)
    try:
        for block in map(call, jobs) if table.is_whole else workers.stream(call, jobs):
            numbered = np.arange(rows, rows := rows + len(block))
            yield replace(block, rows=numbered, lines=None if block.lines is None else block.lines + lines)
            lines += block.line_count
    except BadLineError as error:
        raise DataError(f"Line {lines + error.line:,} of {table.place} {error.fault}") from None


@dataclass
class Scan:
    """Gathers the tables. The spool's numbers are `plan.numbers`, and its texts `plan.texts` and any weights."""

    plan: Plan
    spool: Spool
    workers: Workers
    settings: ColumnOptions
    is_strict: bool = True
    """Whether to stop for a row that may be a summary. Among rows to be scored, it does no harm."""
    in_memory: bool = False
    notices: list[Notice] = field(default_factory=list)
    places: list[str] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)
    """The place of every row that is taken out, counted through all the tables."""

    def __post_init__(self) -> None:
        self.words = Words(self.plan, self.places)
        self.profile = self._none = Profile.of(np.empty((0, len(self.plan.numbers))))

    @property
    def _takes_every_row(self) -> bool:
        """A table of patterns and their frequencies often starts with the least and the greatest of each column."""
        return self.settings.as_is or getattr(self.settings, "frequency_weights", False)

    def add(self, table: RawTable) -> None:
        numbers, texts = self._positions(table)
        self.places.append(table.place)
        self._above = self.spool.rows + len(self.skipped)
        self.notices += table.notices
        # Summary rows can be known only at the end, so the first block and the last two wait until then.
        ends: list[Block] = []
        between, first_part, before = self._none, len(self.spool.parts), self.spool.rows
        for parsed in blocks_of(table, [*numbers, *self._weights], texts, self.workers):
            ends += filter(len, [self._cleaned(parsed, table)])
            if len(ends) > 3:
                between = between.merged(self._keep(ends.pop(1), table, numbers, len(self.spool.parts)))
                self.workers.progress("Reading", self.spool.rows, None)
        self.workers.progress("Reading", 0, 0)
        are_not_data, notices = rows_around(ends, between, table, self._takes_every_row, self.is_strict)
        self.notices += [replace(each, level="warning") for each in notices] if self.in_memory else notices
        for at, block in enumerate(map(self._without, ends, are_not_data)):
            self._keep(block, table, numbers, len(self.spool.parts) if at else first_part, is_end=True)
        if self.spool.rows == before:
            raise DataError(f"{table.place} has no rows of data.")

    def _positions(self, table: RawTable) -> tuple[list[int], list[int]]:
        """Where a table has the plan's numbers, and its texts followed by the columns that seem to be text."""
        plan, names = self.plan, column_names(table)
        weights = [] if plan.weights is None else [plan.weights]
        wanted, worded = (
            [*plan.numbers, *plan.texts, *weights],
            [at for at, why in plan.left_out.items() if why == TEXT],
        )
        if names != plan.names:
            wanted = positions_of([plan.names[at] for at in wanted], names, table.place, f"{self.places[0]} has")
            worded = [at for at in worded if plan.names[at] in names]
            known = {*plan.names, *(names[at] for at in wanted)}
            if extra := [at for at, name in enumerate(table.names) if name and name not in known]:
                shown = listed([names[at] for at in extra])
                message = f"Left out {shown} of {table.place}: {self.places[0]} lacks them."
                is_surprise = not plan.required and any(table.head.mostly_numeric[extra])
                self.notices.append(Notice("extra_columns", message, "warning" if is_surprise else "note"))
        self._worded, self._weights = worded, [wanted.pop() for _ in weights]
        found = worded if names == plan.names else [names.index(plan.names[at]) for at in worded]
        return wanted[: len(plan.numbers)], [*wanted[len(plan.numbers) :], *found]

    def _without(self, block: Block, rows: Array) -> Block:
        self.skipped += (block.rows[rows] + self._above).tolist()
        return block.where(~rows) if rows.any() else block

    def _cleaned(self, block: Block, table: RawTable) -> Block:
        """The block without blank rows or missing codes, and with its text tidied."""
        self.notices += block.notices
        block = self._with_weights_apart(block) if self._weights else block
        texts = list(block.texts)
        for column, at in enumerate(self.plan.texts):
            texts[column] = _trimmed(texts[column], table)
            if at in (*self.plan.carried, *self.plan.beside) and at != self.plan.id:
                texts[column] = self._as_carried(texts[column], at, table)
        codes = table.notation.codes
        values = np.where(np.isin(block.values, codes), np.nan, block.values) if len(codes) else block.values
        block = replace(block, values=values, texts=texts)
        # Where rows have no ids, an empty one keeps its place, so that the row numbers of scores stay right.
        if self.plan.id is not None and (blank := np.diff(text_buffers(texts[0])[1]) == 0).any():
            for text in block.unread.values():
                blank &= ~text.astype(bool)
            block = self._without(block, blank & np.isnan(values).all(axis=1))
        return block

    def _with_weights_apart(self, block: Block) -> Block:
        """They were read as the last of the numbers, and no guess about the variables may see them."""
        last, weights = len(self.plan.numbers), block.values[:, -1].astype(float)
        if (at := self.plan.weights) is not None and at in self.plan.labels and (lost := np.isnan(weights)).any():
            text = block.texts[self.plan.texts.index(at)].filter(arrow_numbers(lost))
            weights[lost] = Notation().read(text.to_pylist())[0]
        unread = {column: text for column, text in block.unread.items() if column < last}
        return replace(block, values=block.values[:, :last], unread=unread, weights=weights)

    def _as_carried(self, text: Any, at: int, table: RawTable) -> Any:
        """A group or a covariate, with every missing cell empty and every decimal mark a point."""
        distinct, which = factorized(text)
        labels, notation = as_categories(distinct), table.notation
        if notation.decimal == ",":
            labels = [label.replace(",", ".") if _DECIMAL_COMMA.fullmatch(label) else label for label in labels]
        numbers, kinds = Notation().read(labels)
        missing = notation.missing.intersection(labels).difference(self.settings.not_na)
        # Among words, NA may be North America. A source with types has its own way to say that a cell is missing.
        for label in sorted(missing - {"", *notation.na}) if (kinds == WORD).sum() > (kinds == NUMBER).sum() else ():
            if self.settings.as_is or not table.is_text:
                missing -= {label}
                continue
            message = (
                f"'{label}' in column {self.plan.names[at]} was read as missing, so those rows have no group. "
                f"Give --not-na '{label}' if it is a group, or --na '{label}' if it is not."
            )
            self.notices.append(Notice("group_left_out", message))
        tidy = np.array(["" if label in missing else label for label in labels], dtype=object)
        tidy[(numbers[:, None] == notation.codes).any(axis=1)] = ""
        return text if tidy.tolist() == distinct else arrow_text(tidy[which].tolist())

    def _keep(self, block: Block, table: RawTable, numbers: list[int], part: int, *, is_end: bool = False) -> Profile:
        profile, plan = Profile.of(block.values), self.plan
        for column, text in block.unread.items():
            rows = np.flatnonzero(text)
            if len(repeats := rows[text[rows] == table.names[numbers[column]]]) and len(block.unread) > 1:
                where = located(block, repeats[0], table)
                raise DataError(f"The header is repeated in {where}. Delete it, or name each file separately.")
            self.words.count(plan.numbers[column], text, rows, block, table)
        for at, text in zip(self._worded, block.texts[len(plan.texts) :], strict=True) if not table.is_whole else ():
            self.words.count(at, text, np.flatnonzero(np.diff(text_buffers(text)[1])), block, table)
        if np.isinf(profile.low).any() or np.isinf(profile.high).any():
            row, column = np.argwhere(np.isinf(block.values))[0].tolist()
            value, where = block.values[row, column], located(block, row, table)
            name = plan.names[plan.numbers[column]]
            raise DataError(f"Column {name} has {value} in {where}. Correct it, or give --na {value}.")
        if table.may_group is not None:
            refuse_thousands(block, numbers, table.may_group, table)
        may_have_total = len(block) > 8 and (is_end or (profile.high > 2 * self.profile.high).any())
        is_guessing = self.is_strict and not self._takes_every_row
        if may_have_total and is_guessing and (row := subtotal_among(block.values)) is not None:
            raise DataError(
                f"There is a mean or a total among the data, in {located(block, row, table)}.\n"
                "Delete such rows, or give --as-is to analyse every row."
            )
        weights = [] if block.weights is None else [arrow_numbers(block.weights)]
        self.spool.insert(part, block.values, [*block.texts[: len(plan.texts)], *weights])
        self.profile = self.profile.merged(profile)
        return profile


def as_categories(labels: list[str]) -> list[str]:
    """Labels that look alike made equal: a group must not split over how an accent or a space is stored."""
    return noted([unicodedata.normalize("NFC", label).replace("\u00a0", " ") for label in labels])


def _trimmed(text: Any, table: RawTable) -> Any:
    """Text without padding, and without the apostrophe that fa puts before a formula."""
    data, bounds = text_buffers(text)
    # As signed bytes, white space and all beyond ASCII are below the apostrophe. Few cells start or end with those.
    if not len(data) or data.take([bounds[:-1], bounds[1:] - 1], mode="clip").min() > ord("'"):
        return text
    from pyarrow import compute

    text = compute.utf8_trim_whitespace(text)
    is_escaped = table.is_text and compute.any(compute.starts_with(text, "'")).as_py()
    return arrow_text(unescaped(text.to_pylist())) if is_escaped else text
