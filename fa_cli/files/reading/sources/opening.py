"""From a user's source to RawTables, and from what was read back to its files."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from fa_cli.files.reading.cells import Notation
from fa_cli.files.reading.raw_table import RawTable
from fa_cli.files.reading.sources.formats import file_table, refuse_other_options
from fa_cli.files.reading.sources.frames import frame_of, frame_table
from fa_cli.files.reading.sources.inputs import InputFile, checksum_beside, opened_inputs
from fa_cli.schema.data import NamedRows, Origin
from fa_cli.schema.errors import DataError
from fa_cli.schema.settings.input import CellOptions

IN_MEMORY = "the data"


class Opened(NamedTuple):
    inputs: list[InputFile]
    """Empty for data in memory."""
    tables: Iterator[RawTable]
    """Each is opened only when it is reached."""
    stamped: Callable[[Origin], Origin]
    """Gives an origin the files' paths and checksum. Call it while the source is open."""


@contextmanager
def opened(source: Any, settings: CellOptions) -> Iterator[Opened]:
    notation = Notation(settings.decimal or ".", settings.decimal is not None, settings.na)
    names = [source] if isinstance(source, str | os.PathLike) else source
    if not (isinstance(names, list | tuple) and names and all(isinstance(name, str | os.PathLike) for name in names)):
        refuse_other_options("memory", "data in memory", settings)
        yield Opened([], _memory_tables(source, notation), lambda origin: origin)
        return
    with opened_inputs(names) as inputs, checksum_beside(inputs) as checksum, ExitStack() as cleanup:

        def stamped(origin: Origin) -> Origin:
            paths = tuple(Path(name) for name, each in zip(names, inputs, strict=True) if each.path == Path(name))
            digest = checksum.result()
            return replace(origin, paths=paths, input_checksum=lambda: digest)

        yield Opened(inputs, (file_table(each, settings, notation, cleanup) for each in inputs), stamped)


def _memory_tables(source: Any, notation: Notation) -> Iterator[RawTable]:
    if is_sparse(source):
        raise DataError("Only vsp takes a sparse matrix. For any other analysis, make it dense with .toarray().")
    if isinstance(source, NamedRows):
        yield frame_table(source.values, IN_MEMORY, notation)._replace(names=list(source.names))
    else:
        yield frame_table(frame_of(source), IN_MEMORY, notation)


def is_sparse(source: Any) -> bool:
    # Asking scipy would import it.
    return type(source).__module__.startswith("scipy.sparse")
