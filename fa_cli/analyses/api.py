"""Running a command: from settings for the command line, and from keywords as a Python function."""

import inspect
import os
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from fa_cli.analyses.output import check_destination, write_outputs
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.cores import available_cores, one_blas_thread
from fa_cli.core.numerics.workers import SERIAL, Progress, Workers
from fa_cli.schema.commands import settings_type
from fa_cli.schema.errors import FaWarning
from fa_cli.schema.options import Settings
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.rows import InputRows
from fa_cli.schema.text import printable

_MOST_DEFAULT_JOBS = 8


def workers_for(settings: Settings, progress: Progress = SERIAL.progress, *, own_process: bool = False) -> Workers:
    """The command line has its `own_process`. A Python caller's is forked only if they ask for `jobs`."""
    jobs = getattr(settings, "jobs", None)
    return Workers(jobs or min(available_cores(), _MOST_DEFAULT_JOBS), progress, own_process or jobs is not None)


def entry_of(command: str) -> Callable[..., Result]:
    """The command's `entry(*inputs, settings, run)`."""
    entry: Callable[..., Result] = getattr(import_module(f"fa_cli.analyses.commands.{command}"), command)
    return entry


def execute(command: str, inputs: tuple[Any, ...], settings: Settings, workers: Workers) -> Result:
    """Nothing is written yet, but a destination that cannot be used fails before the work."""
    check_destination(settings)
    run, began = Run(command, settings, workers), time.perf_counter()
    for name, option in settings.options().items():
        if option.table and isinstance(path := getattr(settings, name), Path):
            run.inputs.append(path)
    if (earlier := getattr(settings, "align_to", None)) is not None:
        from fa_cli.analyses.inputs.saved import open_saved

        run.aligned_to = open_saved(earlier, run).model
    if (codebook := getattr(settings, "labels", None) if command != "report" else None) is not None:
        from fa_cli.analyses.inputs import item_texts

        codebook = item_texts.read_codebook(codebook)
    result = entry_of(command)(*inputs, settings=settings, run=run)
    if run.kept is not None:
        from fa_cli.analyses.solution.scores import with_kept_columns

        result = with_kept_columns(result, run.kept)
    if codebook is not None:
        (result,) = item_texts.with_item_texts([result], codebook, run)
        result = replace(result, notices=tuple(dict.fromkeys(run.notices)))
    return replace(result, input_rows=_input_rows(inputs[-1], result, run), seconds=time.perf_counter() - began)


def _input_rows(data: Any, result: Result, run: Run) -> InputRows | None:
    """The rows of data in memory, if the result's scores are of those very rows and nothing else names them."""
    if isinstance(data, Result):
        return data.input_rows
    is_file = isinstance(data[0] if isinstance(data, list | tuple) else data, str | os.PathLike)
    is_regrouped = result.settings.get("average_by") or any(notice.code == "triplets" for notice in result.notices)
    is_named = result.settings.get("id") or result.settings.get("row_names")
    if is_file or is_regrouped or is_named or result.data.get("kind") != "rows":
        return None
    from fa_cli.files.reading.sources.frames import frame_of, is_data_frame

    frame = frame_of(data) if isinstance(data, dict) else data
    if run.selected is not None:
        return InputRows(frame.index[run.selected] if is_data_frame(frame) else run.selected)
    index = frame.index.copy() if is_data_frame(frame) else range(result.data["rows_read"] + len(run.skipped))
    return InputRows(index, run.skipped)


@cache
def function_of(command: str) -> Callable[..., Result]:
    entry, options = entry_of(command), settings_type(command).options()
    own = inspect.signature(entry).parameters
    positional = [parameter for name, parameter in own.items() if name not in ("settings", "run")]

    def function(*inputs: Any, **keywords: Any) -> Result:
        named = {key: keywords.pop(key) for key in list(keywords) if key in own and key not in options}
        bound = inspect.Signature(positional).bind(*inputs, **named)
        settings = settings_type(command).of(keywords)
        workers = workers_for(settings)
        with one_blas_thread():
            result = execute(command, bound.args, settings, workers)
            write_outputs(result, settings, workers)
        for notice in result.warnings:
            warnings.warn(printable(notice.message), FaWarning, stacklevel=2)
        return result

    keyword = inspect.Parameter.KEYWORD_ONLY
    keywords = [inspect.Parameter(name, keyword, default=each.default) for name, each in options.items()]
    function.__signature__ = inspect.Signature(positional + keywords)  # type: ignore[attr-defined]
    described = "\n".join(f"{name}\n    {each.help}" for name, each in options.items())
    function.__doc__ = f"{inspect.getdoc(entry)}\n\nOptions\n-------\n{described}"
    # Under its public name, so that it can be pickled for a process pool.
    function.__module__, function.__name__, function.__qualname__ = "fa_cli", command, command
    return function
