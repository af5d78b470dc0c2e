"""Which columns are variables, which names the rows, and which are neither."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.columns import Finder, match_positions, no_such_column
from fa_cli.files.reading.columns.items import BACKGROUND, like_items
from fa_cli.files.reading.columns.profile import Profile, is_whole
from fa_cli.files.reading.raw_table import RawTable
from fa_cli.schema.errors import DataError, LostColumns, UsageError, listed, suggestion
from fa_cli.schema.settings.input import ColumnOptions

TEXT, EMPTY, IDENTIFIER, METADATA, UNNAMED = "text", "empty", "ids", "survey metadata", "no name"
COUNTER, BESIDE = "row numbers or ranks", "named in another option"
"""Why a column is left out."""

_WHO = "subject|subj|participant|respondent|resp|person|patient|student|user|worker|case|record|row|response"
_ID_NAME = re.compile(
    rf"(?i:(.*[_. -])?id|id[_. -][^\W\d]+|({_WHO}|p|s|u|uu)id|({_WHO}|id)[_. -]?(no|nr|num|number|code)\.?"
    r"|subject|subj|participant|respondent|row[_.]?names?)|.*[a-z]I[dD]"
)
_SERIAL_NAME = re.compile(
    r"X(\.1)?|(?i:index|level_0|obs|seqn?|serial|doc(ument)?|user|person|patient|student"
    r"|case|record|row|no\.?|nr\.?|number|_n_?|#)"
)
"""Row numbers as R, pandas and others save them. A measure may have such a name, so values must be distinct too."""
_METADATA = re.compile(
    "ipaddress|durationinseconds|location(latitude|longitude)|externalreference|distributionchannel|timestamp"
    "|(start|end|recorded|submit)date|qrecaptchascore|qrelevantid.*|qtotalduration|lastpage"
    "|.*(firstclick|lastclick|pagesubmit|clickcount)"
)
_METADATA_IN_A_SURVEY = r"status|progress|finished|seed|duration|.*\ddo\d*"


class Plan(NamedTuple):
    """What to read from a table, by position."""

    names: list[str]
    """Of every column. One without a name is called V and its number."""
    numbers: list[int]
    """Those that may be variables. Only their values can tell which of them are."""
    required: frozenset[int] = frozenset()
    """Those of `numbers` that were asked for by name."""
    id: int | None = None
    carried: Sequence[int] = ()
    labels: Sequence[int] = ()
    """More columns wanted as text."""
    beside: Sequence[int] = ()
    """Those that --where and --keep name. They are read like `carried`, but may be variables too."""
    kept: Sequence[int] = ()
    left_out: Mapping[int, str] = MappingProxyType({})
    suspects: Mapping[int, str] = MappingProxyType({})
    """Those of `numbers` that their names would leave out, and why, unless their values are those of items."""
    debatable: frozenset[int] = frozenset()
    """Suspects whose loss a user may not expect, unlike that of distinct ids or of a survey tool's own columns."""
    padding: frozenset[int] = frozenset()
    """Columns with neither a name nor values, which are not worth a mention."""
    id_was_guessed: bool = False
    weights: int | None = None
    cluster: int | None = None

    @property
    def texts(self) -> list[int]:
        return list(dict.fromkeys([*([] if self.id is None else [self.id]), *self.carried, *self.labels, *self.beside]))


def column_names(table: RawTable) -> list[str]:
    if "" not in (taken := set(table.names)):
        return table.names
    return [name or f"V{at + 1}" + "_" * (f"V{at + 1}" in taken) for at, name in enumerate(table.names)]


def chosen_among(names: Sequence[str], settings: ColumnOptions) -> list[int]:
    """The columns that --columns and --exclude leave."""
    chosen = set(match_positions(settings.columns, names, "--columns") or range(len(names)))
    return sorted(chosen.difference(match_positions(settings.exclude, names, "--exclude")))


