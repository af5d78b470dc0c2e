"""Finding columns by name, range or glob."""

import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from fa_cli.schema.errors import UnknownColumn, listed, suggestion


def match_columns(patterns: Sequence[str], names: Sequence[str], flag: str) -> list[str]:
    """The names that `x1`, `A1:O5` and `q*` patterns pick, each once, in the order of the patterns.

    An exact name wins over reading it as a range or a glob. Letter case counts only where it tells names apart.
    A pattern that picks nothing is an error.
    """
    return list(dict.fromkeys(names[at] for at in match_positions(patterns, names, flag)))


def match_positions(patterns: Sequence[str], names: Sequence[str], flag: str) -> list[int]:
    finder = Finder(names)
    picked: list[int] = []
    for pattern in patterns:
        if found := finder.all(pattern):
            picked += found
        elif ends := _range_ends(pattern, finder):
            picked += range(min(ends), max(ends) + 1)
        elif found := _globbed(pattern, names) or _globbed(_folded(pattern), list(map(_folded, names))):
            picked += found
        else:
            unknown = next((end.strip() for end in pattern.split(":", 1) if not finder.all(end)), pattern)
            raise no_such_column(unknown, names, flag)
    return list(dict.fromkeys(picked))


class Finder:
    """Positions by name."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names

    @cached_property
    def _by_folded(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for at, name in enumerate(self.names):
            positions.setdefault(_folded(name), []).append(at)
        return positions

    def all(self, name: str) -> list[int]:
        """The columns of this name or, failing that, the one that differs only in letter case."""
        alike = self._by_folded.get(_folded(name), [])
        return [at for at in alike if self.names[at] == name] or (alike if len(alike) == 1 else [])


@lru_cache(4096)
def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def _globbed(pattern: str, names: Sequence[str]) -> list[int]:
    # Brackets are common in the names of survey items, so only * and ? are special.
    literal = pattern.replace("[", "[[]")
    return [at for at, name in enumerate(names) if fnmatchcase(name, literal)]


def _range_ends(pattern: str, finder: Finder) -> list[int]:
    # A name may itself hold a colon, so every colon is tried.
    for at in (at for at, character in enumerate(pattern) if character == ":"):
        first, last = finder.all(pattern[:at].strip()), finder.all(pattern[at + 1 :].strip())
        if first and last:
            return first + last
    return []


def no_such_column(name: str, names: Sequence[str], flag: str) -> UnknownColumn:
    hint = suggestion(name, names) or f" The columns are {listed(names)}."
    return UnknownColumn(flag, name, f"there is no column '{name}'.{hint}")
