"""--each and --by: one run for each file or group, and one result that sums them up."""

import gc
import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fa_cli.analyses.api import execute
from fa_cli.analyses.output import check_destination, write_outputs
from fa_cli.analyses.run import Run
from fa_cli.cli.failures import exit_code, explained
from fa_cli.core.numerics.workers import FEWEST_TO_FORK, SERIAL, Workers
from fa_cli.files.escaping import file_names
from fa_cli.files.reading.readers import GroupsFound, SharedFiles
from fa_cli.files.reading.rows.conditions import within
from fa_cli.files.results.folder import RECORD
from fa_cli.schema.commands.batch import BatchData, BatchFit, BatchResult, BatchSettings
from fa_cli.schema.commands.check import CheckResult, Suite, Verdict
from fa_cli.schema.errors import Notice, UnknownColumn, counted, listed
from fa_cli.schema.settings.common import BatchOptions
from fa_cli.schema.table import Table, as_column


class _Job(NamedTuple):
    source: str
    """The file, or the value of the group."""
    data: Any
    where: str | None


class _Ending(NamedTuple):
    """All that is kept of a run, so that memory stays flat."""

    row: dict[str, Any]
    notices: tuple[Notice, ...]
    suite: Suite
    inputs: tuple[Path, ...] = ()


def run_batch(
    command: str, inputs: tuple[Any, ...], settings: Any, batch: BatchOptions, workers: Workers, *, verbose: bool
) -> tuple[BatchResult, BatchSettings, list[Suite]]:
    """Write each run's own outputs. Gives the summary, the settings to write it by, and the runs' JUnit suites."""
    check_destination(settings)
    own = BatchSettings(out=settings.out, junit=getattr(settings, "junit", None))
    run, files = Run("batch", own, workers), inputs[-1] if isinstance(inputs[-1], list) else [inputs[-1]]
    if batch.by is None:
        jobs, wanted = [_Job(file, file, settings.where) for file in files], _stems(files)
    else:
        jobs = _groups(command, inputs[:-1], SharedFiles(files, batch.by), settings, run)
        wanted = [job.source for job in jobs]
    names = file_names(wanted, taken=(RECORD, "summary.csv", *([own.junit.name] if own.junit else [])))
    # Many runs take a core each, and a few take all the cores in turn.
    outer, inner = (workers, SERIAL) if len(jobs) >= FEWEST_TO_FORK else (replace(workers, jobs=1), workers)

    def finished(named: tuple[str, _Job]) -> _Ending:
        # The command line seldom collects, and a run leaves its arrays in cycles.
        gc.collect(0)
        name, job = named
        folders = {key: folder / name for key in ("out", "plots") if (folder := getattr(settings, key, None))}
        its = replace(settings, where=job.where, **folders, **({"junit": None} if own.junit else {}))
        row: dict[str, Any] = {"name": name, "source": job.source}
        try:
            result = execute(command, (*inputs[:-1], job.data), its, inner)
            write_outputs(result, its, inner)
        except Exception as error:
            message, code = explained(error, verbose=verbose)
            verdict = Verdict(rule="run", passed=False, value=None, limit=None, detail=message)
            return _Ending(row | {"exit_code": int(code), "error": message}, (), Suite(name, (verdict,), 0.0))
        verdicts = result.fit.rules if isinstance(result, CheckResult) else ()
        row["exit_code"] = int(exit_code(result))
        row |= {key: result.data.get(key) for key in ("rows_read", "rows_used")}
        row |= {key: value for key, value in result.fit.items() if not isinstance(value, list | dict)}
        row["failed"] = "; ".join(each.rule for each in verdicts if not each.passed) or None
        row["cause"] = next((each.detail for each in verdicts if not each.passed), None) or None
        row["warnings"] = "; ".join(dict.fromkeys(each.code for each in result.warnings)) or None
        return _Ending(row, result.notices, Suite(name, verdicts, result.seconds), result.inputs)

    endings = outer.map(finished, list(zip(names, jobs, strict=True)), "Files" if batch.each else "Groups", pure=True)
    rows = [each.row for each in endings]
    run.inputs += {*map(Path, files), *(path for each in endings for path in each.inputs)}
    # The rows that a group leaves out are those of the other groups.
    run.notices += [each for each in _once_each(endings) if batch.each or each.code != "rows_selected"]
    written = {row["name"] for row in rows if "error" not in row}
    if own.out and (old := sorted({path.parent.name for path in own.out.glob(f"*/{RECORD}")} - written)):
        run.warn("earlier_results", f"These folders in {own.out} hold results of an earlier run: {listed(old)}.")
    data = BatchData(sources=tuple(Path(file).name for file in files), by=batch.by)
    fit = BatchFit(command=command, exit_code=max(row["exit_code"] for row in rows), runs=tuple(rows))
    result = run.result(BatchResult, data=data, fit=fit, tables={"summary": _table(fit.runs)})
    return result, own, [each.suite for each in endings]


def _stems(files: Sequence[str]) -> list[str]:
    """Names without their extensions. Where two are alike, all get the folders that tell them apart."""
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (a link keeps its own name)
    paths = [path.with_suffix("") if path.suffix in (".gz", ".bz2", ".xz", ".zst", ".lz4") else path for path in paths]
    if len({path.stem for path in paths}) == len(paths):
        return [path.stem for path in paths]
    top = os.path.commonpath([path.parent for path in paths])
    return ["_".join([*path.parent.relative_to(top).parts, path.stem]) for path in paths]


def _groups(command: str, before: tuple[Any, ...], files: SharedFiles, settings: Any, run: Run) -> list[_Job]:
    """The command reads the files in its own way, once, and is stopped there."""
    try:
        execute(command, (*before, files), replace(settings, where=within(settings.where, files.by, None)), run.workers)
    except GroupsFound as found:
        run.notices += found.notices
        return [_Job(group, files, within(settings.where, files.by, group)) for group in found.groups]
    except UnknownColumn as error:
        raise UnknownColumn("--by", error.column, error.cause) if error.column == files.by else error from None
    # Only a check ends without the rows, and its own run tells why.
    return [_Job(files.by, list(files), within(settings.where, files.by, None))]


def _once_each(endings: Iterable[_Ending]) -> list[Notice]:
    """The first notice of each code, with the runs that have that code."""
    first: dict[tuple[str, str], tuple[Notice, dict[str, None]]] = {}
    for ending in endings:
        for notice in ending.notices:
            first.setdefault((notice.code, notice.level), (notice, {}))[1][ending.row["name"]] = None
    notices = []
    for notice, (name, *others) in first.values():
        also = f" Likewise in {counted(len(others), 'more run')}: {listed(others, 4)}." * bool(others)
        notices.append(replace(notice, message=f"{name}: {notice.message}{also}"))
    return notices


def _table(rows: Sequence[Any]) -> Table:
    """A column for each fact that some run has. Figures stay numbers, and the rest is text as in JSON."""
    known = [key for row in rows for key, value in row.items() if value is not None]
    columns = {}
    for key in [*(key for key in dict.fromkeys(known) if key not in ("warnings", "error")), "warnings", "error"]:
        cells = [row.get(key) for row in rows]
        if any(isinstance(cell, str | bool) for cell in cells):
            cells = [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in cells]
        columns[key] = as_column(cells)
    return Table.of({"name": columns.pop("name")}, columns)