def plan_columns(
    table: RawTable, settings: ColumnOptions, carry: Sequence[str] = (), variables: Sequence[str] | None = None
) -> Plan:
    names = column_names(table)
    finder = Finder(names)
    carried = list(dict.fromkeys(_one(name, finder, table.place) for name in carry))
    kept = match_positions(getattr(settings, "keep", ()), names, "--keep")
    refuse_duplicates([names[at] for at in kept], table.place)
    beside = [*(_one(name, finder, "--where") for name in _compared_columns(settings)), *kept]
    given = {f"--{name}": getattr(settings, name, None) for name in ("weights", "cluster")}
    weights, cluster = (_one(name, finder, flag) if name else None for flag, name in given.items())
    if weights is not None and weights == cluster:
        raise UsageError(f"{names[weights]} cannot be both the --weights and the --cluster.")
    if variables is not None:
        wanted = positions_of(variables, names, table.place, "the model has")
        required = frozenset(wanted)
    else:
        wanted = chosen_among(names, settings)
        required = frozenset(at for pattern in settings.columns for at in finder.all(pattern))
    design = {at for at in (weights, cluster) if at is not None}
    if both := design & required:
        raise UsageError(f"{names[min(both)]} says how the rows were sampled, so it cannot be a variable too.")
    suspects = {} if settings.as_is else _suspects(table)
    is_item = _start_like_items(table, suspects)
    if settings.id is None:
        numeric = np.flatnonzero(table.head.mostly_numeric).tolist() if settings.as_is else is_item
        ids = {at for at, reason in suspects.items() if reason == IDENTIFIER}
        id_column = _id_column(table, ids, required | design | set(numeric) - ({0} if table.has_index else set()))
    elif (id_column := _one(settings.id, finder, "--id")) in required:
        raise UsageError(f"{names[id_column]} cannot be both the --id and a variable.")
    padding = frozenset(at for at in np.flatnonzero(~table.head.is_used).tolist() if not table.names[at])
    aside = {*carried, id_column, *padding, weights, cluster}
    left_out = dict.fromkeys(np.flatnonzero(table.head.only_words).tolist(), TEXT)
    if variables is not None or settings.columns not in ((), ("*",)):
        suspects = {}
    left_out |= {at: reason for at, reason in suspects.items() if at not in is_item or at in left_out}
    numbers = [at for at in wanted if at not in aside and (at in required or at not in left_out)]
    considered = set(wanted) - aside - set(numbers)
    return Plan(
        names=names,
        numbers=numbers,
        required=required,
        id=id_column,
        carried=carried,
        # A weight that equals a code of --na is still a weight, which only its text can tell.
        labels=[at for at in design if at == cluster or settings.na],
        weights=weights,
        cluster=cluster,
        beside=beside,
        kept=[at for at in kept if (at, names[at]) != (id_column, "id")],
        suspects={at: suspects[at] for at in numbers if at in suspects and at not in required},
        left_out={at: reason for at, reason in left_out.items() if at in considered and at not in beside},
        debatable=frozenset(at for at in suspects if _is_debatable(table, at, suspects)),
        padding=padding,
        id_was_guessed=settings.id is None and id_column is not None and bool(table.names[id_column]),
    )


def _compared_columns(settings: ColumnOptions) -> list[str]:
    if settings.where is None:
        return []
    from fa_cli.files.reading.rows.conditions import parse

    return [each.column for each in parse(settings.where).comparisons()]


def like_variables(table: RawTable, variables: Sequence[str], left_out: Sequence[str]) -> list[str]:
    """The columns `left_out` that are numbered like some of the variables, or whose first rows are like theirs."""
    names, numbers, suspects = column_names(table), table.head.numbers, _suspects(table)
    is_variable = np.isin(np.arange(len(names)), positions_of(variables, names, table.place, "the model has"))
    asked = [at for at, name in enumerate(names) if name in left_out and at not in suspects and table.head.is_used[at]]
    is_alike = like_items(numbers, Profile.of(numbers), asked, is_variable, any_scale=False)
    shapes = {re.sub(r"\d+", "0", name) for name in variables}
    found = zip((names[at] for at in asked), is_alike, strict=True)
    return [
        name
        for name, alike in found
        if re.sub(r"\d+", "0", name) in shapes or (alike and not BACKGROUND.fullmatch(name))
    ]


def positions_of(wanted: Sequence[str], names: Sequence[str], place: str, whose: str) -> list[int]:
    """Where a table has the columns that a model or an earlier file has."""
    finder = Finder(names)
    found = [finder.all(name) for name in wanted]
    if absent := [name for name, positions in zip(wanted, found, strict=True) if not positions]:
        hint = suggestion(absent[0], set(names) - set(wanted))
        raise LostColumns(f"{place} lacks columns that {whose}: {listed(absent)}.{hint}")
    refuse_duplicates([names[at] for positions in found if len(positions) > 1 for at in positions], place)
    return [positions[0] for positions in found]


