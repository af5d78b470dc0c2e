"""The exit code of a result or an error, and how an error is told."""

import json
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

from fa_cli.schema.errors import ExitCode, FaError
from fa_cli.schema.text import printable_lines

if TYPE_CHECKING:
    from fa_cli.schema.results.base import Result


def exit_code(result: "Result") -> int:
    if result.fit.get("passed") is False:
        return ExitCode.CHECK_FAILED
    return int(result.fit.get("exit_code", ExitCode.DONE if result.converged else ExitCode.NOT_CONVERGED))


def explained(error: Exception, *, verbose: bool) -> tuple[str, ExitCode]:
    if isinstance(error, FaError):
        return str(error), error.exit_code
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer variables, factors or draws.", ExitCode.BAD_DATA
    if isinstance(error, OSError):
        return str(error), ExitCode.BAD_DATA
    if verbose:
        sys.excepthook(type(error), error, error.__traceback__)
    return f"This is a bug in fa ({type(error).__name__}: {error}). -v shows where.", ExitCode.BUG


def fail(message: str, code: int, *, as_json: bool = False) -> int:
    with suppress(OSError):
        print("Error:", printable_lines(message), file=sys.stderr)
        if as_json:
            print(json.dumps({"error": {"code": ExitCode(code).name.lower(), "exit_code": code, "message": message}}))
    return code
