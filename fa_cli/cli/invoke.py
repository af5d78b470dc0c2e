"""Running a command: flags and config to settings, then the Result to files and streams."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from fa_cli.analyses.api import execute, workers_for
from fa_cli.analyses.output import result_folder, write_outputs
from fa_cli.cli.commands import Command
from fa_cli.cli.failures import exit_code, explained, fail
from fa_cli.cli.progress import progress_bar
from fa_cli.files.results.writing import record_text
from fa_cli.files.standalone import PAGE
from fa_cli.schema.errors import DataError, UsageError
from fa_cli.schema.options import Settings
from fa_cli.schema.results.base import Result
from fa_cli.schema.settings.common import BatchOptions, StreamOptions
from fa_cli.schema.text import printable_lines
from fa_cli.views.summary import print_notices, print_summary


def invoke(command: Command, flags: dict[str, Any]) -> int:
    config = flags.pop("config")
    inputs, settings, streams, batch = _resolve(command, flags, config)
    try:
        return _run(command.name, inputs, settings, streams, batch, config)
    except Exception as error:
        # A config may have asked for JSON, which the program's own handler cannot know.
        return fail(*explained(error, verbose=streams.verbose), as_json=streams.json)


def _run(
    name: str,
    inputs: tuple[Any, ...],
    settings: Settings,
    streams: StreamOptions,
    batch: BatchOptions,
    config: str | None,
) -> int:
    result: Result
    with progress_bar(shown=not streams.quiet) as progress:
        workers = workers_for(settings, progress, own_process=True)
        if batch.each or batch.by is not None:
            from fa_cli.cli.batch import run_batch

            result, settings, suites = run_batch(name, inputs, settings, batch, workers, verbose=streams.verbose)
        else:
            result, suites = execute(name, inputs, settings, workers), []
        if config is not None:
            result = replace(result, inputs=(*result.inputs, Path(config)))
        if result.fit.get("passed") is False and streams.print not in (None, *result.tables):
            # Rows that could not be judged give no table of drift, and their check must still end as a failed one.
            cause = next(each["detail"] for each in result.fit["rules"] if not each["passed"])
            fail(f"The check failed, and has no table '{streams.print}': {cause}", exit_code(result))
            streams = replace(streams, print=None, quiet=True)
        if streams.print is not None:
            # An unknown table must fail before anything is written.
            result.stored(streams.print)
        progress("Writing", 0, None)
        record = write_outputs(result, settings, workers, suites)
    try:
        _print(result, record, settings, streams)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            raise DataError(f"Cannot write to standard output: {error.strerror}.") from error
    with suppress(OSError):
        print_notices(result.warnings if streams.quiet else result.notices)
    for run in (run for run in result.fit.get("runs", ()) if "error" in run):
        fail(f"{run['name']}: {run['error']}", run["exit_code"])
    return exit_code(result)


def _resolve(
    command: Command, flags: dict[str, Any], config: str | None
) -> tuple[tuple[Any, ...], Settings, StreamOptions, BatchOptions]:
    given = {name: value for name, value in flags.items() if value is not None and value != []}
    for name, option in command.settings.options().items():
        if option.is_list and name in given:
            given[name] = ",".join(given[name])
    if config is not None:
        from fa_cli.files.config import read_config

        names = [each.name for each in command.arguments]
        configured = read_config(Path(config), command.option_groups, names)
        if given.keys() & {"print", "json"}:
            configured = {key: value for key, value in configured.items() if key not in ("print", "json")}
        given = {**configured, **given}
    if command.name == "report" and "plots" not in given:
        given.setdefault("out", PAGE)
    inputs: list[Any] = []
    for each in command.arguments:
        value = given.pop(each.name, [])
        values = value if isinstance(value, list) else [value]
        if not values or (len(values) > 1 and not each.many):
            raise UsageError(f"fa {command.name} needs one {each.name.upper()}. Example: {command.examples[0]}")
        inputs += values if each.spread or len(values) == 1 else [values]
    streams = StreamOptions.of({name: given.pop(name) for name in StreamOptions.options() if name in given})
    batch = BatchOptions.of({name: given.pop(name) for name in BatchOptions.options() if name in given})
    if batch.each and batch.by is not None:
        raise UsageError("--each makes a run of each file, and --by of each group in all of them. Give only one.")
    if (batch.each or batch.by is not None) and streams.print not in (None, "summary"):
        raise UsageError("With --each or --by, the only table to print is summary. -o writes those of each run.")
    if streams.json and streams.print is not None:
        raise UsageError("Standard output gets one thing: use --json or --print, not both.")
    return tuple(inputs), command.settings.of(given), streams, batch


def _print(result: Result, record: dict[str, Any] | None, settings: Settings, streams: StreamOptions) -> None:
    if streams.json:
        _emit([record_text(record or result.record()).encode()])
    elif streams.print is not None:
        from fa_cli.files.results.tables import encode

        format = getattr(settings, "format", "csv")
        format = "csv" if format == "parquet" and sys.stdout.isatty() else format
        _emit(encode(result.stored(streams.print), format, workers_for(settings))[1])
    elif not streams.quiet:
        print_summary(result, whole=streams.verbose, written_to=result_folder(settings))
    sys.stdout.flush()


def _emit(pieces: Iterable[bytes]) -> None:
    if sys.__stdout__ is None:
        raise DataError("Cannot write to standard output: it is closed.")
    for piece in pieces:
        sys.stdout.buffer.write(printable_lines(piece.decode()).encode() if sys.stdout.isatty() else piece)
