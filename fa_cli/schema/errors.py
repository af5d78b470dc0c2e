"""What can go wrong, and the exit code of each kind."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import IntEnum
from typing import Any, Literal

from fa_cli.schema.text import noted, printable_lines


class ExitCode(IntEnum):
    DONE = 0
    BAD_DATA = 1
    BAD_USAGE = 2
    NOT_CONVERGED = 3
    CHECK_FAILED = 4
    BUG = 70
    INTERRUPTED = 130


class FaError(ValueError):
    """A fault that the user can mend. The message gives the cause, where it is, and the fix."""

    exit_code: ExitCode

    def __str__(self) -> str:
        return printable_lines(super().__str__())

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would call `__init__` with the message alone, which an error with fields does not take.
        return type(self).__new__, (type(self), *self.args), vars(self)


class DataError(FaError):
    """The data or a file cannot be used."""

    exit_code = ExitCode.BAD_DATA


class UsageError(FaError):
    """Wrong flags, keywords or config."""

    exit_code = ExitCode.BAD_USAGE


class BadValue(UsageError):
    """An option's value is of the wrong type, or out of its range."""

    def __init__(self, option: str, problem: str) -> None:
        super().__init__(f"{flag_of(option)} {problem}")
        self.option, self.problem = option, problem


class UnknownColumn(UsageError):
    """An option names a column that the data lack."""

    def __init__(self, flag: str, column: str, cause: str) -> None:
        super().__init__(f"{flag}: {cause}")
        self.flag, self.column, self.cause = flag, column, cause


class LostColumns(DataError):
    """The data lack columns that a model or an earlier file has."""


class ResultAsData(DataError):
    """JSON where data were expected. A pipe can be read only once, so this holds its content."""

    def __init__(self, place: str, content: bytes) -> None:
        super().__init__(f"{place} is JSON, not a table of data. Save the table as CSV or xlsx.")
        self.content = content


class FaWarning(UserWarning):
    """How a result's warnings reach a Python caller."""


@dataclass(frozen=True)
class Notice:
    """A warning (the result may mislead) or a note (what was decided for the user). Codes are stable."""

    code: str
    message: str
    level: Literal["warning", "note"] = "warning"
    with_flags: str | None = field(default=None, compare=False, repr=False)
    """The message as a result folder has it, where a Python caller's names keywords instead."""

    def record(self) -> dict[str, str]:
        return {"code": self.code, "message": self.with_flags or self.message}


def flag_of(option: str) -> str:
    return "--" + option.replace("_", "-")


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with a leading space; empty if none is near."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a sentence, cut short when there are many."""
    shown = ", ".join(noted([shortened(name) for name in names[:most]]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def shortened(name: str) -> str:
    return name if len(name) <= 200 else f"{name[:100]}...{name[-50:]}"


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,436 rows`."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
