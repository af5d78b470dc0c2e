"""The wording of items, from --labels."""

import csv
import io
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar

from fa_cli.analyses.run import Run
from fa_cli.files.columns import Finder
from fa_cli.files.config import read_text, read_yaml
from fa_cli.files.reading import read_table
from fa_cli.schema.errors import BadValue, listed
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.data import DataRecord

R = TypeVar("R", bound=Result)


def with_item_texts(results: Sequence[R], columns: list[list[str]], run: Run) -> list[R]:
    """Of the columns of a codebook, the names are those that match the variables, and the texts the wordiest other."""
    if not (variables := [*dict.fromkeys(name for each in results for name in _variables(each))]):
        return list(results)
    finder = Finder(variables)
    names = max(columns, key=lambda cells: sum(bool(finder.all(cell)) for cell in cells), default=[])
    others = [cells for cells in columns if cells is not names]
    wording = max(others, key=lambda cells: sum(map(len, set(cells))), default=[])
    texts = {variables[at]: text for name, text in zip(names, wording, strict=False) if text for at in finder.all(name)}
    if not texts:
        raise BadValue("labels", f"must have a column of names such as {listed(variables, 3)}, and one of their texts.")
    if lacking := [name for name in variables if name not in texts]:
        run.note("labels_missing", f"--labels has no text for {listed(lacking)}.")
    return [
        replace(each, data=replace(each.data, item_texts={**(each.data.item_texts or {}), **own}))
        if (own := {name: texts[name] for name in _variables(each) if name in texts})
        and isinstance(each.data, DataRecord)
        else each
        for each in results
    ]


def _variables(result: Result) -> Sequence[str]:
    if result.model is not None:
        return result.model.variables
    if result.fit.scales:
        return [name for key in result.fit.scales for name in key.variables]
    return result.tables["items"].whole()["variable"].tolist() if "items" in result.tables else ()


def read_codebook(given: Any) -> list[list[str]]:
    """Its columns, as text. A header needs no telling apart, since it names no variable."""
    ending = given.suffix.lower() if isinstance(given, Path) else None
    if ending in (".yaml", ".yml"):
        given = read_yaml(given)
    if isinstance(given, Mapping) or (hasattr(given, "items") and not hasattr(given, "columns")):
        columns: Any = zip(*given.items(), strict=True)
    elif ending in (".csv", ".tsv", ".txt"):
        # The reader of data would take the spaces in sentences for separators. Here the one after a name decides.
        text = read_text(given)
        marks = Counter(re.findall(r"(?m)^[^,;\t\n]*([,;\t])", text)).most_common(1)
        rows = list(csv.reader(io.StringIO(text, newline=None), delimiter=(mark := marks[0][0] if marks else ",")))
        # A text that was typed without quotes may hold the separator.
        last = min((len(row) for row in rows if len(row) > 1), default=2) - 1
        columns = zip_longest(*([*row[:last], mark.join(row[last:]).rstrip(mark)] for row in rows))
    else:
        table = read_table(given)[0]
        columns = ([name, *cells.tolist()] for name, cells in zip(table.names, table.columns, strict=True))
    return [[_text(cell) for cell in cells] for cells in columns]


def _text(cell: Any) -> str:
    """With line breaks as spaces, and whole numbers as the names of columns spell them."""
    if isinstance(cell, float):
        return f"{cell:.15g}" if cell == cell else ""
    return "" if cell is None else " ".join(str(cell).split())
