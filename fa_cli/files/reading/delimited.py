"""CSV and its kin as a Table."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from fa_cli.files.reading.cells import BLANK, DECORATED, NUMBER, Cells, Notation
from fa_cli.files.reading.dialect import Dialect, find_decimal, find_dialect
from fa_cli.files.reading.inputs import Input
from fa_cli.files.reading.layout import Layout, find_layout
from fa_cli.files.reading.parsing import Parser, unclosed_quote
from fa_cli.files.reading.table import Block, Table, head_rows, note, quoted, refuse_too_wide, tidy_names
from fa_cli.files.reading.text import PIECE_BYTES, as_utf8, first_lines, open_quote, pieces
from fa_cli.model.errors import DataError, Notice, counted
from fa_cli.model.settings.input import FileOptions

_BYTES_PER_COLUMN = 1500
"""In a piece of a wide file: Arrow's cost for each column must be spread over enough rows."""


def delimited_table(source: Input, settings: FileOptions, notation: Notation) -> Table:
    place, skipped = source.place, settings.skip_rows or 0
    lines = first_lines(source, settings.encoding)
    declared = lines[0].strip('"')[4:5] if lines[0].strip('"').lower().startswith("sep=") else ""
    skipped = max(skipped, 1) if declared else skipped
    dialect = find_dialect(lines[skipped:] or lines[-50:], settings.delimiter or declared or None)
    delimiter = dialect.delimiter.encode()
    with closing(pieces(source, settings.encoding, delimiter, PIECE_BYTES)) as stream:
        start, is_whole = next(stream)
    records, ends, has_more = _first_records(_below(as_utf8(start, place), skipped), dialect, skipped, place)
    cells = Cells.of(records, notation)
    if not (cells.kinds != BLANK).any():
        raise DataError(f"{place} is empty" + (f" below line {skipped}." if skipped else "."))
    layout = find_layout(cells, settings.header, settings.skip_rows is not None, place)
    has_content = (cells.kinds != BLANK).any(axis=1)
    body = [record for at, record in enumerate(records) if at >= layout.first and has_content[at]]
    if not body:
        raise DataError(f"{place} has no rows of data below its header.")
    names, width = _names(records, layout, body)
    head = Cells.of([*body, [""] * len(names)], notation)[:-1, : len(names)]
    if not notation.stated and (decimal := find_decimal(head, dialect.delimiter, place)) != notation.decimal:
        notation = replace(notation, decimal=decimal)
        head = Cells.of([*body, [""] * len(names)], notation)[:-1, : len(names)]
    above = skipped + (ends[layout.first - 1] if layout.first else 0)
    is_plain = (head.kinds == NUMBER).any(axis=0) & (head.kinds < DECORATED).all(axis=0)

    def blocks(numbers: Sequence[int], texts: Sequence[int]) -> Iterator[Callable[[], Block]]:
        parser = Parser(place, dialect, notation, width, is_plain, numbers, texts)
        size = max(PIECE_BYTES, min(width * _BYTES_PER_COLUMN, 16 * PIECE_BYTES))
        for number, (piece, is_last) in enumerate(pieces(source, settings.encoding, delimiter, size)):
            lines_above = 0 if number else above
            yield partial(parser.block, _below(piece, lines_above), lines_above, is_last)

    return Table(
        place=place,
        names=names,
        head=head,
        is_whole=is_whole and not has_more,
        blocks=blocks,
        notation=notation,
        has_header=layout.header is not None,
        is_text=True,
        notices=_notices(records, layout, place),
    )


def _below(data: bytes, lines: int) -> bytes:
    if not lines:
        return data
    parts = data.split(b"\n", min(lines, len(data)))
    return parts[lines] if len(parts) > lines else b""


def _first_records(data: bytes, dialect: Dialect, above: int, place: str) -> tuple[list[list[str]], list[int], bool]:
    """Enough records to see the layout by, the line that each ends on, and whether there are more."""
    reader = dialect.records(line.decode().replace("\r", "") for line in io.BytesIO(data))
    records: list[list[str]] = []
    ends: list[int] = []
    rows, width, failure = 0, 1, None
    try:
        for record in reader:
            if rows > head_rows(width) + 4:
                return records, ends, True
            refuse_too_wide(width := max(width, len(record)), place)
            rows += 2 * len(record) > width
            records.append(record)
            ends.append(reader.line_num)
    except csv.Error as error:
        failure = DataError(f"Cannot read line {above + reader.line_num:,} of {place}: {error}.")
    if (failure or reader.line_num > len(records)) and (at := open_quote(data, dialect.delimiter.encode())) is not None:
        failure = DataError(f"Line {above + data.count(10, 0, at) + 1:,} of {place} {unclosed_quote(data, at)}")
    if failure:
        raise failure
    return records, ends, False


def _names(records: list[list[str]], layout: Layout, body: list[list[str]]) -> tuple[list[str], int]:
    """The column names, and how many cells each row must have."""
    width = Counter(map(len, body)).most_common(1)[0][0]
    longest = max(map(len, body))
    if layout.header is None:
        is_triangle = len(set(map(len, body))) > max(2, len(body) // 2)
        return [f"V{at + 1}" for at in range(longest if is_triangle else width)], longest if is_triangle else width
    names = tidy_names(records[layout.header])
    # numpy writes its header as a comment.
    names = names[1:] if names[0] == "#" and len(names) > longest else [names[0].removeprefix("# "), *names[1:]]
    is_triangle = len(set(map(len, body))) > max(2, len(body) // 2)
    firsts = [record[0].strip() for record in body]
    if is_triangle:
        is_short = bool(names[0]) and bool(set(firsts) & set(names)) and firsts[0] in names[:2]
    else:
        is_short = width == len(names) + 1 and any(record[-1].strip() for record in body if len(record) == width)
        is_short &= len(set(firsts)) == len(firsts) or names[0] == ""
    if is_short:
        # R gives its column of row labels no cell in the header.
        names = ["", *names]
    for record in records[layout.header + 1 : layout.first][:1]:
        names = [name or "".join(tidy_names(record[at : at + 1])) for at, name in enumerate(names)]
    if is_triangle:
        return names + [""] * (longest - len(names)), len(names)
    named = max((at + 1 for at, name in enumerate(names) if name), default=0)
    ends_blank = not any(cell.strip() for record in body if len(record) == width for cell in record[len(names) :])
    if named <= width and ends_blank:
        return (names + [""] * width)[:width], width
    return names, len(names)


def _notices(records: list[list[str]], layout: Layout, place: str) -> tuple[Notice, ...]:
    def described(rows: list[list[str]]) -> str:
        texts = [text for record in rows if (text := " ".join(cell for cell in record[:20] if cell.strip()))]
        return f"{counted(len(texts), 'row')} ({quoted(texts[0])})" if texts else ""

    notices = []
    if titles := described(records[: layout.first if layout.header is None else layout.header]):
        notices.append(note("rows_skipped", f"Skipped {titles} above the table in {place}."))
    if layout.header is None:
        notices.append(note("no_header", f"{place} has no header, so its columns are called V1, V2 and so on."))
    elif units := described(records[layout.header + 1 : layout.first]):
        notices.append(note("rows_skipped", f"Skipped {units} of units or labels below the header in {place}."))
    return tuple(notices)
