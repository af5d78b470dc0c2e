"""The `fa` program: finding the command, and turning every failure into a message and an exit code."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from fa_cli import __version__
from fa_cli.cli.commands import COMMANDS
from fa_cli.cli.failures import explained, fail
from fa_cli.cli.flags import register
from fa_cli.schema.errors import ExitCode

_BLAS_THREADS = (*(f"{name}_NUM_THREADS" for name in ("OPENBLAS", "MKL", "BLIS", "OMP")), "VECLIB_MAXIMUM_THREADS")


def build(names: Sequence[str]) -> typer.Typer:
    """The whole program, or one command as a program of its own."""
    whole = len(names) > 1
    app = typer.Typer(
        help="Factor analysis for the terminal, for shell scripts and for CI.",
        epilog="Start with: fa diagnose DATA. Then: fa efa DATA -m K -o out --report",
        add_completion=whole,
        rich_markup_mode="rich",
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    if whole:
        app.callback()(_root)
    for name in names:
        register(app, COMMANDS[name])
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"fa {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def run(arguments: Sequence[str]) -> int:
    """Run one command line, and give its exit code."""
    arguments = list(arguments) or ["--help"]
    # Building every command takes longer than a small fit.
    named = arguments[:1] if arguments[0] in COMMANDS else []
    program = " ".join(["fa", *named])
    try:
        app = build(named or list(COMMANDS))
        return int(app(arguments[len(named) :], prog_name=program, standalone_mode=False) or 0)
    except typer.TyperException as error:
        message, code = f"{error.format_message()} See '{program} --help'.", ExitCode.BAD_USAGE
    except (KeyboardInterrupt, typer.Abort):
        return ExitCode.INTERRUPTED
    except Exception as error:
        message, code = explained(error, verbose=bool({"-v", "--verbose"} & set(arguments)))
    return fail(message, code, as_json="--json" in arguments)


def main() -> NoReturn:
    # Set before numpy loads: fa spreads its own work over threads.
    os.environ.update(dict.fromkeys(_BLAS_THREADS, "1"))
    # Collections during imports and at exit cost a tenth of a small run, and free nothing.
    gc.set_threshold(500_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # A closed stream's number would go to the next file that is opened, and with it whatever a library prints.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    sys.stdout, sys.stderr = (stream or open(spare, "w", closefd=False) for stream in (sys.stdout, sys.stderr))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try the flush again at exit, complain, and change the exit code.
            os.dup2(spare, stream.fileno())
    gc.freeze()
    sys.exit(code)
