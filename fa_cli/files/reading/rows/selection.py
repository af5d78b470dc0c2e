"""The rows that --where and --half choose, among all that were read and checked."""

import hashlib
import unicodedata
from itertools import compress
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import arrow_numbers, factorized
from fa_cli.files.columns import Finder
from fa_cli.files.reading.cells import Notation, group_name
from fa_cli.files.reading.columns.codes import USUAL_CODES, refuse_coded_group
from fa_cli.files.reading.columns.profile import Profile
from fa_cli.files.reading.raw_table import note, quoted
from fa_cli.files.reading.rows.conditions import CellTest, parse
from fa_cli.files.reading.rows.scan import ChosenRows, Scan, as_categories
from fa_cli.files.reading.rows.spool import Spool
from fa_cli.schema.errors import DataError, Notice, counted, listed
from fa_cli.schema.limits import MOST_REPEATED_ROWS
from fa_cli.schema.settings.input import CellOptions

MOST_GROUPS = 10_000


def select(scan: Scan, settings: CellOptions) -> ChosenRows:
    where = None if settings.where is None else _Where(scan, settings)
    spool, profile = Spool(in_memory=scan.in_memory), Profile.of(np.empty((0, len(scan.plan.numbers))))
    rows_before_gaps = np.sort(scan.skipped) - np.arange(len(scan.skipped))
    digest, held, start = hashlib.sha256(), [], 0
    splits = np.random.default_rng([settings.seed, *b"half"])
    for values, texts in scan.spool:
        numbers = np.arange(start, start := start + len(values), dtype=np.int64)
        # Places count the skipped rows too, since which rows are skipped depends on the columns.
        places = numbers + np.searchsorted(rows_before_gaps, numbers, "right")
        chosen = np.ones(len(values), dtype=bool) if where is None or not len(values) else where.holds(texts)
        if settings.half is not None and len(values):
            is_in, texts = _in_half(scan, places, texts, settings, splits)
            chosen &= is_in
        if chosen.any():
            own = [text.filter(arrow_numbers(chosen)) for text in (*texts, arrow_numbers(numbers + 1))]
            spool.insert(len(spool.parts), values := values[chosen].astype(float, copy=False), own)
            profile = profile.merged(Profile.of(values))
            digest.update(places[chosen].data)
            digest.update(b"" if scan.plan.weights is None else np.from_dlpack(own[-2]).data)
            held += [places[chosen]] * scan.in_memory
    asked = " with ".join(f"--{name} {value}" for name in ("where", "half") if (value := getattr(settings, name)))
    doubts = [] if where is None else where.doubts()
    if not spool.rows:
        why = f" {doubts[0].message}" if doubts else ""
        raise DataError(f"No row of {listed(scan.places, 3)} is left by {asked}.{why}")
    message = f"Took {spool.rows:,} of {counted(start, 'row')}, and left out {start - spool.rows:,}: {asked}."
    if where is not None and where.undecided:
        message += f" Among those left out, {where.undecided:,} lack a cell that is compared."
    notices = (*[note("rows_selected", message)] * (spool.rows < start), *doubts)
    return ChosenRows(
        spool,
        profile,
        notices,
        digest.hexdigest() * (spool.rows < start or bool(settings.half)),
        np.concatenate(held) if held else None,
    )


def groups_in(scan: Scan, column: str) -> list[str]:
    """Those of the chosen rows. Numbers go by value, so that 2 comes before 10."""
    at, labels = scan.plan.texts.index(Finder(scan.plan.names).all(column)[0]), set[str]()
    for _, texts in select(scan, scan.settings).spool:
        labels.update(map(group_name, factorized(texts[at])[0]))
        if len(labels) > MOST_GROUPS:
            raise DataError(f"Column {column} has over {MOST_GROUPS:,} values, which is too many groups for --by.")
    ordered = sorted(labels)
    return [ordered[at] for at in np.argsort(Notation().read(ordered)[0], kind="stable")]


