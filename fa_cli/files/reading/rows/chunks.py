"""From a finished scan to Rows: the final choice of columns, now that all values are known, and the chunks."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import factorized, numpy_text
from fa_cli.files.reading.cells import group_name
from fa_cli.files.reading.columns.codes import refuse_missing_codes
from fa_cli.files.reading.columns.items import among_items, like_items, refuse_strays, row_counters
from fa_cli.files.reading.columns.plan import BESIDE, COUNTER, EMPTY, TEXT, refuse_duplicates
from fa_cli.files.reading.raw_table import note, quoted
from fa_cli.files.reading.rows.scan import ChosenRows, Scan
from fa_cli.files.reading.rows.spool import Spool
from fa_cli.files.reading.sources.frames import BLOCK_CELLS
from fa_cli.schema.data import Chunk, Origin, Rows
from fa_cli.schema.errors import DataError, Notice, listed
from fa_cli.schema.table import Table

IDS_CHECKED = 100_000
_FEWEST_ROWS_TO_GUESS = 30


def numeric_columns(scan: Scan) -> tuple[Array, dict[int, str]]:
    """Which of the scanned columns hold numbers, and why the others are left out, by position in the table."""
    plan, counts = scan.plan, dict(zip(scan.plan.numbers, scan.profile.count.tolist(), strict=True))
    reasons = {at: EMPTY for at, count in counts.items() if not count and at not in plan.required}
    words, faults = scan.words, []
    for at, count in words.words.items():
        is_suspect = at in plan.suspects or (at in plan.beside and scan.settings.columns in ((), ("*",)))
        is_numeric = at in plan.required or (counts.get(at, 0) + words.numbers[at] >= count and not is_suspect)
        faults += [words.first[at]] if is_numeric and at in words.first else []
        reasons[at] = plan.suspects.get(at, TEXT)
    if faults:
        raise DataError(min(faults)[2])
    return np.array([column for column, at in enumerate(plan.numbers) if at not in reasons], dtype=int), reasons


def _not_variables(scan: Scan, columns: Array, top: Array) -> dict[int, str]:
    """Row counters, and the columns named like ids or metadata whose values are unlike those of the rest."""
    plan, profile, positions = scan.plan, scan.profile[columns], np.array(scan.plan.numbers)[columns].tolist()
    is_suspect = np.array([at in plan.suspects for at in positions])
    asked = np.flatnonzero(is_suspect)
    unlike = asked[~like_items(top, profile, asked.tolist(), ~is_suspect)] if len(asked) else asked
    counters = np.flatnonzero(row_counters(top, profile, scan.spool.rows))
    return {positions[at]: plan.suspects.get(positions[at], COUNTER) for at in (*unlike, *counters)}


def _only_beside(scan: Scan, selection: ChosenRows, columns: Array, top: Array) -> dict[int, str]:
    """The columns that --where or --keep names, unless they vary and are chosen by --columns or like the items."""
    positions = np.array(scan.plan.numbers)[columns]
    if not (
        asked := np.array([at in scan.plan.beside and at not in scan.plan.required for at in positions.tolist()])
    ).any():
        return {}
    is_item = (selection.profile.low < selection.profile.high)[columns][asked]
    if not scan.settings.as_is and scan.settings.columns in ((), ("*",)):
        is_item &= among_items([scan.plan.names[at] for at in positions], top, scan.profile[columns], asked)
    return dict.fromkeys(positions[asked][~is_item].tolist(), BESIDE)


def rows_of(
    scan: Scan, model: Sequence[str] | None = None, known: Array | None = None, *, expects_counts: bool = False
) -> Rows:
    """`model` is the variables of a saved fit, if that chose the columns, and `known` the ranges that it saw.

    Columns and codes are judged on all the rows, so that every selection has the same. The origin has no paths yet.
    """
    plan, spool, settings, place = scan.plan, scan.spool, scan.settings, listed(scan.places, 3)
    columns, reasons = numeric_columns(scan)
    selection = ChosenRows(spool, scan.profile)
    if settings.given(("where", "half")):
        from fa_cli.files.reading.rows.selection import select

        selection = select(scan, settings)
    top = next(spool.regrouped(columns, max(BLOCK_CELLS // 4 // max(len(columns), 1), 20)))[0]
    guesses = model is None and not settings.as_is
    with np.errstate(all="ignore"):
        if len(columns) and model is None:
            reasons |= _not_variables(scan, columns, top) if guesses and settings.columns in ((), ("*",)) else {}
            reasons |= _only_beside(scan, selection, columns, top)
            is_kept = np.array([plan.numbers[column] not in reasons for column in columns])
            columns, top = columns[is_kept], top[:, is_kept]
        if not len(columns):
            raise DataError(_no_numbers(scan, reasons))
        positions, profile = [plan.numbers[column] for column in columns], scan.profile[columns]
        variables = tuple(plan.names[at] for at in positions)
        refuse_duplicates(variables, place)
        size = chunk_rows(len(columns))
        if model is None or spool.rows >= _FEWEST_ROWS_TO_GUESS:
            blocks = (values for values, _ in spool.regrouped(columns, size))
            refuse_missing_codes(variables, profile, top, blocks, settings, place, known)
        if guesses and not settings.columns:
            suspects = np.array([at in plan.suspects for at in positions])
            refuse_strays(plan.names, positions, top, profile, suspects, expects_counts=expects_counts)

    sampled = None
    if (plan.weights, plan.cluster) != (None, None):
        from fa_cli.files.reading.rows.design import DesignColumns

        sampled = DesignColumns(scan, selection.spool, columns, getattr(settings, "frequency_weights", False))

    def chunks() -> Iterator[Chunk]:
        start = 1
        for values, texts in selection.spool.regrouped(columns, size):
            design = sampled.of(texts, start - 1) if sampled else ()
            numbers = partial(np.arange, start, start := start + len(values), dtype=np.int64)
            numbers = numbers if selection.spool is spool else partial(np.from_dlpack, texts[-1])
            ids = numbers if plan.id is None else partial(numpy_text, texts[0])
            carried = tuple(text_or_none(texts[plan.texts.index(at)], group_name) for at in plan.carried)
            yield Chunk(values, ids, carried, *design)

    def kept_columns() -> Iterator[Table]:
        for _, texts in selection.spool.regrouped(columns[:0], size):
            yield Table.of({}, {plan.names[at]: text_or_none(texts[plan.texts.index(at)]) for at in plan.kept})

    reasons |= plan.left_out
    notices = (
        *scan.notices,
        *selection.notices,
        *_left_out_notices(scan, reasons),
        *_id_notices(scan, selection.spool),
    )
    if (kept := [plan.names[at] for at in positions if at in plan.suspects]) and not expects_counts:
        message = f"Analysed {listed(kept)}, named like ids or metadata but with the values of items. See --exclude."
        notices += (Notice("columns_kept", message),)
    if model is None and not settings.columns and (both := [plan.names[at] for at in positions if at in plan.beside]):
        message = f"Analysed {listed(both)}, named in another option but like the items. See --exclude."
        notices += (Notice("columns_kept", message),)
    used = {*positions, *plan.carried, plan.id, plan.weights, plan.cluster}
    left_out = [name for at, name in enumerate(plan.names) if at not in used and at not in plan.padding]
    carried = tuple(plan.names[at] for at in plan.carried)
    skipped = tuple(sorted(scan.skipped)) if scan.in_memory else ()
    origin = Origin(
        (),
        cache(lambda: checksum_of(variables, (values for values, _ in spool.regrouped(columns, size)))),
        tuple(left_out),
        tuple(dict.fromkeys(notices)),
        skipped=skipped,
        selected=selection.places,
        selection=selection.digest,
        kept=kept_columns if plan.kept else None,
    )
    ranges = np.array([selection.profile.low, selection.profile.high])[:, columns]
    return Rows(tuple(model or variables), chunks, origin, carried, ranges, design=sampled.design if sampled else None)


def text_or_none(text: Any, tidy: Callable[[str], str] = str) -> Array:
    """An Arrow array of text as objects, with None for an empty cell. Equal cells share one object."""
    distinct, which = factorized(text)
    return np.array([tidy(cell) if cell else None for cell in distinct], dtype=object).take(which)


def _no_numbers(scan: Scan, reasons: dict[int, str]) -> str:
    names = [scan.plan.names[at] for at, reason in sorted({**reasons, **scan.plan.left_out}.items()) if reason == TEXT]
    if not names:
        return f"No numeric columns of {scan.places[0]} are left to analyse. Choose them with --columns."
    return (
        f"There are no numeric columns in {scan.places[0]}: {listed([quoted(name) for name in names], 3)} "
        f"{'holds' if len(names) == 1 else 'hold'} text. Save answers as numbers, or check --delimiter and --skip-rows."
    )


def _left_out_notices(scan: Scan, reasons: dict[int, str]) -> list[Notice]:
    plan = scan.plan
    by_reason: dict[str, list[str]] = {}
    for at, reason in sorted(reasons.items()):
        if at not in plan.padding:
            by_reason.setdefault(reason, []).append(plan.names[at])
    if not by_reason:
        return []
    parts = "; ".join(f"{listed(names, 5)} ({reason})" for reason, names in by_reason.items())
    # The user expects a column to be analysed if --columns covers it, or if some of its cells are numbers.
    counts = dict(zip(plan.numbers, scan.profile.count.tolist(), strict=True))
    is_mixed = any(numbers or counts.get(at) for at, numbers in scan.words.numbers.items())
    is_surprise = scan.settings.columns not in ((), ("*",)) or is_mixed or COUNTER in by_reason
    if is_surprise or not plan.debatable.isdisjoint(reasons):
        return [Notice("columns_left_out", f"Left out these columns: {parts}. Naming one in --columns takes it.")]
    return [note("columns_left_out", f"Left out these columns: {parts}.")]


def _id_notices(scan: Scan, spool: Spool) -> list[Notice]:
    if scan.plan.id is None:
        return []
    name = scan.plan.names[scan.plan.id]
    notices = [note("id_column", f"Column {name} names the rows.")] if scan.plan.id_was_guessed else []
    ids = next(spool.regrouped(np.empty(0, dtype=int), IDS_CHECKED))[1][0]
    distinct, which = factorized(ids)
    if len(distinct) < len(ids):
        counts = np.bincount(which)
        first = int((counts > 1).argmax())
        message = (
            f"Ids are repeated in column {name}: {quoted(distinct[first])} is in {counts[first]} rows. "
            "Each row is analysed as a different unit."
        )
        notices.append(Notice("duplicate_ids", message))
    return notices


def chunk_rows(width: int) -> int:
    return max(BLOCK_CELLS // width, min(2 * width, 2048))


def checksum_of(variables: Sequence[str], blocks: Iterable[Array]) -> str:
    digest = hashlib.sha256("\n".join(variables).encode())
    for values in blocks:
        digest.update(values.T.data)
    return digest.hexdigest()
