"""The text of fa_cli/__init__.pyi, from the same declarations as the functions. `make reference` writes it."""

import inspect
import textwrap
from pathlib import Path

import fa_cli
from fa_cli.analyses.api import entry_of
from fa_cli.schema.commands import settings_type

HEAD = '''"""Written by `make reference`. `help(fa_cli.efa)` and docs/cli.md explain each keyword."""

# ruff: noqa: I001
# fmt: off
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

from pandas import DataFrame
from scipy.sparse import sparray, spmatrix

from fa_cli.schema.data import FileName, Source
{imports}

COMMANDS: tuple[str, ...]
_List: TypeAlias = str | float | Iterable[str | float]
_Table: TypeAlias = Source | Result | Mapping[str, Any]
{choices}

class _Loaded(Result):
    """Which tables it has is known only once it is read."""
    def __getattr__(self, name: str) -> DataFrame: ...

def load(source: FileName | Result) -> _Loaded:
    """{load}"""
'''
INPUTS = {
    "rotate": "data: Source | Result, *",
    "vsp": "data: Source | sparray | spmatrix, *",
    "score": "result: FileName | Result, data: Source, *",
    "compare": "*results: FileName | Result",
    "check": "result: Source | Result, *",
    "report": "result: FileName | Result, *others: FileName | Result",
}
MANY_CHOICES = 6


def wrapped(text, indent="    "):
    """Breaks only after commas."""
    lines = textwrap.wrap(text.replace(" ", "\0").replace(",\0", ", "), 116, break_on_hyphens=False)
    return f"\n{indent}".join(lines).replace("\0", " ")


def literal(choices):
    return f"Literal[{', '.join(map(repr, choices))}]".replace("'", '"')


def annotation(option, aliases):
    if option.is_list or option.table:
        kind = "_List" if option.is_list else "_Table"
    elif len(option.choices) >= MANY_CHOICES:
        kind = aliases.setdefault(option.choices, f"_{option.name.capitalize()}{len(aliases) + 1}")
    elif option.choices:
        kind = literal(option.choices)
    else:
        # A column, a sheet or a unit may be named by a number.
        kind = {Path: "FileName", str: "str | int"}.get(option.kind, option.kind.__name__)
    return f"{kind} | None" if option.default is None or option.null in option.choices else kind


def function(name, aliases):
    keywords = {
        option.name: f"{option.name}: {annotation(option, aliases)} = {option.default!r}".replace("'", '"')
        for option in settings_type(name).options().values()
    }
    inputs = INPUTS.get(name, "data: Source, *")
    if "factors" in keywords:
        inputs = inputs.replace("*", f"{keywords.pop('factors')}, *")
    parameters = wrapped(", ".join([inputs, *keywords.values()]))
    return f'def {name}(\n    {parameters},\n) -> {name.capitalize()}Result:\n    """{first_line(entry_of(name))}"""\n'


def first_line(documented):
    return inspect.getdoc(documented).split("\n")[0]


def stub():
    aliases = {}
    functions = [function(name, aliases) for name in fa_cli.COMMANDS]
    homes = {**fa_cli._HOMES, "__version__": "fa_cli.version"}
    imports = [f"from {home} import {name} as {name}" for name, home in homes.items() if name != "load"]
    choices = [f"{alias}: TypeAlias = Literal[\n    {wrapped(literal(each)[8:-1])}]" for each, alias in aliases.items()]
    head = HEAD.format(imports="\n".join(sorted(imports)), choices="\n".join(choices), load=first_line(fa_cli.load))
    return "\n".join([head, *functions])


if __name__ == "__main__":
    print(stub(), end="")
