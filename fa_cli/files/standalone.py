"""Writing reports, plots and JUnit files, which may lie outside any result folder.

Each ends in a seal: a checksum of itself, which shows an edit, and one of its result, which shows that it is stale.
"""

import errno
import hashlib
import json
import os
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from fa_cli.schema.errors import DataError, shortened
from fa_cli.schema.text import SIGNATURE, UNSEALED_SIGNATURE

PAGE = "report.html"
_HEAD_BYTES = 4096
_PNG_END_BYTES = 12
_SEAL = re.compile(rb"(?s)(?:<!--|.{4}tEXtComment\0)fa-cli result (\w{16}) file \w{64}.{4}")


def fingerprint(record: Mapping[str, Any]) -> str:
    """Tells one result from another, by the contents of its result.json."""
    sections = [record.get(name) for name in ("command", "settings", "data", "fit")]
    return hashlib.sha256(json.dumps(sections).encode()).hexdigest()[:16]


def sealed(content: bytes, result: str, name: str = "") -> bytes:
    """With a `name`, the seal holds under that name alone, so that a copy which the user keeps is the user's."""
    seal = f"fa-cli result {result} file {hashlib.sha256(os.fsencode(name) + content).hexdigest()}".encode()
    if content.startswith(b"\x89PNG"):
        chunk, at = b"tEXtComment\0" + seal, -_PNG_END_BYTES
        seal = (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4)
    else:
        seal, at = b"<!--" + seal + b"-->\n", content.rfind(b"</") if content.rstrip().endswith(b">") else len(content)
    return content[:at] + seal + content[at:]


def _result_of(path: Path, name: str) -> str | None:
    """The fingerprint in the file's seal, if the file is as it was sealed under this name."""
    if SIGNATURE.encode() not in _head(path) or not (seal := _SEAL.search(content := path.read_bytes())):
        return None
    result = seal[1].decode()
    return result if sealed(content.replace(seal[0], b""), result, name) == content else None


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def is_unedited(path: Path) -> bool:
    return bool(_result_of(path, "") or _result_of(path, path.name))


def is_unsealed(path: Path) -> bool:
    """Whether it is from fa 0.1.0, whose files do not show an edit."""
    return UNSEALED_SIGNATURE.encode() in (head := _head(path)) and SIGNATURE.encode() not in head


def keep_if_unsealed(path: Path) -> None:
    """Move a file of fa 0.1.0 out of the way, since it may hold the user's work."""
    if is_unsealed(path):
        names = (path.with_name(f"{path.name}.bak{number or ''}") for number in count())
        path.rename(next(name for name in names if not os.path.lexists(name)))


def remove_stale(paths: Iterable[Path], is_stale: Callable[[str], bool]) -> None:
    """Remove the views of stale results, if `fa` wrote them under these very names and nobody has edited them."""
    for path in paths:
        with suppress(OSError):
            is_view = path.suffix in (".html", ".md", ".tex", ".svg", ".png", ".xml") and not path.is_symlink()
            if is_view and (result := _result_of(path, "" if path.name == PAGE else path.name)) and is_stale(result):
                path.unlink()


def refuse_long_name(path: Path) -> None:
    # Each part is tried by itself too, since the system stops at the first folder that does not exist yet.
    for name in (str(path), *path.parts):
        try:
            os.lstat(name)
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                raise DataError(f"Cannot write {shortened(str(path))}: the name is too long.") from error


def refuse_foreign(path: Path, inputs: Collection[Path] = ()) -> None:
    """Only an empty file, or one that `fa` wrote, nobody edited and `fa` is not reading now, may be replaced."""
    refuse_long_name(path)
    if not os.path.lexists(path):
        return
    if not path.is_file() or path.is_symlink():
        raise DataError(f"Cannot write {path}: it exists and is not a plain file. Name a file.")
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise DataError(f"{path} is an input of this run, and would be replaced. Choose another name.")
    if path.stat().st_size and not (is_unedited(path) or is_unsealed(path)):
        raise DataError(f"{path} {foreign_cause(path)}, and would be replaced. Move it, or choose another name.")


def foreign_cause(path: Path) -> str:
    return "has been changed since fa wrote it" if SIGNATURE.encode() in _head(path) else "was not written by fa"


def write_files(contents: Mapping[Path, bytes], inputs: Collection[Path]) -> None:
    """Write each under a temporary name, and rename them once all are whole."""
    partial = {path: path.parent / f".fa-{os.getpid()}-{id(path)}.part" for path in contents}
    try:
        for path in contents:
            refuse_foreign(path, inputs)
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partial[path].write_bytes(content)
        for path in contents:
            keep_if_unsealed(path)
            partial[path].replace(path)
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        for leftover in filter(os.path.lexists, partial.values()):
            leftover.unlink()
