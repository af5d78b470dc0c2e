"""Finding columns by name, range or glob."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from fa_cli.model.errors import UsageError, listed, suggestion


def match_columns(patterns: Sequence[str], names: Sequence[str], flag: str) -> list[str]:
    """The names that `x1`, `A1:O5` and `q*` patterns pick, each once, in the order of the patterns.

    An exact name wins over reading it as a range or a glob. A pattern that picks nothing is an error.
    """
    positions = {name: at for at, name in reversed(list(enumerate(names)))}
    picked: list[str] = []
    for pattern in patterns:
        if pattern in positions:
            picked.append(pattern)
        elif ends := _range_ends(pattern, positions):
            if ends[0] > ends[1]:
                first, last = names[ends[1]], names[ends[0]]
                raise UsageError(f"{flag} {pattern} runs backwards: {first} comes first. Use {first}:{last}.")
            picked += names[ends[0] : ends[1] + 1]
        elif found := [name for name in names if fnmatchcase(name, pattern)]:
            picked += found
        else:
            unknown = next((end for end in pattern.split(":", 1) if end.strip() not in positions), pattern)
            raise no_such_column(unknown, names, flag)
    return list(dict.fromkeys(picked))


def _range_ends(pattern: str, positions: dict[str, int]) -> tuple[int, int] | None:
    # A name may itself hold a colon, so every colon is tried.
    for at, character in enumerate(pattern):
        first, last = pattern[:at].strip(), pattern[at + 1 :].strip()
        if character == ":" and first in positions and last in positions:
            return positions[first], positions[last]
    return None


def no_such_column(name: str, names: Sequence[str], flag: str) -> UsageError:
    hint = suggestion(name, names) or f" The columns are {listed(names)}."
    return UsageError(f"{flag}: there is no column '{name}'.{hint}")
