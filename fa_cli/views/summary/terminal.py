"""A page as lines within a width."""

import textwrap
from collections.abc import Iterator

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from fa_cli.views.summary.page import Cell, Grid, Line, Page

_LONGEST_LABEL = 28


def lines_of(page: Page) -> list[Text]:
    lines: list[Text] = []
    for block in page.blocks:
        if isinstance(block, Grid):
            lines += _grid(block, page.width)
        elif isinstance(block, Line):
            lines.append(_drawn(*block.cells))
        elif block.role != "gap":
            wrapped = textwrap.wrap(
                block.text, page.width, subsequent_indent=" " * block.indent, break_on_hyphens=False
            )
            lines.extend(Text(line, block.style) for line in wrapped)
        elif lines and lines[-1].plain:
            lines.append(Text())
    return lines


def column_widths(grid: Grid) -> list[int]:
    full = [row for row in (grid.header, *grid.rows) if len(row) == len(grid.header)]
    return [max(cell_len(text) for text, _ in column) for column in zip(*full, strict=True)]


def column_blocks(widths: list[int], labels: int, room: int) -> list[list[int]]:
    """Columns that do not fit go on in further blocks, each after the labels."""
    blocks = [list(range(labels))]
    for at in range(labels, len(widths)):
        if len(blocks[-1]) > labels and sum(widths[k] + 2 for k in blocks[-1]) + widths[at] > room:
            blocks.append(list(range(labels)))
        blocks[-1].append(at)
    return blocks


def _grid(grid: Grid, room: int) -> Iterator[Text]:
    widths, labels = column_widths(grid), grid.labels
    spare = (room - sum(width + 2 for width in widths[labels:])) // max(labels, 1) - 2
    widths[:labels] = [min(width, max(spare, _LONGEST_LABEL)) for width in widths[:labels]]
    for index, block in enumerate(column_blocks(widths, labels, room)):
        if index:
            yield Text()
        for row in ([(name, "underline") for name, _ in grid.header], *grid.rows):
            if len(row) != len(widths):
                yield _drawn(*row)
            else:
                yield _drawn(*(piece for at in block for piece in _fitted(row[at], widths[at], left=at < labels)))


def _drawn(*cells: Cell) -> Text:
    line = Text.assemble(*cells)
    line.rstrip()
    return line


def _fitted(cell: tuple[str, str], width: int, *, left: bool) -> list[Cell]:
    text, style = cell
    if cell_len(text) > width:
        # Long names often differ only at the end.
        tail = text[-(width // 4) :]
        text = set_cell_size(text, width - 1 - cell_len(tail)) + "…" + tail
    padding = " " * (width - cell_len(text))
    return [(text, style), padding, "  "] if left else [padding, (text, style), "  "]
