"""Parsed rows, kept so that no later pass has to parse them again."""

import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
import pyarrow as pa

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.sources.inputs import no_room

MEMORY_BYTES = 32 << 20

Part = tuple[Array, list[Any]]
"""Rows by columns of numbers, and Arrow arrays of text beside them."""


def _is_single(values: Array) -> bool:
    return not (np.abs(values.astype(np.float32) - values) > 0).any()


class Spool:
    """The first parts stay in memory. The rest go to a file with no name, which goes when the process does."""

    def __init__(self, *, in_memory: bool) -> None:
        self.rows = 0
        self._room = np.inf if in_memory else MEMORY_BYTES
        self.parts: list[Part | int] = []
        """Each is held, or is at this offset in the file."""
        self._file: IO[bytes] | None = None

    def insert(self, at: int, values: Array, texts: list[Any]) -> None:
        self.rows += len(values)
        if self._room > 0:
            self._room -= values.nbytes + sum(text.nbytes for text in texts)
            self.parts.insert(at, (values, texts))
            return
        with np.errstate(over="ignore"):
            # Ratings and counts lose nothing in single precision, and take half the room.
            if _is_single(values[:1]) and _is_single(values):
                values = values.astype(np.float32)
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  (it lives as long as the spool)
                weakref.finalize(self, self._file.close)
            self.parts.insert(at, self._file.tell())
            with open(self._file.fileno(), "wb", closefd=False) as writer:
                pickle.dump((values, texts), writer, protocol=5)
        except OSError as error:
            raise no_room(error) from error

    def __iter__(self) -> Iterator[Part]:
        for part in self.parts:
            if isinstance(part, int):
                from mmap import ACCESS_READ, mmap

                assert self._file is not None
                # Threads and forks share the file's position, but a map has its own.
                with mmap(self._file.fileno(), 0, access=ACCESS_READ) as reader:
                    reader.seek(part)
                    part = pickle.load(reader)
            yield part

    def regrouped(self, columns: Array, size: int) -> Iterator[Part]:
        """Some columns, `size` rows at a time, so that sums round alike whatever form the data came in."""
        parts = iter(self)
        source, texts, used = np.empty((0, 0)), [pa.nulls(0)], 0
        for start in range(0, self.rows, size):
            values = np.empty((min(size, self.rows - start), len(columns)), order="F")
            filled, pieces = 0, []
            while filled < len(values):
                if used == len(source):
                    (source, texts), used = next(parts), 0
                    source = source if len(columns) == source.shape[1] else source[:, columns]
                count = min(len(values) - filled, len(source) - used)
                values[filled : filled + count] = source[used : used + count]
                pieces.append([text.slice(used, count) for text in texts])
                filled, used = filled + count, used + count
            yield values, [pa.concat_arrays(column) for column in zip(*pieces, strict=True)]
