"""Files and standard input as streams of bytes: their form, their compression and their checksum."""

import hashlib
import lzma
import os
import re
import shutil
import sys
import tempfile
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from threading import Event
from typing import IO, Any

import pyarrow as pa

from fa_cli.schema.data import FileName
from fa_cli.schema.errors import DataError, FaError, ResultAsData, UsageError, listed, suggestion

_MOST_RESULT_BYTES = 1 << 28
_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\0": "lzma", **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)}}
_ARROW_COMPRESSIONS = {b"\x28\xb5\x2f\xfd": "zstd", b"\x04\x22\x4d\x18": "lz4"}
_FORMS = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "feather",
    b"FEA1\0": "feather",
    bytes(12) + b"\xc2\xea\x81\x60": "sas7bdat",
    b"HEADER RECORD***": "xport",
    b"$FL2": "sav",
    b"$FL3": "sav",
    b"<stata_dta>": "dta",
    **{bytes([release, order, 1]): "dta" for release in range(104, 116) for order in (1, 2)},
    b"\x93NUMPY": "npy",
    b"%%MatrixMarket": "mtx",
    b"\xd0\xcf\x11\xe0": "an old Excel (.xls) or password-protected workbook",
    b"%PDF": "a PDF document",
    b"RDX": "an R data file",
    b"X\n\0\0\0": "an R data file",
}


@dataclass(frozen=True, eq=False)
class InputFile:
    place: str
    """What to call it in a message."""
    path: Path
    """Where its bytes are. A pipe has been copied to a temporary file."""
    parts: Sequence[Path] = ()
    """The files of a Parquet folder."""
    unpacked: Path | None = None
    """A decompressed copy, where the library cannot go back to the start of a stream."""

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content from its start, decompressed."""
        try:
            with ExitStack() as stack:
                stream: Any = stack.enter_context((self.unpacked or self.path).open("rb"))
                start = stream.peek(8)
                if module := next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None):
                    stream = stack.enter_context(import_module(module).open(stream))
                elif start.startswith(b"PK\3\4") and _archive_form(members := _members(stream)) is None:
                    if len(members) != 1:
                        raise DataError(f"{self.place} is an archive of {listed(members, 4)}. Save the table as CSV.")
                    stream = stack.enter_context(zipfile.ZipFile(stream).open(members[0]))
                yield stream
        except (OSError, EOFError, zlib.error, zipfile.BadZipFile, lzma.LZMAError) as error:
            raise unreadable(self.place, error) from error

    @cached_property
    def form(self) -> str:
        """Told from the content, since a pipe has no name and an extension can lie."""
        if self.parts:
            return "parquet"
        with self.open() as stream:
            start = stream.read(16)
            if start.startswith(b"PK\3\4"):
                return _archive_form(_members(stream)) or "an archive"
            if re.match(rb'\s*\{\s*"', start):
                raise ResultAsData(self.place, start + stream.read(_MOST_RESULT_BYTES))
        return next((form for magic, form in _FORMS.items() if start.startswith(magic)), "text")


def _members(stream: IO[bytes]) -> list[str]:
    names = zipfile.ZipFile(stream).namelist()
    stream.seek(0)
    return [name for name in names if not name.endswith("/") and not name.startswith("__MACOSX/")]


def _archive_form(members: list[str]) -> str | None:
    if "[Content_Types].xml" in members:
        return "xlsx"
    return "npz" if all(name.endswith(".npy") for name in members) else None


def unreadable(place: str, error: Exception) -> DataError:
    reason = getattr(error, "strerror", None) or str(error).strip().split("\n")[0] or "it is damaged"
    return DataError(f"Cannot read {place}: {reason.rstrip('.')}.")


@contextmanager
def decoding(place: str) -> Iterator[None]:
    """A library may fail in any way on a damaged file, and warns of things that do not touch the numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (FaError, MemoryError):
        raise
    except Exception as error:
        raise unreadable(place, error) from error


def no_room(error: OSError) -> DataError:
    return DataError(
        f"Cannot keep a working copy of the data in {tempfile.gettempdir()}: {error.strerror}. "
        "Set TMPDIR to a folder with room."
    )


@contextmanager
def opened_inputs(names: Sequence[FileName]) -> Iterator[list[InputFile]]:
    if [os.fspath(name) for name in names].count("-") > 1:
        raise UsageError("Standard input (-) can be read only once.")
    with ExitStack() as stack:
        yield [_unpacked(_input(os.fspath(name), stack), stack) for name in names]


def _input(name: str, stack: ExitStack) -> InputFile:
    path = Path(name)
    try:
        if name == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise UsageError("- reads standard input, and nothing is piped in. Name a file instead.")
            return _copied("standard input", sys.stdin.buffer, stack)
        if path.is_file():
            return InputFile(name, path)
        if path.is_dir():
            return InputFile(name, path, _parquet_parts(path))
        if not path.exists():
            beside = [str(other) for other in path.parent.iterdir()] if path.parent.is_dir() else []
            raise DataError(f"There is no such file: {name}.{suggestion(name, beside[:2000])}")
        return _copied(name, stack.enter_context(path.open("rb")), stack)
    except OSError as error:
        raise unreadable(name, error) from error


def _parquet_parts(folder: Path) -> list[Path]:
    """In the order of their numbers, and without the markers and checksums that Spark and Dask put beside them."""
    paths = [path for pattern in ("*", "*=*/**/*") for path in folder.glob(pattern) if path.is_file()]
    parts = [path for path in paths if path.name[0] not in "._"]
    if not parts or any(InputFile(str(path), path).form != "parquet" for path in parts):
        raise DataError(f"{folder} is a folder. Name a file of data, or a folder of Parquet files alone.")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))


def _unpacked(source: InputFile, stack: ExitStack) -> InputFile:
    with decoding(source.place), (source.parts or [source.path])[0].open("rb") as stream:
        if (codec := _ARROW_COMPRESSIONS.get(stream.peek(4)[:4])) is None:
            return source
        return replace(source, unpacked=_copied(source.place, pa.CompressedInputStream(stream, codec), stack).path)


def _copied(place: str, stream: IO[bytes], stack: ExitStack) -> InputFile:
    try:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fa-")), "input")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy, 1 << 20)
    except OSError as error:
        raise (no_room(error) if error.errno else unreadable(place, error)) from error
    return InputFile(place, path)


@contextmanager
def checksum_beside(inputs: Sequence[InputFile]) -> Iterator[Any]:
    """A future of the SHA-256 of the files' bytes, one after another, worked out while they are parsed."""
    abandoned = Event()

    def work() -> str:
        digest = hashlib.sha256()
        for place, path in ((each.place, path) for each in inputs for path in each.parts or [each.path]):
            try:
                with path.open("rb") as stream:
                    while not abandoned.is_set() and (data := stream.read(1 << 20)):
                        digest.update(data)
            except OSError as error:
                raise unreadable(place, error) from error
        return digest.hexdigest()

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(work)
        finally:
            abandoned.set()
