"""Values such as -99 and 999 that stand for a missing answer, and would wreck every correlation."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import gcd

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.cells import Notation, numbers_among
from fa_cli.files.reading.columns.profile import LONGEST_SCALE, Profile
from fa_cli.schema.errors import DataError, counted, listed
from fa_cli.schema.settings.input import CellOptions

_LONG = [
    *(int(digit * length) for digit in "6789" for length in range(2, 10)),
    *(10**length - less for length in range(2, 10) for less in (2, 3)),
    *(99.9, 99.99, 999.9, 999.99, 9999.9),
]
USUAL_CODES = np.sort([8, 9, *range(-9, 0), *_LONG, *(-code for code in _LONG)])


def refuse_missing_codes(
    names: Sequence[str],
    profile: Profile,
    top: Array,
    blocks: Iterable[Array],
    settings: CellOptions,
    place: str,
    known: Array | None = None,
) -> None:
    """Stop if a column's least or greatest value looks like a code, and lies far from the other values.

    `top` is the first rows. They rule out most columns, and `blocks`, all the rows, are read only for the rest.
    `known` is the least and greatest values that are known to be real, (2, p).
    """
    # Surveys with ratings from 1 also use 7 as a code. Among counts, which start at 0, a lone 7 is a real value.
    are_ratings = len(names) > 2 and (profile.low == 1).mean() > 0.5
    codes = np.array(sorted({*USUAL_CODES, *[7.0] * int(are_ratings)} - set(numbers_among(settings.not_na))))
    suspects = np.flatnonzero(_is_detached(profile.low, 1, top, codes) | _is_detached(profile.high, -1, top, codes))
    if settings.as_is or not len(suspects):
        return
    # The range of each column's ordinary values, and how often each code lies outside it.
    ranges = np.array([profile.low, profile.high])
    ranges[:, suspects] = [[np.inf], [-np.inf]] if known is None else known[:, suspects]
    outside = _tallied(suspects, ranges, profile, blocks, codes)
    found: dict[float, list[int]] = {}
    nearest_first = sorted((_gap(ranges[:, at], code), at, code) for at in outside for code in outside[at])
    for _, at, code in nearest_first:
        if _is_far(code, at, ranges, outside, top, profile):
            found.setdefault(code, []).append(at)
        else:
            ranges[:, at] = min(ranges[0, at], code), max(ranges[1, at], code)
    if found:
        at, *more = sorted(found[code := min(found)])
        elsewhere = f" (also in {listed([names[other] for other in more], 3)})" if more else ""
        raise DataError(
            f"{code:.12g} looks like a code for missing: {names[at]} has it in {counted(outside[at][code], 'row')} "
            f"of {place}{elsewhere}, and otherwise runs from {ranges[0, at]:g} to {ranges[1, at]:g}.\n{remedy(found)}"
        )


def refuse_coded_group(name: str, labels: Sequence[str], settings: CellOptions, role: str = "a group") -> None:
    """Stop if one of a column's distinct `labels` is a code such as -99 or 999, far from any others."""
    numbers = Notation().read(labels)[0]
    is_code = _is_among(numbers, USUAL_CODES) & ((numbers <= -7) | (numbers >= 97))
    largest = np.abs(np.nan_to_num(numbers[~is_code])).max(initial=0)
    codes = {
        code for code in numbers[is_code] if abs(code) > 3 * largest or code < 0 <= np.nanmin([*numbers[~is_code], 0])
    }
    if (codes := codes - set(numbers_among(settings.not_na))) and not settings.as_is:
        raise DataError(f"{min(codes):.12g} looks like a code for missing, but is {role} of {name}.\n{remedy(codes)}")


def refuse_other_spellings(name: str, labels: Sequence[str], settings: CellOptions) -> None:
    """Stop if two of a column's distinct `labels` differ only in case or spacing, and so may be one group."""
    seen: dict[str, str] = {}
    for label in labels:
        if (other := seen.setdefault("".join(label.casefold().split()), label)) != label and not settings.as_is:
            raise DataError(
                f"Column {name} has both '{other}' and '{label}'. Spell them alike, or give --as-is if they are two "
                "groups."
            )


def remedy(codes: Iterable[float]) -> str:
    given = ",".join(f"{code:.12g}" for code in sorted(codes))
    return f"Give --na {given} to treat it as missing, or --not-na {given} to keep it as a value."


def _is_among(values: Array, ordered: Array) -> Array:
    """As `np.isin`, but without loading numpy's masked arrays, which takes longer than reading a small file."""
    return np.asarray(np.searchsorted(ordered, values, "right") > np.searchsorted(ordered, values))


