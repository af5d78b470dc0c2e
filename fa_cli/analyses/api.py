"""Running a command: from settings for the command line, and from keywords as a Python function."""

import inspect
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

from fa_cli.analyses import output
from fa_cli.analyses.output import check_destination, write_outputs
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.cores import available_cores, one_blas_thread
from fa_cli.core.numerics.workers import SERIAL, Progress, Workers
from fa_cli.schema.commands import settings_type
from fa_cli.schema.data import FileName
from fa_cli.schema.errors import FaError, FaWarning
from fa_cli.schema.keywords import with_keywords
from fa_cli.schema.options import Settings
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.rows import InputRows
from fa_cli.schema.text import FLAG_LIKE, printable

T = TypeVar("T")
_MOST_DEFAULT_JOBS = 8
_cores = cache(available_cores)


def workers_for(settings: Settings, progress: Progress = SERIAL.progress, *, own_process: bool = False) -> Workers:
    """The command line has its `own_process`. A Python caller's is forked only if they ask for `jobs`."""
    jobs = getattr(settings, "jobs", None)
    cores = _cores() if jobs == -1 else jobs or min(_cores(), _MOST_DEFAULT_JOBS)
    return Workers(cores, progress, own_process or jobs is not None)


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


def for_python(work: Callable[[], T], given: Iterable[Any], renamed: Mapping[str, str] = {}) -> T:
    """The edge of the API: errors and notices of `work` name keywords. `given` are the caller's arguments."""

    def reworded(message: str) -> str:
        return with_keywords(message, chain(seen, _texts_in(list(given))), renamed)

    seen: set[str] = set()
    token = FLAG_LIKE.set(seen)
    try:
        result = work()
    except FaError as error:
        error.args = (reworded(error.args[0]),)
        raise
    finally:
        FLAG_LIKE.reset(token)
    if not isinstance(result, Result) or not result.notices:
        return result
    given = [*given, result]
    notices = (
        each if each.with_flags else replace(each, message=reworded(each.message), with_flags=each.message)
        for each in result.notices
    )
    return replace(result, notices=tuple(notices))


def _texts_in(given: Any) -> Iterator[str]:
    """File names, values of keywords, and the names in a result."""
    if isinstance(given, Result):
        given = [*given.settings.values(), *given.data.values(), given.model and given.model.variables]
    if isinstance(given, str | os.PathLike):
        yield str(given)
    elif isinstance(given, list | tuple):
        yield from (text for each in given for text in _texts_in(each))


def called(command: str, inputs: tuple[Any, ...], keywords: dict[str, Any], renamed: Mapping[str, str] = {}) -> Result:
    """A command's result for a Python caller, who may know some options under other names."""

    def work() -> Result:
        workers = workers_for(settings := settings_type(command).of(keywords))
        with one_blas_thread():
            write_outputs(result := execute(command, inputs, settings, workers), settings, workers)
        return result

    return for_python(work, [*inputs, *keywords.values()], renamed)


def warned(result: Result) -> Result:
    for notice in result.warnings:
        warnings.warn(printable(notice.message), FaWarning, stacklevel=3)
    return result


def load(source: FileName | Result) -> Result:
    """The Result in a folder, after checking that every file is whole."""
    from fa_cli.files.results import reading

    return for_python(partial(reading.load, source), [source])


def save(result: Result, folder: FileName, format: Literal["csv", "json", "parquet"] = "csv") -> None:
    """Write a result folder, as `out=` does."""
    for_python(partial(output.save, result, folder, format), [folder], {"out": "folder"})


@cache
def function_of(command: str) -> Callable[..., Result]:
    options, kinds, own = settings_type(command).options(), inspect.Parameter, inspect.signature(entry_of(command))
    first = [parameter for name, parameter in own.parameters.items() if name not in ("settings", "run")]
    first += [kinds("factors", kinds.POSITIONAL_OR_KEYWORD, default=None)] * ("factors" in options)
    rest = [
        kinds(name, kinds.KEYWORD_ONLY, default=each.default) for name, each in options.items() if name != "factors"
    ]
    positional = inspect.Signature(first)

    def function(*inputs: Any, **keywords: Any) -> Result:
        bound = positional.bind(*inputs, **{key: keywords.pop(key) for key in positional.parameters if key in keywords})
        if "factors" in bound.arguments:
            keywords["factors"] = bound.arguments.pop("factors")
        return warned(called(command, bound.args, keywords))

    function.__signature__ = inspect.Signature(first + rest)  # type: ignore[attr-defined]
    described = "\n".join(f"{name}\n    {with_keywords(each.help)}" for name, each in options.items())
    function.__doc__ = f"{inspect.getdoc(entry_of(command))}\n\nOptions\n-------\n{described}"
    # Under its public name, so that it can be pickled for a process pool.
    function.__module__, function.__name__, function.__qualname__ = "fa_cli", command, command
    return function
