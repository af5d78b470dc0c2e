"""Writing a Result as a folder."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from fa_cli.core.numerics.workers import Workers
from fa_cli.files.results.folder import RECORD, STAGING, commit, is_intact, listed_files, locked
from fa_cli.files.standalone import PAGE, foreign_cause, is_unedited, is_unsealed, keep_if_unsealed, refuse_long_name
from fa_cli.schema.errors import DataError
from fa_cli.schema.results.base import Result


def check_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that cannot be made or written to."""
    refuse_long_name(folder)
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise DataError(f"Cannot write the result to {folder}: {nearest} is a file, and -o names a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise DataError(f"Cannot write the result to {folder}: no permission to write in {nearest}.")


def write_result(
    result: Result, folder: Path, format: str, workers: Workers, extras: Mapping[str, bytes] = {}
) -> dict[str, Any]:
    """Replace the result in `folder`, and nothing else there. Gives the contents of result.json."""
    from fa_cli.files.results.tables import encode

    record = result.record()
    tables = {f"{name}.{format}": name for name in result.tables}
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            earlier = listed_files(folder / RECORD)
            _refuse_to_destroy(folder, [*tables, *extras], earlier, result.inputs)
            staging = folder / STAGING
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            try:
                for file, name in tables.items():
                    record["layouts"][name], pieces = encode(result.tables[name], format, workers)
                    record["files"][file] = _write(staging / file, pieces)
                record["files"] |= {file: _write(staging / file, [content]) for file, content in extras.items()}
                _write(staging / RECORD, [record_text(record).encode()])
                if (earlier or extras) and PAGE not in earlier:
                    keep_if_unsealed(folder / PAGE)
                commit(folder)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
    except BaseException as error:
        for path in made:
            with suppress(OSError):
                path.rmdir()
        if isinstance(error, OSError):
            raise DataError(f"Cannot write the result to {folder}: {error.strerror or error}.") from error
        raise
    return record


def _refuse_to_destroy(folder: Path, names: Collection[str], earlier: dict[str, str], inputs: Collection[Path]) -> None:
    for name in sorted({*names, *earlier, RECORD}):
        path = folder / name
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise DataError(f"{path} is an input of this run, and would be replaced. Choose another folder.")
        if name in names and os.path.lexists(path) and not is_intact(path, earlier):
            if name == PAGE and (is_unedited(path) or (name not in earlier and is_unsealed(path))):
                continue
            cause = "has been changed since fa wrote it" if name in earlier else foreign_cause(path)
            raise DataError(f"{path} {cause}, and would be replaced. Move it, or choose another folder.")


def _write(path: Path, pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    with path.open("wb") as file:
        for piece in pieces:
            file.write(piece)
            digest.update(piece)
    return digest.hexdigest()


def record_text(record: Any) -> str:
    """Strict JSON with one key a line, and each list of plain values on one line."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, check_circular=False).encode

    def text(value: Any, margin: str) -> str:
        inner = margin + "  "
        if isinstance(value, dict) and value:
            lines = [f"{inner}{encode(key)}: {text(item, inner)}" for key, item in value.items()]
            return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
        if isinstance(value, list) and value and isinstance(value[0], list | dict):
            return "[\n" + ",\n".join(inner + text(item, inner) for item in value) + f"\n{margin}]"
        return encode(value)

    return text(record, "") + "\n"