def _is_detached(ends: Array, inward: int, top: Array, codes: Array) -> Array:
    """Which columns have a code as their extreme, with a gap between it and their ordinary values in `top`."""
    found, reached = np.zeros(len(ends), dtype=bool), ends.copy()
    while len(open_columns := np.flatnonzero(_is_among(reached, codes) & ~found)):
        reached[open_columns] += inward
        found[open_columns] = ~(top[:, open_columns] == reached[open_columns]).any(axis=0)
    return found


def _gap(ends: Array, code: float) -> float:
    return float(max(ends[0] - code, code - ends[1]))


def _tallied(
    suspects: Array, ranges: Array, profile: Profile, blocks: Iterable[Array], codes: Array
) -> dict[int, Counter[float]]:
    """How often each column has each code beyond its ordinary values, whose `ranges` are widened in place."""
    outside = {at: Counter[float]() for at in suspects.tolist()}
    for block in blocks:
        for at in suspects.tolist():
            values, counts = np.unique(block[:, at][~np.isnan(block[:, at])], return_counts=True)
            is_code, ends = _is_among(values, codes), ranges[:, at]
            outside[at].update(dict(zip(values[is_code].tolist(), counts[is_code].tolist(), strict=True)))
            ends[:] = values[~is_code].min(initial=ends[0]), values[~is_code].max(initial=ends[1])
            # Codes next to the range are values, like the 8 and 9 of a nine-point scale or the 99 of a percentage.
            for code in sorted(outside[at], key=lambda code: _gap(ranges[:, at], code)):
                if _gap(ends, code) <= 1:
                    ends[:] = min(ends[0], code), max(ends[1], code)
                    del outside[at][code]
        is_open = (ranges[0] > profile.low) | (ranges[1] < profile.high)
        if not len(suspects := suspects[is_open[suspects]]):
            break
    return outside


def _step(column: Array, code: float, low: float, high: float) -> int:
    """The spacing of a scale such as 4, 6, 8 or 1, 3, 5, 7. Three values must be its multiples: 1, 5, 9 is not."""
    values = {*column[(low <= column) & (column <= high)].tolist(), code}
    if len(values) < 3 or not all(value.is_integer() for value in values):
        return 1
    origin = low if len(values) > 3 else 0
    return gcd(*(int(value - origin) for value in values))


def _is_far(
    code: float, at: int, ranges: Array, outside: dict[int, Counter[float]], top: Array, profile: Profile
) -> bool:
    """Whether `code` is too far out to end the tail of its column, or the tail that similar columns share."""
    (low, high), spans = ranges[:, at], ranges[1] - ranges[0]
    gap, span, count = _gap(ranges[:, at], code), spans[at], outside[at][code]
    # It may be the column's only value, or one of two such as -1 and 1. The scale -2, -1, 1, 2 has no zero.
    is_half_of_scale = abs(code) < 10 and (span == 0 or (code < 0 and -min(outside[at]) == high))
    if span < 0 or is_half_of_scale or gap <= _step(top[:, at], code, low, high):
        return False
    is_count = code > 0 and low == 0 and bool(profile.is_like_counts[at])
    is_alike = (spans <= 3 * span + 3) & (np.abs(ranges - ranges[:, [at]]) <= 3 * span + 3).all(axis=0)
    peers, side = np.flatnonzero(profile.is_like_counts if is_count else is_alike), 1 if code > high else -1
    is_scale = span <= LONGEST_SCALE and 2 * (ranges[1, peers] == high).sum() > max(len(peers), 5)
    if code < 0 <= low and (code <= -66 or ((count >= 3 or is_scale) and ranges[0, peers].min() >= 0)):
        return True
    if span > LONGEST_SCALE and gap <= (span / 2 if count >= 3 else span):
        return False

    def ends_tail(columns: Array, copies: int) -> bool:
        # Beyond a high threshold, values fall off exponentially with the mean of their excess over it.
        ends, values = side * ranges[max(side, 0), columns], side * top[:, columns]
        values = np.sort(np.append(values[values < ends], np.repeat(ends, np.maximum((values == ends).sum(axis=0), 1))))
        tail = values[-min(11, len(values) // 3 + 2) :]
        excess = (tail[1:] - tail[0]).sum() / max(len(tail) - 1, 1) + 4 / (values == values[-1]).sum()
        return bool((side * code - values[-1] - 1) * copies <= 10 * excess)

    if not ends_tail(peers, sum(outside[each][code] for each in peers.tolist() if each in outside)):
        return True
    has_no_ceiling = high <= 2 or (ranges[1] == high).mean() <= 0.5
    is_rare_count = is_count and has_no_ceiling and count <= max(2, profile.count[at] // 100)
    is_reached = 2 * (side * ranges[max(side, 0), peers] >= side * code - 1).sum() >= len(peers)
    return not (is_rare_count or is_reached or ends_tail(np.array([at]), count))