def _in_half(
    scan: Scan, places: Array, texts: list[Any], settings: CellOptions, splits: np.random.Generator
) -> tuple[Array, list[Any]]:
    """Which rows are, and their texts and weights. A cluster stays whole, and a frequency is shared out."""
    if scan.plan.cluster is not None:
        labels, which = factorized(texts[scan.plan.texts.index(scan.plan.cluster)])
        coins = [
            hashlib.sha256(f"{settings.seed} {group_name(each)}".encode()).digest()[0] % 2
            for each in as_categories(labels)
        ]
        return np.array(coins)[which] + 1 == settings.half, texts
    if scan.plan.weights is None or not getattr(settings, "frequency_weights", False):
        return halves(places, settings.seed) == settings.half, texts
    # A faulty frequency stays as it is in both halves, to be refused later.
    counts = np.from_dlpack(texts[-1])
    is_sound = (counts >= 0) & (counts <= MOST_REPEATED_ROWS) & (np.floor(counts) == counts)
    first = splits.binomial(np.where(is_sound, counts, 0).astype(int), 0.5)
    counts = np.where(is_sound, first if settings.half == 1 else counts - first, counts)
    return counts != 0, [*texts[:-1], arrow_numbers(counts)]


def halves(places: Array, seed: int) -> Array:
    """1 or 2 for each of some rising places. A coin parts each pair of rows, so that the halves are equal in size.

    A row's half depends on its place and the seed alone, and stays the same when rows are added below.
    """
    pairs = places // 2
    stream = np.random.PCG64([seed, *b"half"]).advance(int(pairs[0]))
    coins = (stream.random_raw(int(pairs[-1] - pairs[0]) + 1) % 2).astype(int)
    return np.asarray(1 + (coins[pairs - pairs[0]] + places) % 2)


class _Where:
    """Tests one part of the rows after another, and remembers what the user should be told."""

    def __init__(self, scan: Scan, settings: CellOptions) -> None:
        self.condition, self.settings, finder = parse(settings.where or ""), settings, Finder(scan.plan.names)
        self.columns = {
            each: scan.plan.texts.index(finder.all(each.column)[0]) for each in self.condition.comparisons()
        }
        self.unseen: dict[CellTest, list[str]] = {
            each: [] for each in self.columns if each.sign in ("eq", "ne") and each.text
        }
        self.near: dict[CellTest, set[str]] = {each: set() for each in self.unseen if each.number is None}
        self.undecided = 0

    def holds(self, texts: list[object]) -> Array:
        cells = {column: factorized(texts[column]) for column in set(self.columns.values())}
        outcomes, has_gap = {}, np.False_
        for each, column in self.columns.items():
            labels, which = cells[column]
            tidy = each._replace(text=as_categories([each.text])[0])
            outcomes[each] = tidy.holds(labels)[which]
            has_gap = has_gap | np.array([not label for label in labels])[which]
            if each in self.near:
                wanted, unequal = _letters(each.text), compress(labels, ~tidy.equals(labels))
                self.near[each].update(label for label in unequal if wanted and _letters(label) == wanted)
            if each in self.unseen:
                self.unseen[each] = self.unseen[each] or sorted(filter(None, labels))
                if tidy.equals(labels).any():
                    del self.unseen[each]
        chosen = self.condition.holds(outcomes)
        self.undecided += int((has_gap & ~chosen).sum())
        for each, column in self.columns.items():
            if each.sign not in ("eq", "ne"):
                # An age of 999 must not pass for an adult's. A code in rows that are left out does no harm.
                labels, which = cells[column]
                counts = np.isin(Notation().read(labels)[0], USUAL_CODES, invert=True)
                counts[which[chosen]] = True
                refuse_coded_group(each.column, np.array(labels)[counts].tolist(), self.settings, "a value")
        return chosen

    def doubts(self) -> list[Notice]:
        """Of values that are nowhere in their column, or that it also has in other spellings."""
        absent = [
            f"Column {each.column} never has {quoted(each.text)}. "
            f"It has {listed(list(map(quoted, seen[:7])), 7) or 'no values'}{' and others' * (len(seen) > 7)}."
            for each, seen in self.unseen.items()
        ]
        spelt = [
            f"Column {each.column} has {listed(sorted(map(quoted, near)), 4)}, which are not {quoted(each.text)}."
            for each, near in self.near.items()
            if near
        ]
        return [
            *(Notice("value_not_found", each) for each in absent),
            *(Notice("other_spellings", each) for each in spelt),
        ]


def _letters(label: str) -> str:
    """Empty for a label of digits, in which every sign counts."""
    letters = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", label).casefold()))
    return "" if letters.isdigit() else letters
