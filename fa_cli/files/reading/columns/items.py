"""Telling the items of a test from the row counter, and from the age and sex beside them."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from statistics import median

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.columns.profile import LONGEST_SCALE, Profile, is_whole
from fa_cli.schema.errors import DataError, listed

_MOST = 0.6
_MOST_STRAYS = 40
_STEM = re.compile(r"(\D*)\d")
BACKGROUND = re.compile(
    r"age([_. -].*|yrs?|mo)?|sex|gender|female|male|edu(c|cation)?|income|race|ethnicity|country|region|group|wave"
    r"|condition|(birth_?)?year|how old are you\W*"
    r"|((what is|what's|please \w+) )?your (\w+ ){0,3}(age|sex|gender|education|income|race|ethnicity)( \w+)?\W*",
    re.IGNORECASE,
)


def row_counters(top: Array, profile: Profile, rows: int) -> Array:
    """Which columns number the rows, in any order and perhaps with gaps. `top` is the first rows."""
    span = profile.high - profile.low + 1
    found: Array = (profile.count == rows) & (span >= rows) & (span <= (2 * rows if rows >= 50 else rows)) & (rows >= 8)
    for at in np.flatnonzero(found):
        column = top[:, at]
        is_shuffled = bool((np.diff(column) <= 0).any())
        found[at] = is_whole(column) and len(set(column.tolist())) == len(column) and (rows >= 20 or not is_shuffled)
    # If most columns look like row numbers, they are ranks, and are the data.
    return found if 2 * found.sum() < len(found) else np.zeros_like(found)


@np.errstate(all="ignore")
def like_items(top: Array, profile: Profile, asked: Sequence[int], others: Array, *, any_scale: bool = True) -> Array:
    """Which of the `asked` columns have values like those of a good part of the `others`.

    With `any_scale`, ratings from 1 to 7 are like ratings from 1 to 5. `top` is the first rows.
    """
    whole, rest, found = is_whole(top), profile[others], []
    are_ratings = whole[others] & (rest.high - rest.low > 1) & (rest.high - rest.low <= LONGEST_SCALE)
    are_counts = whole[others] & (rest.low == 0) & (rest.is_like_counts | (len(set(rest.high.tolist())) > 2))
    for at in asked:
        low, high, mean, spread = profile.low[at], profile.high[at], profile.mean[at], profile.deviation[at]
        leeway = 1.25 + 3 / np.sqrt(profile.count[at])
        is_alike = (np.abs(mean - rest.mean) <= 0.8 * leeway * rest.deviation) & (whole[others] == whole[at])
        is_alike &= (spread <= leeway * rest.deviation) & (rest.deviation <= leeway * spread)
        is_alike |= (rest.low == low) & (rest.high == high)
        if whole[at] and any_scale and 1 < high - low < 10 * (mean - low):
            is_alike |= are_ratings & (low >= rest.low) & (high <= min(low, 0) + LONGEST_SCALE)
        if whole[at] and 0 <= 7 * low < high and (mean < 0.4 * high or (low == 0 and high > 1)):
            is_alike |= are_counts & (high <= 3 * rest.high.max(initial=0))
        found.append(high > low and is_alike.sum() >= max(1, len(is_alike) / 4))
    return np.array(found, dtype=bool)


def strays(
    names: Sequence[str], top: Array, profile: Profile, suspects: Array, *, expects_counts: bool
) -> tuple[Array, str]:
    """Which few columns stand apart from a block of similar items, and what those items have in common."""
    numbered = are_numbered(names) & ~suspects
    background = np.array([bool(BACKGROUND.fullmatch(name)) for name in names])
    if len(asked := np.flatnonzero(background)):
        background[asked] = ~like_items(top, profile, asked.tolist(), ~background, any_scale=False)
    # In a table of word counts, a column may be called 'age' or hold large numbers and still belong.
    ceiling = median(profile.high.tolist())
    is_one_ceiling = ceiling > 1 and (profile.high == ceiling).mean() > 0.7
    are_counts = profile.is_like_counts.mean() > 0.5 and not is_one_ceiling
    if expects_counts and numbered.mean() < _MOST and not is_one_ceiling and (profile.low == 0).mean() > 0.5:
        return _strays_among_counts(top, background & (profile.low > ceiling)), "counts"
    on_scale, scale = _on_rating_scale(is_whole(top), profile)
    if are_counts:
        is_short = (profile.low == 1) & (profile.high > 2) & (profile.high <= ceiling)
        is_frequent = is_whole(top) & (profile.low > 0) & ((7 * profile.low < profile.high) | is_short) & (not scale)
        # Skewed measurements also pile up near zero, so most columns must be whole numbers to pass as counts.
        on_scale |= (profile.is_like_counts | (profile.low == 0) | is_frequent) & (is_whole(top).mean() > 0.5)
    else:
        on_scale &= ~background & ~_other_questions(names, profile)
    blocks = [
        (numbered & on_scale, f"numbered items {scale}"),
        (numbered, "numbered items"),
        (on_scale, f"items {scale}" if scale else "counts"),
    ]
    if not are_counts:
        alike, scale = _on_common_scale(profile, ceiling)
        blocks.append((alike & ~background, f"items {scale}"))
    for block, common in blocks:
        if block.sum() >= max(3, _MOST * len(names)):
            return (~block if (~block).sum() <= _MOST_STRAYS else np.zeros_like(block)), common.strip()
    return np.zeros_like(numbered), ""


def among_items(names: Sequence[str], top: Array, profile: Profile, asked: Array) -> Array:
    """Which of the columns that the mask `asked` picks belong with the rest, by their names or their values."""
    places = np.flatnonzero(asked).tolist()
    is_alike = like_items(top, profile, places, ~asked, any_scale=False)
    is_alike &= [not BACKGROUND.fullmatch(names[at]) for at in places]
    apart = strays(names, top, profile, np.zeros_like(asked), expects_counts=False)[0]
    return np.asarray((is_alike | are_numbered(names)[asked]) & ~apart[asked])


def _strays_among_counts(top: Array, is_background: Array) -> Array:
    """Background columns, and any column that is the sum of all the others."""
    filled = np.nan_to_num(top)
    is_margin = np.isclose(2 * filled, filled.sum(axis=1, keepdims=True)).all(axis=0) & filled.any(axis=0)
    return np.asarray(is_background | (is_margin & (top.shape[1] > 3)))


def are_numbered(names: Sequence[str]) -> Array:
    stems = [found[1].casefold() if (found := _STEM.match(name)) else None for name in names]
    counts = Counter(stems)
    return np.array([stem is not None and counts[stem] > 1 for stem in stems])


def _other_questions(names: Sequence[str], profile: Profile) -> Array:
    """Columns named unlike most and with at most half their range, such as a yes-or-no Q2 beside Q1_1 to Q1_20."""
    spans = profile.high - profile.low
    if not (is_short := (2 * spans <= median(spans.tolist())) & (profile.count >= 50)).any():
        return np.zeros(len(names), dtype=bool)
    shapes = np.array([re.sub(r"[^\W\d_]+", "a", re.sub(r"\d+", "0", name)) for name in names])
    shape, sharing = Counter(shapes.tolist()).most_common(1)[0]
    return np.asarray(is_short & (shapes != shape) & ("0" in shape and sharing >= _MOST * len(names)))


def _on_rating_scale(whole: Array, profile: Profile) -> tuple[Array, str]:
    """Which columns fit the rating scale that more than half of them span exactly, and that scale in words."""
    pairs = list(zip(profile.low.tolist(), profile.high.tolist(), strict=True))
    (low, high), sharing = Counter(pairs).most_common(1)[0]
    exact = (profile.low == low) & (profile.high == high)
    span = high - low
    if 2 * sharing <= len(pairs) or not 0 < span <= LONGEST_SCALE or not whole[exact].any():
        return np.zeros_like(whole), ""
    is_near = whole & (profile.low >= low - span) & (profile.high <= high + span)
    is_dummy = (profile.high - profile.low == 1) & (profile.low <= 1) & (span > 2) & (profile.count >= 50)
    return exact | (is_near & ~is_dummy), f"from {low:g} to {high:g}"


def _on_common_scale(profile: Profile, ceiling: float) -> tuple[Array, str]:
    """Where most columns share a maximum, as marks out of 100 do: those not far above it, and it in words."""
    shares = (profile.low >= 0) & (np.abs(profile.high - ceiling) <= 0.2 * ceiling)
    if shares.mean() < 0.75:
        return np.zeros_like(shares), ""
    return profile.high <= 5 * ceiling, f"of up to {profile.high[shares].max():g}"


def refuse_strays(
    names: Sequence[str], columns: list[int], top: Array, profile: Profile, suspects: Array, *, expects_counts: bool
) -> None:
    """`columns` are the positions, among all `names`, of those that the other arguments describe."""
    own = [names[at] for at in columns]
    apart, common = strays(own, top, profile, suspects, expects_counts=expects_counts)
    if apart.any():
        items = [at for at, is_apart in zip(columns, apart, strict=True) if not is_apart]
        # A column named like the items may be an item with a typing error, so its range is shown.
        is_named_alike = are_numbered(own)
        others = [
            f"{own[at]} ({profile.low[at]:g} to {profile.high[at]:g})" if is_named_alike[at] else own[at]
            for at in np.flatnonzero(apart)
        ]
        raise DataError(
            f"{len(items):,} of the {len(columns):,} numeric columns are {common}, but not {listed(others)}. "
            "Those would change the factors.\n"
            f"Give --columns {shlex.quote(_as_patterns(names, items))} for the items alone, or --columns '*' for all."
        )


def _as_patterns(names: Sequence[str], positions: Sequence[int]) -> str:
    patterns = []
    for _, pairs in groupby(enumerate(positions), lambda pair: pair[1] - pair[0]):
        run = [names[at] for _, at in pairs]
        patterns += [f"{run[0]}:{run[-1]}"] if len(run) > 2 else run
    return ",".join('"' + each.replace('"', '""') + '"' if {*each} & {*',"'} else each for each in patterns)
