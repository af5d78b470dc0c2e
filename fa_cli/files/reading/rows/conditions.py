"""The text of --where: comparisons of a column with a value, joined by `and`, `or` and brackets."""

import operator
import re
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.cells import Notation, group_name
from fa_cli.files.reading.raw_table import quoted
from fa_cli.schema.errors import BadValue, DataError

_SIGNS = {"==": "eq", "=": "eq", "!=": "ne", "<>": "ne", "<=": "le", ">=": "ge", "<": "lt", ">": "gt"}
_JOINS = {"or": ("or", "|", "||"), "and": ("and", "&", "&&")}
_QUOTED = "|".join(f"{mark}(?:[^{mark}]|{mark}{mark})*{mark}" for mark in "'\"`")
_TOKEN = re.compile(rf"{_QUOTED}|[=!<>]+|&&?|\|\|?|[^\s=!<>&|()]+|\S")
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([ T]\d\d:\d\d.*)?)?")
_MOST_BRACKETS = 100


class CellTest(NamedTuple):
    column: str
    sign: str
    """The name of a function in `operator`."""
    text: str
    """Empty for a missing cell."""
    number: float | None
    """None for a word, and for anything in quotes."""

    def holds(self, labels: list[str]) -> Array:
        """For each of a column's distinct cells. A missing one passes only a test for being missing."""
        present = np.array(list(map(bool, labels)))
        if self.sign in ("eq", "ne"):
            return self.equals(labels) if self.sign == "eq" else ~self.equals(labels) & present
        if self.number is None:
            # A day stands for all of its hours.
            cells: Array = np.array([label[: len(self.text)].replace("T", " ") for label in labels])
            odd = present & [not _DATE.fullmatch(label) for label in labels]
        else:
            odd = present & np.isnan(cells := Notation().read(labels)[0])
        if odd.any():
            kind = "date written year first" if self.number is None else "number"
            cell = quoted(labels[odd.argmax()])
            raise DataError(f"--where: column {self.column} has {cell}, which is no {kind}, so it has no order.")
        limit = self.text.replace("T", " ") if self.number is None else self.number
        return np.asarray(getattr(operator, self.sign)(cells, limit) & present)

    def equals(self, labels: list[str]) -> Array:
        # Long ids that differ can be equal as floats.
        if self.number is not None and abs(self.number) < 2**53:
            return np.asarray(Notation().read(labels)[0] == self.number)
        text = group_name(self.text)
        return np.array([group_name(label) == text for label in labels])


class Condition(NamedTuple):
    join: str
    parts: "list[Condition | CellTest]"

    def comparisons(self) -> Iterator[CellTest]:
        for part in self.parts:
            yield from part.comparisons() if isinstance(part, Condition) else [part]

    def holds(self, outcomes: Mapping[CellTest, Array]) -> Array:
        each = (part.holds(outcomes) if isinstance(part, Condition) else outcomes[part] for part in self.parts)
        return reduce(operator.and_ if self.join == "and" else operator.or_, each)


def within(where: str | None, column: str, group: str | None) -> str:
    """The condition for those rows of `where` that are in one group, or with None in any."""
    name, value = ("'" + text.replace("'", "''") + "'" for text in (column, group or ""))
    return f"({where}) and " * (where is not None) + (f"{name} != NA" if group is None else f"{name} == {value}")


def parse(where: str) -> Condition:
    tokens = ["", *reversed(_TOKEN.findall(where))]
    if tokens.count("(") > _MOST_BRACKETS:
        raise BadValue("where", f"has more than {_MOST_BRACKETS} brackets.")

    def take(wanted: str, is_wanted: object) -> str:
        if not is_wanted:
            raise BadValue(
                "where",
                f"needs {wanted} {'at ' + quoted(tokens[-1]) if tokens[-1] else 'at its end'}. Write it like "
                "\"age >= 18 and (site == 'New York' or 'wave no' != 2)\".",
            )
        return str(tokens.pop())

    def word(wanted: str) -> tuple[str, bool]:
        is_quoted = bool(re.fullmatch(_QUOTED, tokens[-1]))
        token = take(wanted, is_quoted or re.match(r"""[^=!<>&|()'"`]""", tokens[-1]))
        return token[1:-1].replace(token[0] * 2, token[0]) if is_quoted else token, is_quoted

    def joined(join: str) -> Condition:
        parts = [joined("and") if join == "or" else single()]
        while tokens[-1].lower() in _JOINS[join]:
            tokens.pop()
            parts.append(joined("and") if join == "or" else single())
        return Condition(join, parts)

    def single() -> Condition | CellTest:
        if tokens[-1] == "(":
            tokens.pop()
            inner = joined("or")
            take("a closing bracket", tokens[-1] == ")")
            return inner
        column, sign = word("a column")[0], take("one of ==, !=, <, <=, > and >=", tokens[-1] in _SIGNS)
        text, is_quoted = word("a value")
        text, number = "" if text == "NA" and not is_quoted else text, float(Notation().read([text])[0][0])
        is_equality = _SIGNS[sign] in ("eq", "ne")
        if not is_equality and np.isnan(number) and not _DATE.fullmatch(text):
            raise BadValue("where", f"needs a number or a date such as 2024-01-31 after {sign}, not {quoted(text)}.")
        return CellTest(column, _SIGNS[sign], text, None if np.isnan(number) or (is_quoted and is_equality) else number)

    condition = joined("or")
    take("'and' or 'or'", not tokens[-1])
    return condition
