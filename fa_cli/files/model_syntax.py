"""Reading a measurement model in lavaan's syntax."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn, TypeAlias

from fa_cli.files.decoding import as_utf8
from fa_cli.schema.errors import UsageError
from fa_cli.schema.limits import MOST_CONFIG_BYTES, MOST_MODEL_TERMS

Modifier: TypeAlias = float | str | None
"""A fixed value, a label, or None for NA, which frees."""

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.\u0300-\u036f]*"
_TOKEN = re.compile(
    rf"""(?P<name>{_NAME})|(?P<quoted>`(?:[^`\n]|``)+`|"[^"\n]+"|'[^'\n]+')|(?P<comment>[#!].*)"""
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<end>[\n;])"
    r"|(?P<mark>~\*~|=[ \t]*~|~[ \t]*~|<~|:=|==|\S)"
)
_OPERATORS = ("=~", "~~", "~*~", "~", "|")
_UNSUPPORTED = {
    ":=": "defined parameters (:=) are not supported",
    "==": "constraints (==) are not supported. To make parameters equal, give them one label, as in a*x1 + a*x2",
    **dict.fromkeys("<>", "inequalities are not supported"),
    "<~": "formative factors (<~) are not supported",
    ":": "blocks such as level: and group:, and interactions, are not supported. For groups, write c(...)*",
}


class Term(NamedTuple):
    """One parameter, as the model states it. An intercept has the operator `~1` and no right side."""

    line: int
    lhs: str
    op: str
    rhs: str
    modifiers: tuple[tuple[Modifier, ...], ...] = ()
    """Each has one value, or one for each group."""


class _Token(NamedTuple):
    kind: str
    text: str
    line: int


def read_model_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_CONFIG_BYTES + 1)
    except OSError as error:
        hint = "--model takes a file, a result folder, or text such as 'f =~ x1 + x2 + x3'."
        raise UsageError(f"Cannot read the model {path!s:.200}: {error.strerror}. {hint}") from error
    _refuse_if_long(len(content))
    return "\n".join(as_utf8(content, str(path)).decode().removeprefix("\ufeff").splitlines())


def spelt(name: str) -> str:
    """The name as a model must write it."""
    return name if re.fullmatch(_NAME, name) and name != "NA" else "`" + name.replace("`", "``") + "`"


def parse_model(text: str) -> list[Term]:
    _refuse_if_long(len(text))
    terms: list[Term] = []
    for tokens in _statements(text):
        for term in _Statement(tokens).terms():
            terms.append(term)
            if len(terms) > MOST_MODEL_TERMS:
                raise UsageError(f"The model is over the limit of {MOST_MODEL_TERMS:,} terms.")
    return terms


def refuse_line(line: int, problem: str) -> NoReturn:
    raise UsageError(f"Line {line} of the model: {problem}" + "." * (problem[-1] not in ".?"))


def _refuse_if_long(size: int) -> None:
    if size > MOST_CONFIG_BYTES:
        raise UsageError(f"The model is over the limit of {MOST_CONFIG_BYTES:,} bytes.")


def _statements(text: str) -> Iterator[list[_Token]]:
    """A line without an operator carries on the statement before it."""
    statement: list[_Token] = []
    tokens, line, has_operator = [], 1, False
    for found in _TOKEN.finditer(text + "\n"):
        kind, word = found.lastgroup or "", found[0]
        if kind == "quoted":
            tokens.append(_Token("name", word[1:-1].replace("``", "`"), line))
        elif kind == "mark" or word == "NA":
            tokens.append(_Token(mark := "".join(word.split()), mark, line))
        elif kind in ("name", "number"):
            tokens.append(_Token(kind, word, line))
        elif kind == "end":
            starts = any(token.kind in _OPERATORS or token.kind in _UNSUPPORTED for token in tokens)
            if starts and has_operator:
                yield statement
                statement = []
            statement += tokens
            tokens, line, has_operator = [], line + (word == "\n"), has_operator or starts
    if statement:
        yield statement


class _Statement:
    def __init__(self, tokens: list[_Token]) -> None:
        self.tokens, self.at = [*tokens, _Token("end", "", tokens[-1].line)], 0

    def terms(self) -> Iterator[Term]:
        for token in self.tokens:
            if token.kind in _UNSUPPORTED:
                refuse_line(token.line, _UNSUPPORTED[token.kind])
        sides = [self._left_side()]
        while self._accept("+"):
            sides.append(self._left_side())
        operator = self._take(_OPERATORS, "an operator such as =~ or ~~").kind
        while True:
            modifiers = []
            while (modifier := self._modifier()) is not None:
                modifiers += [modifier] * bool(modifier)
            if operator == "~":
                last = self._take(("name", "number"), "1")
                if last.text != "1":
                    refuse_line(
                        last.line,
                        f"regressions such as {sides[0]} ~ {last.text} are not supported, since fa fits measurement "
                        "models. Write =~ for a loading, ~~ for a covariance, or ~ 0*1 for an intercept of zero",
                    )
                yield from (Term(last.line, side, "~1", "", tuple(modifiers)) for side in sides)
            else:
                last = self._take(("name",), "a name (put one with odd characters between backticks)")
                yield from (Term(last.line, side, operator, last.text, tuple(modifiers)) for side in sides)
            if self._take(("+", "end"), "+").kind == "end":
                return

    def _left_side(self) -> str:
        name = self._take(("name",), "a name")
        if self._accept("("):
            refuse_line(name.line, f"{name.text}() is not supported")
        return name.text

    def _modifier(self) -> tuple[Modifier, ...] | None:
        """None if the term's last part comes next. A starting value is passed over, as the search finds its own."""
        first, second = self.tokens[self.at], self.tokens[min(self.at + 1, len(self.tokens) - 1)]
        function = first.text if first.kind == "name" and second.kind == "(" else ""
        if function not in ("", "c", "label", "start"):
            refuse_line(first.line, f"{function}() is not supported")
        if not function and second.kind != "*" and first.kind not in ("-", "("):
            return None
        self.at += bool(function)
        depth = self._accept("(")
        if function in ("label", "start") and self.tokens[self.at].text == "c" and self.tokens[self.at + 1].kind == "(":
            self.at, depth = self.at + 2, depth + 1
        values = [self._value()]
        while function and self._accept(","):
            values.append(self._value())
        for wanted in ")" * depth + "*":
            self._take((wanted,), wanted)
        return () if function == "start" else tuple(values)

    def _value(self) -> Modifier:
        sign = -1 if self._accept("-") else 1
        token = self._take(("number", "name", "NA")[: 2 + sign], "a number, a label or NA" if sign > 0 else "a number")
        if token.kind == "number" and not float(token.text) < 1e30:
            refuse_line(token.line, f"{token.text:.20} is too large")
        return sign * float(token.text) if token.kind == "number" else token.text if token.kind == "name" else None

    def _accept(self, kind: str) -> int:
        self.at += (found := self.tokens[self.at].kind == kind)
        return int(found)

    def _take(self, kinds: tuple[str, ...], wanted: str) -> _Token:
        token = self.tokens[self.at]
        if token.kind not in kinds:
            found = "the statement ends" if token.kind == "end" else f"there is '{token.text:.40}'"
            refuse_line(token.line, f"{found} where {wanted} should be")
        self.at += 1
        return token
