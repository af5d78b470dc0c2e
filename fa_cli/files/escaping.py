"""Keeping users' text from running as a spreadsheet formula, in a way that can be undone."""

import pandas as pd

_FORMULA = r"'*[=+\-@\t\r]"
_NUMBER = r"[+-]?\d+(\.\d+)?"


def escaped(cells: "pd.Series[str]") -> "pd.Series[str]":
    """An apostrophe before each cell that a spreadsheet would run. A signed number is harmless."""
    risky = cells.str.match(_FORMULA, na=False)
    if not risky.any():
        return cells
    return cells.mask(risky & ~cells.str.fullmatch(_NUMBER, na=False), "'" + cells)


def unescaped(cells: "pd.Series[str]") -> "pd.Series[str]":
    marked = cells.str.match("'" + _FORMULA, na=False)
    return cells.mask(marked, cells.str.slice(1)) if marked.any() else cells