def refuse_duplicates(names: Sequence[str], place: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(
            f"More than one column of {place} is called {listed(repeated)}. Rename them, or leave them out "
            "with --exclude."
        )


def _one(name: str, finder: Finder, where: str) -> int:
    if not (found := finder.all(name)):
        raise no_such_column(name, finder.names, where)
    refuse_duplicates([finder.names[at] for at in found], "the data")
    return found[0]


def _suspects(table: RawTable) -> dict[int, str]:
    """Columns that are named like ids or metadata, or have no name."""
    found = dict.fromkeys(_metadata(table.names), METADATA)
    for at, name in enumerate(table.names):
        if not name:
            found[at] = UNNAMED
        elif _SERIAL_NAME.fullmatch(name) and not (name[0] == "X" and {"Y", "X.2"} & set(table.names)):
            found |= {at: IDENTIFIER} if len(table.head) >= 8 and _is_serial(table.head.numbers[:, at]) else {}
        elif not name[-1].isdigit() and _ID_NAME.fullmatch(name):
            numbers = table.head.numbers[:, at]
            if 2 * (numbers == 0).sum() <= len(numbers) and (is_whole(numbers) or name.lower() == "id"):
                found[at] = IDENTIFIER
    return found


def _is_serial(numbers: Array) -> bool:
    return bool(is_whole(numbers) and numbers.min() >= 0 and len(set(numbers)) == len(numbers))


def _is_debatable(table: RawTable, at: int, suspects: Mapping[int, str]) -> bool:
    values = set(table.head.labels(at))
    if suspects[at] == METADATA:
        return table.head.mostly_numeric[at] and len(values) > 1 and list(suspects.values()).count(METADATA) < 6
    return bool(table.head.mostly_numeric[at]) and 1 < len(values) < len(table.head)


def _start_like_items(table: RawTable, suspects: Mapping[int, str]) -> set[int]:
    """The suspects whose first rows could be those of an item. Distinct whole numbers are ids, whatever their range."""
    numbers = table.head.numbers
    is_distinct = {at for at in suspects if _is_serial(numbers[:, at]) and (table.is_whole or len(numbers) >= 20)}
    asked = [at for at in suspects if table.head.mostly_numeric[at] and at not in is_distinct]
    others = table.head.mostly_numeric.copy()
    others[list(suspects)] = False
    if not asked:
        return set()
    # Sorted rows may start with one value, so only the whole of such a column can tell.
    profile = Profile.of(numbers)
    is_open = (profile.low == profile.high)[asked] & (not table.is_whole)
    return set(compress(asked, like_items(numbers, profile, asked, others) | is_open))


def _metadata(names: list[str]) -> list[int]:
    plain = {
        at: re.sub(r"[\W_]", "", name.lower())
        for at, name in enumerate(names)
        if not name[-1:].isdigit() or "_DO" in name
    }
    found = [at for at, name in plain.items() if _METADATA.fullmatch(name) or names[at] == "filter_$"]
    if len(found) > 1:
        found += [at for at, name in plain.items() if re.fullmatch(_METADATA_IN_A_SURVEY, name)]
    return found


def _id_column(table: RawTable, ids: set[int], required: frozenset[int]) -> int | None:
    """Row labels, a column named like an id, or a first column of text: whichever best tells the rows apart."""
    head = table.head
    first = int(head.is_used.argmax())
    unnamed = {at for at, name in enumerate(table.names) if not name and (at == first or head.only_words[at])}
    labels = unnamed | {0} if table.has_index else unnamed
    ranked = []
    for at in (labels | ids | ({first} if head.only_words[first] else set())) - required:
        given = list(filter(None, head.labels(at)))
        repeats = len(given) - len(set(given))
        is_plainly_id = table.names[at].lower() == "id" or (at in labels and at == first)
        if 2 * len(given) > len(head) and (is_plainly_id or repeats <= (len(given) // 10 if at in ids else 0)):
            is_counter = at in unnamed and not head.only_words[at]
            ranked.append((repeats > 0, is_counter, at not in labels | ids, at))
    return min(ranked)[-1] if ranked else None
