"""Replacing the files of a result folder so that no failure leaves half a result.

New files gather in a staging folder. Renaming that folder commits them. Whoever next holds the lock,
writer or reader, finishes a commit that a killed run left undone. Readers rely on checksums, and
take the lock only where a commit may be under way.
"""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from fa_cli.schema.errors import DataError

RECORD = "result.json"
STAGING = ".fa-writing"
_COMMITTED = ".fa-written"
_EARLIER = ".earlier"
_LOCK = ".fa-lock"
_SECONDS_FOR_A_COMMIT = 0.2

Contents = TypeVar("Contents")


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder against other runs. The lock dies with the process, so a file left by a kill blocks nothing."""
    from filelock import FileLock, UnixFileLock

    # Anyone who may write in the folder must be able to wait for the lock.
    with FileLock(folder / _LOCK, mode=0o666) as lock:
        try:
            _finish_commit(folder)
            yield
        finally:
            # Only this kind of lock leaves its file. A run that locks the removed file notices, and tries again.
            if isinstance(lock, UnixFileLock):
                (folder / _LOCK).unlink(missing_ok=True)


def read_between_commits(folder: Path, read: Callable[[], Contents]) -> Contents:
    """Call `read`, which must refuse a torn folder. If it does, wait for or finish any commit and call it again."""
    if not (folder / _COMMITTED).exists():
        with suppress(DataError, OSError):
            return read()
    if not os.access(folder, os.W_OK):
        time.sleep(_SECONDS_FOR_A_COMMIT)
        return read()
    with locked(folder):
        return read()


@contextmanager
def unchanged(path: Path, files: dict[str, str]) -> Iterator[None]:
    """Refuse a file that is not as `fa` wrote it, or that another run replaces while it is being read."""

    def identity() -> tuple[int, int] | None:
        return (path.stat().st_ino, path.stat().st_mtime_ns) if path.exists() else None

    before, intact = identity(), is_intact(path, files)
    try:
        if intact:
            yield
    finally:
        if not intact or identity() != before:
            raise DataError(f"{path} has been replaced since the result was opened. Open it again.")


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def listed_files(record: Path) -> dict[str, str]:
    """The checksums in a result.json, by file name. Empty if there is no such file."""
    if not os.path.lexists(record):
        return {}
    try:
        content = json.loads(record.read_bytes())
        if "format_version" in content and "fa_version" in content:
            return {name: value for name, value in content["files"].items() if name == Path(name).name}
    except (ValueError, TypeError, KeyError, AttributeError):
        pass
    raise DataError(f"{record} is damaged or was not written by fa. Move it, or choose another folder.")


def is_intact(path: Path, files: dict[str, str]) -> bool:
    """Whether the file is still as `fa` wrote it."""
    return path.name in files and path.is_file() and checksum(path) == files[path.name]


def commit(folder: Path) -> None:
    """Put the staged files in place of the earlier result."""
    try:
        (folder / STAGING).rename(folder / _COMMITTED)
        _finish_commit(folder)
    except KeyboardInterrupt:
        _finish_commit(folder)
        raise


def _finish_commit(folder: Path) -> None:
    """Safe to repeat from any point. The folder has no result.json from the first change to the last."""
    committed = folder / _COMMITTED
    if not committed.is_dir():
        return
    if (committed / RECORD).exists():
        if (folder / RECORD).exists():
            (folder / RECORD).replace(committed / _EARLIER)
        if earlier := listed_files(committed / _EARLIER):
            for name in earlier.keys() - listed_files(committed / RECORD).keys():
                if is_intact(folder / name, earlier):
                    (folder / name).unlink()
        for name in [*sorted({path.name for path in committed.iterdir()} - {RECORD, _EARLIER}), RECORD]:
            (committed / name).replace(folder / name)
    shutil.rmtree(committed)
