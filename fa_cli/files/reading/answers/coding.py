"""Turning a table's worded and labelled answers into numbers, before its columns are chosen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress
from typing import Any, cast

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import factorized
from fa_cli.files.columns import Finder
from fa_cli.files.reading.answers.blocks import blocks_among, may_be_item, refuse_worded
from fa_cli.files.reading.answers.cells import labelled_points, on_scale
from fa_cli.files.reading.answers.words import MOST_ANSWERS, folded, is_non_answer
from fa_cli.files.reading.cells import DECORATED, MISSING, NUMBER, WORD, Cells
from fa_cli.files.reading.columns.plan import chosen_among, column_names, plan_columns
from fa_cli.files.reading.columns.profile import is_whole
from fa_cli.files.reading.raw_table import Block, RawTable, note
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import BadValue, DataError, Notice, UsageError, listed
from fa_cli.schema.settings.input import ColumnOptions


@dataclass
class Coding:
    """Serves every table of one data set, and keeps by name what they say about their columns."""

    settings: ColumnOptions
    carry: Sequence[str] = ()
    variables: Sequence[str] | None = None
    scales: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The answers of each worded column, lowest first. A saved fit gives its own."""
    takes_weights: bool = False

    def __post_init__(self) -> None:
        self.chosen, self.asked = self.variables, self.settings
        self.declared: dict[str, str | None] = {}
        self.labels: dict[str, dict[float, str]] = {}
        self.texts: dict[str, str] = {}
        self.na = {folded(word) for word in self.settings.na}
        scales = ",".join(word.replace(",", "") for word in self.settings.answers).split(";")
        self.given = sorted((tuple(filter(None, map(str.strip, each.split(",")))) for each in scales if each), key=len)
        if any(len({*map(folded, scale)}) < max(len(scale), 2) for scale in self.given):
            raise BadValue("answers", "must list two or more answers, each once. Put a semicolon between two scales.")

    def coded(self, table: RawTable) -> RawTable:
        names, book, head = column_names(table), table.codebook, table.head
        notices, is_first = self._declared_design(table, names), self.chosen is None
        wanted, named = self._wanted(table, names)
        self.texts = {names[at]: text for at, text in book.texts.items()} | self.texts
        self.labels |= {names[at]: dict(labels) for at, labels in book.labels.items()}
        is_worded = np.asarray((head.kinds >= DECORATED).any(axis=0))
        answers = {
            at: set(map(folded, compress(head.labels(at), head.kinds[:, at] >= NUMBER))) - self.na
            for at in wanted
            if is_worded[at] or self.given or names[at] in self.scales
        }
        few = {at for at in answers if is_worded[at] and (len(answers[at]) <= MOST_ANSWERS or at in book.categories)}
        blocks, numeric = blocks_among({at: answers[at] for at in few}), int(head.mostly_numeric[wanted].sum())
        # A lone column of ordered or labelled words, such as education, is an item only where most are such.
        items = named.union(*blocks)
        items |= few if 2 * len(few - items) > len(few) + numeric else set()
        for at, own in answers.items():
            self._choose(names[at], own, book.categories.get(at, ()) if at in items & few else (), is_worded[at])
        text = {at for at in answers if head.only_words[at] and at not in items and names[at] not in self.scales}
        if self.given and not self.scales and not blocks:
            raise DataError(f"No column of {table.place} has the words of --answers.")
        head = self._coded_head(table, {at: names[at] for at in answers if at not in text})
        # One word among numbers is a stray, which the scan reports with its row.
        still = {at for at in few if len({*map(folded, head.text[head.kinds[:, at] == WORD, at])}) > 1}
        ticked = {at for block in blocks for at in block if head.only_words[at]}
        blocks = blocks_among({at: answers[at] for at in still})
        if not self.settings.as_is:
            refuse_worded(table, blocks, numeric, self.given)
            if is_first and self.given and not self.settings.columns:
                notices += self._without_measurements(table._replace(head=head), names)
        lone = [at for at in text if at in book.categories or (at in few and may_be_item(at, names, answers))]
        if lost := [names[at] for at in sorted(ticked.union(lone, *blocks))]:
            message = f"Left out {listed(lost)}, which may be items. --columns and --answers can bring them in."
            notices.append(Notice("answers_left_out", message))

        def jobs(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Callable[[], Block]]:
            columns = {column: (names[at], at) for column, at in enumerate(numbers) if at not in text}
            return (partial(self._coded_block, job, table, columns) for job in table.blocks(numbers, texts))

        return table._replace(head=head, blocks=jobs, notices=(*table.notices, *notices))

    def finished(self, rows: Rows) -> Rows:
        if any(self.labels.values()) and not self.settings.as_is:
            from fa_cli.files.reading.answers.labels import refuse_non_answers

            refuse_non_answers(rows, self.labels, self.settings, self.variables is None)
        scales = {name: self.scales[name] for name in rows.variables if name in self.scales}
        texts = {name: self.texts[name] for name in rows.variables if name in self.texts}
        lists = "; ".join(dict.fromkeys(map(", ".join, scales.values())))
        notices = rows.origin.notices + (note("answers", f"Numbered these answers from 1: {lists}."),) * bool(lists)
        origin = replace(rows.origin, answers=scales or None, item_texts=texts or None, notices=notices)
        return replace(rows, origin=origin)

    def _declared_design(self, table: RawTable, names: list[str]) -> list[Notice]:
        """A file's own weight and cluster are used, unless the user names others or sets them aside."""
        notices, asked = [], self.asked
        for role, at in (("weights", table.codebook.weight), ("cluster", table.codebook.cluster)):
            name, given = None if at is None else names[at], getattr(asked, role, None)
            is_aside = given == "" or asked.as_is or folded(name or "") in map(folded, asked.exclude)
            if not given and not is_aside and self.declared.setdefault(role, name) != name:
                raise DataError(f"The files do not all declare the same {role}. Name the column with --{role}.")
            if given or name is None:
                continue
            fact = f"{table.place} declares {name} as its {role}"
            if is_aside:
                self.settings = replace(self.settings, exclude=(*self.settings.exclude, name))
                level: Any = "warning" if self.variables is None else "note"
                notices.append(Notice("weight_ignored", f"{fact}, which is not used here.", level))
            elif self.takes_weights:
                self.settings = replace(self.settings, **cast(Any, {role: name}))
                notices.append(note("declared_weight", f"{fact}, which is used."))
            else:
                raise DataError(f"{fact}, and this command takes none. Give --exclude '{name}' to do without.")
        if getattr(asked, "frequency_weights", False) and not getattr(self.settings, "weights", None):
            raise UsageError("--frequency-weights says what the weights mean. Name their column with --weights.")
        return notices

    def _wanted(self, table: RawTable, names: list[str]) -> tuple[list[int], set[int]]:
        """The columns that may be variables, and those asked for by name. `names` are respelt as first met."""
        finder, settings = Finder(column_names(table)), self.settings
        named = {at for name in self.variables or settings.columns for at in finder.all(name)}
        design = (getattr(settings, name, None) for name in ("weights", "cluster"))
        beside = {at for name in (*self.carry, settings.id, *design) if name for at in finder.all(name)}
        if self.chosen is None:
            wanted = set(chosen_among(names, settings)) - beside
            self.chosen = [names[at] for at in wanted]
        else:
            spelt = {at: name for name in self.chosen for at in finder.all(name)}
            wanted, names[:] = set(spelt), [spelt.get(at, name) for at, name in enumerate(names)]
        if cells := [cell for at, cell in table.codebook.unsaved.items() if at in wanted or at in beside]:
            raise DataError(
                f"The formula in cell {cells[-1]} of {table.place} has no saved value. Open the workbook in a "
                "spreadsheet program and save it, or leave the column out with --exclude."
            )
        return sorted(wanted), named

    def _without_measurements(self, table: RawTable, names: list[str]) -> list[Notice]:
        """--answers says what the items are, so a few columns that are no ratings, such as age, are left out."""
        numbers, values = plan_columns(table, self.settings, self.carry).numbers, table.head.numbers
        is_rating = is_whole(values) & ~(np.abs(values) > MOST_ANSWERS).any(axis=0)
        others = [names[at] for at in numbers if not is_rating[at] and names[at] not in self.scales]
        if not 0 < len(others) < len(self.scales):
            return []
        self.settings = replace(self.settings, exclude=(*self.settings.exclude, *others))
        message = f"Left out {listed(others)}, which are not ratings like the worded items. --columns '*' takes them."
        return [Notice("columns_left_out", message)]

    def _choose(self, name: str, answers: set[str], categories: Sequence[str], is_worded: bool) -> None:
        """The scale with most of a column's answers: on a tie the one it had, then the shortest."""
        own = tuple(word for word in categories if folded(word) not in self.na)
        scales = [self.scales.get(name, ()), *self.given, own]
        shared = [len(answers & set(map(folded, scale))) for scale in scales]
        if max(shared) >= max(len(answers) / (2 if is_worded else 1), 1):
            self.scales[name] = scales[int(np.argmax(shared))]
            if self.scales[name] is own:
                self.labels[name] = {at: word for at, word in enumerate(own, 1) if is_non_answer(word)}

    def _coded_head(self, table: RawTable, columns: dict[int, str]) -> Cells:
        head = Cells(table.head.text, table.head.numbers.copy(), table.head.kinds.copy())
        for at, name in columns.items():
            unread = np.where(head.kinds[:, at] >= DECORATED, head.text[:, at], np.array(None))
            head.numbers[:, at], left = self._numbers(name, head.numbers[:, at], unread, table)
            head.kinds[unread != left, at] = np.where(np.isnan(head.numbers[unread != left, at]), MISSING, NUMBER)
        return head

    def _coded_block(self, job: Callable[[], Block], table: RawTable, columns: dict[int, tuple[str, int]]) -> Block:
        block = job()
        if not (block.unread or self.scales or (self.labels and self.na)):
            return block
        values, unread = np.array(block.values, order="F"), dict(block.unread)
        for column, (name, at) in columns.items():
            if column in unread or name in self.scales or name in self.labels:
                cells = unread.pop(column) if column in unread else np.full(len(block), None)
                if not table.head.is_used[at]:
                    self._choose(name, {folded(cell) for cell in set(cells) if cell} - self.na, (), True)
                values[:, column], left = self._numbers(name, values[:, column], cells, table)
                unread |= {column: left} if left.any() else {}
        return replace(block, values=values, unread=unread)

    def _numbers(self, name: str, values: Array, cells: Array, table: RawTable) -> tuple[Array, Array]:
        """A column's values with those of its unread `cells`, and the cells that are still unread."""
        distinct, which = factorized(cells.tolist())
        absent = {word: np.nan for word in distinct if word and self.na and folded(word) in self.na}
        words = [word for word in distinct if word and word not in absent]
        if name in self.scales:
            values, found = on_scale(name, values, words, self.scales[name], table)
        else:
            labelled = labelled_points(words, values)
            self.labels.setdefault(name, {}).update(labelled.values())
            found = {word: point for word, (point, _) in labelled.items()}
        is_found = np.array([word in found or word in absent for word in distinct], dtype=bool)[which]
        values = np.where(is_found, np.array([found.get(word, np.nan) for word in distinct])[which], values)
        codes = [code for code, label in self.labels.get(name, {}).items() if folded(label) in self.na]
        return np.where(np.isin(values, codes), np.nan, values), np.where(is_found, np.array(None), cells)
