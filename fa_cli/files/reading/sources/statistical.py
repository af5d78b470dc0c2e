"""SPSS, Stata and SAS files, with their labels and their declared weight and cluster."""

import io
import re
import struct
from typing import Any

import pyreadstat

from fa_cli.files.reading.raw_table import Codebook


def read_statistical(content: bytes, form: str, encoding: str | None) -> tuple[Any, Codebook]:
    """A DataFrame in which the values declared as missing are missing."""
    read, mended = getattr(pyreadstat, f"read_{form}"), str
    try:
        frame, meta = read(io.BytesIO(content), encoding=encoding)
    except (pyreadstat.ReadstatError, UnicodeError):
        if encoding is not None:
            raise
        # SPSS cuts long text in the middle of a character. Latin-1 hands every byte through as it is.
        (frame, meta), mended = read(io.BytesIO(content), encoding="latin1"), _mended  # type: ignore[assignment]
        frame = frame.map(lambda cell: _mended(cell) if isinstance(cell, str) else cell).rename(columns=_mended)
    labels = [meta.variable_value_labels.get(name, {}) for name in meta.column_names]
    return frame.infer_objects(), Codebook(
        texts={at: mended(text) for at, text in enumerate(meta.column_labels) if text},
        labels={
            at: {float(value): mended(label) for value, label in each.items() if not isinstance(value, str)}
            for at, each in enumerate(labels)
            if each
        },
        weight=_spss_weight(content, meta) if form == "sav" else _svyset(content, meta, b"wvar"),
        cluster=None if form == "sav" else _svyset(content, meta, b"su1"),
    )


def _mended(text: str) -> str:
    return text.encode("latin_1").decode(errors="backslashreplace")


def _spss_weight(content: bytes, meta: Any) -> int | None:
    """The column of WEIGHT BY, which pyreadstat does not report. The header points to it in units of 8 bytes."""
    slot = struct.unpack_from("<i" if content[64] else ">i", content, 76)[0]
    for at, name in enumerate(meta.column_names):
        if slot == 1:
            return at
        # Text of over 255 bytes is kept in segments of 256, of which 252 count.
        text = re.fullmatch(r"A(\d+)", meta.original_variable_types[name] or "")
        width = int(text[1]) if text else meta.variable_storage_width[name]
        slot -= (width + 4 * ((width - 1) // 252) * (width > 255) + 7) // 8
    return None


def _svyset(content: bytes, meta: Any, role: bytes) -> int | None:
    """The column that Stata's svyset declared, after a field whose width depends on the version."""
    found = re.search(rb"(?s)_svy_%b\0(?:.{%d}|.{%d})([^\0]+)\0" % (role, 27 - len(role), 123 - len(role)), content)
    return next((at for at, name in enumerate(meta.column_names) if found and name.encode() == found[1]), None)
