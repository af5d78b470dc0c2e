"""Reading a result folder back."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from fa_cli.files.results.folder import RECORD, is_intact, read_between_commits, unchanged
from fa_cli.files.standalone import PAGE
from fa_cli.schema.commands import result_type, settings_type
from fa_cli.schema.data import FileName
from fa_cli.schema.errors import DataError, FaError, Notice, UsageError, listed
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.record import typed
from fa_cli.schema.results.base import FORMAT_VERSION, ModelResult, Result
from fa_cli.schema.table import Streamed, Table, Tables


def is_result(source: object) -> bool:
    """Whether `source` is, or names, a result rather than a table."""
    if isinstance(source, str | Path):
        return os.path.isdir(source) or Path(source).suffix == ".json"  # noqa: PTH112 (it never raises)
    return isinstance(source, Result)


def load(source: FileName | Result) -> Result:
    """The Result in a folder, after checking that every file is whole.

    A result.json that is named by itself gives a Result with no tables.
    """
    if isinstance(source, Result):
        return source
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"A result is given as a Result or the name of its folder, not as {type(source).__name__}.")
    path = Path(source)
    with blaming(path):
        return (
            read_between_commits(path, lambda: _folder(path))
            if path.is_dir()
            else loads(sys.stdin.buffer.read() if path == Path("-") else path.read_bytes(), path)
        )


def loads(content: bytes, path: Path) -> Result:
    """From the contents of a result.json."""
    with blaming(path):
        return _result(_record(content, path), path)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """For code that fails only if a saved result is not as `fa` writes one."""
    try:
        yield
    except FaError:
        raise
    except OSError as error:
        raise DataError(f"Cannot read the result {path}: {error.strerror or error}.") from error
    except (LookupError, TypeError, ValueError, AttributeError, ImportError) as error:
        raise DataError(f"{path} is damaged, or is not a result of fa. Name a folder written with -o.") from error


def _folder(path: Path) -> Result:
    if not (path / RECORD).exists():
        raise DataError(f"{path} has no {RECORD}, so it is not a whole result folder. Fit again with -o.")
    record = _record((path / RECORD).read_bytes(), path / RECORD)
    result = _result(record, path / RECORD)
    tables = _tables(record, path)
    return replace(result, tables=tables, inputs=(*result.inputs, *(path / name for name in record["files"])))


def _record(content: bytes, path: Path) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(content)
    if "error" in record:
        raise DataError(f"The run that was to make this result failed: {record['error']['message']}")
    if record["format_version"] > FORMAT_VERSION:
        raise DataError(
            f"{path} has result format {record['format_version']}, from a newer fa. This one reads up to "
            f"format {FORMAT_VERSION}: upgrade fa."
        )
    return record


def _result(record: dict[str, Any], path: Path) -> Result:
    notices = [Notice(**each) for each in record["warnings"]]
    notices += [Notice(**each, level="note") for each in record["notes"]]
    kind = result_type(record["command"])
    result = kind(
        command=record["command"],
        settings=dict(record["settings"]),
        data=kind.section("data").read(record["data"]),
        model=_model(record["model"]) if issubclass(kind, ModelResult) and "scales" not in record["fit"] else None,
        fit=kind.section("fit").read(record["fit"]),
        tables={},
        notices=tuple(notices),
        inputs=(path,),
        fa_version=record["fa_version"],
    )
    indices = result.fit.indices
    if result.model and (not result.settings or (indices and indices.df is None and indices.test.chi_square)):
        raise ValueError("the settings or the degrees of freedom are missing")
    for name, option in settings_type(result.command).options().items():
        if name in result.settings and option.is_list != isinstance(result.settings[name], list):
            raise TypeError(f"the setting {name} is of the wrong type")
    return result


def _model(section: object) -> FactorModel:
    model: FactorModel = typed(FactorModel, section)
    size, factors = len(model.variables), len(model.factors)
    shapes = {
        **dict.fromkeys(("loadings", "weights"), (size, factors)),
        **dict.fromkeys(("factor_correlations", "score_covariances", "validity"), (factors, factors)),
        "ranges": (2, size),
        **dict.fromkeys(("uniquenesses", "variances", "means", "scales", "sampling_inflation"), (size,)),
        **dict.fromkeys(("covariances", "pearson_correlations", "error_covariances"), (size, size)),
    }
    arrays = vars(model) | (vars(model.scoring) if model.scoring else {})
    if any(arrays.get(name) is not None and arrays[name].shape != shape for name, shape in shapes.items()):
        raise ValueError("the model's arrays do not fit together")
    if (tally := model.tally) and (len(tally.missing), len(tally.ratings), len(tally.copies)) != (size, size, 2):
        raise ValueError("the tally does not fit the model")
    if (scoring := model.scoring) is not None:
        own = [scoring.weights] if scoring.categories is None else vars(scoring.categories).values()
        if any(array is None or len(array) != size for array in own):
            raise ValueError("the scoring does not fit the model")
    return model


def _tables(record: dict[str, Any], folder: Path) -> Tables:
    files = {name: value for name, value in record["files"].items() if name != PAGE}
    if {Path(name).stem for name in files} != set(record["layouts"]):
        raise ValueError("the files and their layouts differ")
    if torn := [name for name in files if not is_intact(folder / name, files)]:
        raise DataError(
            f"The result in {folder} is not whole: {listed(torn)} changed or went missing since it was "
            f"written. Fit again, or name {folder / RECORD} to use the model alone."
        )

    def lazily(path: Path) -> Streamed:
        def chunks() -> Iterator[Table]:
            # Imported late, as a command that needs only the model then needs no Arrow.
            from fa_cli.files.results.tables import TableLayout, decode

            with blaming(folder), unchanged(path, files):
                table = decode(path, TableLayout.read(record["layouts"][path.stem]))
            yield table

        return Streamed(chunks, per_row=record["layouts"][path.stem]["per_row"])

    return {Path(name).stem: lazily(folder / name) for name in files}
