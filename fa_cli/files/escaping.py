"""Keeping users' text from running as a spreadsheet formula, or from being taken for a path."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import count

# The operator =~ by itself, as in a table of parameters, is no formula.
_FORMULA = re.compile(r"'*(?!=~\Z)[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")
_UNSAFE = r"(?i)[^\w.+=-]|^[.-]|\.$|^$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))"
_MOST_NAME_BYTES = 120


def escaped(cells: Sequence[str | None]) -> list[str | None]:
    """An apostrophe before each cell that a spreadsheet would run. A signed number is harmless."""
    return [
        "'" + cell if cell and cell[0] in "'=+-@\t\r" and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
        for cell in cells
    ]


def unescaped(cells: Sequence[str | None]) -> list[str | None]:
    return [cell[1:] if cell and cell[0] == "'" and _FORMULA.match(cell, 1) else cell for cell in cells]


def file_names(texts: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """A plain name for each text, distinct even where letter case does not count. One that is plain already stays."""
    cut = (text.encode(errors="replace")[:_MOST_NAME_BYTES].decode(errors="ignore") for text in texts)
    names = [re.sub(_UNSAFE, "_", unicodedata.normalize("NFC", text)) for text in cut]
    used, wanted = {name.casefold() for name in taken}, {name.casefold() for name in names}
    for at in sorted(range(len(names)), key=lambda at: names[at] != texts[at]):
        if names[at].casefold() in used:
            others = (f"{names[at]}-{number}" for number in count(2))
            names[at] = next(name for name in others if name.casefold() not in used and name.casefold() not in wanted)
        used.add(names[at].casefold())
    return names
