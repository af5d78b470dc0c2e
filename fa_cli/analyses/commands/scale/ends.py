"""The lowest and the highest possible answer to each item, about which it is reversed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.moments.distribution import Distribution
from fa_cli.core.moments.tally import POINTS
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.results.fit import Key

_TELLING_ANSWERS = 50
"""With this many answers at its own end and none beyond, an item hardly had a further one to choose."""
_SUSPECT_ANSWERS, _STRAY_RATIO = 15, 25


def with_ends(key: Key, seen: Mapping[str, Distribution], rows: Rows, stated: Sequence[float], run: Run) -> Key:
    """A scale's items share their ends, since not every item need get its most extreme answer."""
    own = [seen[item] for item in key.variables]
    observed = np.array([each.values[[0, -1]] for each in own])
    if not (stated or key.lowest):
        ends = _found(key, own, observed, rows.origin.answers or {}, run)
    else:
        ends = np.full_like(observed, stated) if stated else np.column_stack([key.lowest, key.highest])
        check_ends(key.variables, ends, observed, run, stated=bool(stated))
    return replace(key, lowest=tuple(ends[:, 0].tolist()), highest=tuple(ends[:, 1].tolist()))


def check_ends(items: tuple[str, ...], ends: Array, observed: Array, run: Run, *, stated: bool = False) -> None:
    """Answers beyond the `ends` (p, 2) are an error if the user `stated` them, and a warning if a saved key did."""
    if outside := listed(_named(items, ends, (observed[:, 0] < ends[:, 0]) | (observed[:, 1] > ends[:, 1]))):
        if stated:
            raise DataError(f"Some answers lie outside --range, in {outside}. Name any code for missing with --na.")
        run.warn("outside_range", f"Some values lie outside the range of the key, in {outside}. Check the coding.")


def _found(key: Key, own: list[Distribution], observed: Array, words: Mapping[str, Sequence[str]], run: Run) -> Array:
    """Each item takes the nearest ends that the scale's answers establish."""
    ends = np.array(
        [(1, len(words[item])) if item in words else at for item, at in zip(key.variables, observed, strict=True)],
        float,
    )
    # A 0/1 item among ratings from 1 up is no rating.
    is_settled = np.isin(key.variables, list(words)) | ((ends == [0, 1]).all(axis=1) & (ends[:, 0] >= 1).any())
    if not is_settled.all():
        crowds, sure = np.array([each.weights[[0, -1]] for each in own]), ends[~is_settled]
        is_rating = sure.max() <= POINTS and not any((each.values % 1).any() for each in own)
        is_telling = (crowds >= _TELLING_ANSWERS)[~is_settled]
        lows, highs = np.append(sure[is_telling[:, 0], 0], sure.min()), np.append(sure[is_telling[:, 1], 1], sure.max())
        # Ratings start from 1, if not from lower still.
        lows = lows.clip(max=1) if is_rating else lows
        ends[~is_settled] = [(lows[lows <= low].max(), highs[highs >= high].min()) for low, high in sure]
        if is_rating:
            _refuse_if_in_doubt(key, own, ends, ~is_settled, run)
    if np.ptp(ends, axis=0).any():
        named = _named(key.variables, ends, np.ones(len(ends)))
        run.warn(
            "unlike_ranges",
            f"The items of {key.name} seem to differ in their ends: {listed(named, 12)}. "
            "Those with more points weigh more in a sum. If all had the same, give --range.",
        )
    return ends


def _refuse_if_in_doubt(key: Key, own: list[Distribution], ends: Array, is_open: Array, run: Run) -> None:
    """An end may be a slip of the keyboard, or that of other items than this. It matters most for a reversed item."""
    doubts, is_reversed = [], np.less(key.signs, 0)
    for end, inward in ((ends[is_open].min(), 1), (ends[is_open].max(), -1)):
        there, beside = (np.array([each.weight_at(at) for each in own]) * is_open for at in (end, end + inward))
        if np.count_nonzero(there) == 1 and there.sum() * _STRAY_RATIO < beside.sum():
            doubts.append(f"only {key.variables[there.argmax()]} has the answer {end:g}, and seldom")
    for at in np.flatnonzero(is_reversed & is_open):
        if own[at].weights[-1] >= _SUSPECT_ANSWERS and (top := own[at].values[-1]) < ends[at, 1] - 1:
            doubts.append(f"{key.variables[at]} stops at {top:g}, where others reach {ends[at, 1]:g}")
    message = (
        f"The ends of the answers to {key.name} are in doubt: {'; '.join(doubts)}. Give them with --range LOW,HIGH."
    )
    if doubts and is_reversed.any():
        raise DataError(message)
    if doubts:
        run.warn("unlike_ranges", message)


def _named(items: tuple[str, ...], ends: Array, which: Array) -> list[str]:
    return [f"{items[at]} ({ends[at, 0]:g} to {ends[at, 1]:g})" for at in np.flatnonzero(which)]
