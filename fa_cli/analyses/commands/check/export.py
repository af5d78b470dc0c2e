"""The rules that find a faulty export: other columns, other codes, repeated rows and lost answers."""

import math
from collections.abc import Sequence

import numpy as np

from fa_cli.analyses.commands.check.baseline import raw_moments
from fa_cli.analyses.inputs.saved import Saved
from fa_cli.analyses.run import Run
from fa_cli.core.moments.tally import POINTS, Tally
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.schema.commands.check import Rules, Verdict
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import listed

_PEOPLE_ODDS = 3
"""A change in the people may make an answer, or a whole row of answers, this many times as common."""
_USED_END = 0.03
"""A scale whose last point has this share of the answers, and which has nothing beyond it, ends there."""
_RESCALED, _IMPLAUSIBLE_SHIFT = 1.4, 0.5
_OWN_UNIT, _OWN_SHIFT = 2.0, 0.75


def same_columns(baseline: Saved, wave: Rows | Saved) -> Verdict:
    known, variables = baseline.result.data.columns_left_out or (), baseline.model.variables
    if isinstance(wave, Rows):
        lost, added = [], [name for name in wave.origin.like_variables() if name not in known]
    else:
        lost = [name for name in variables if name not in wave.model.variables]
        added = [name for name in wave.model.variables if name not in variables]
    faults = [
        f"{words} {listed(names)}" for words, names in (("lost the items", lost), ("added the items", added)) if names
    ]
    return _counted("columns", len(lost) + len(added), faults)


def export_verdicts(baseline: Saved, fitted: Saved, rules: Rules, rate: float, run: Run) -> list[Verdict]:
    """Those that the two results hold enough for."""
    old, new, order = baseline.model, fitted.model, fitted.positions(baseline.model.variables)
    ranges, verdicts = None if new.ranges is None else new.ranges[:, order], []
    if old.ranges is not None and old.tally and ranges is not None and new.tally:
        verdicts.append(
            _ranges(old.variables, (old.ranges, ranges), (old.tally.ratings, new.tally.ratings[order]), rate)
        )
    else:
        run.note("ranges_not_compared", "Ranges and categories are compared only between fits to rows by this release.")
    verdicts += _coding(baseline, fitted, ranges, run)
    if new.tally:
        verdicts.append(_repeated_rows(old.tally, new.tally, rules.max_repeated_share))
        verdicts += _missing_shares(baseline, new.tally.missing[order], new.tally.rows, rules.max_missing_rise)
    return verdicts


def _counted(rule: str, count: int, faults: list[str]) -> Verdict:
    return Verdict(rule=rule, passed=not count, value=count, limit=0, detail="; ".join(faults))


def _ranges(
    variables: tuple[str, ...], ranges: tuple[Array, Array], ratings: tuple[Array, Array], rate: float
) -> Verdict:
    """Of the baseline's ratings. A measurement has no ends, and `_coding` looks at its unit."""
    counts = [
        [{low + at: count for at, count in enumerate(own) if count} for low, own in zip(ends[0], each, strict=True)]
        for ends, each in zip(ranges, ratings, strict=True)
    ]
    # A rare answer may be in one sample only, but one beyond a well used end of every item's scale is a fault.
    ends = [-math.inf, math.inf]
    for side, pick in enumerate((min, max) if any(counts[0]) else ()):
        end = pick(pick(own) for own in counts[0] if own)
        at_end = np.sum([(own[end], sum(own.values())) for own in counts[0] if end in own], axis=0)
        ends[side] = end if at_end[0] >= max(_USED_END * at_end[1], 50) else ends[side]
    faults: dict[str, list[str]] = {}
    for name, old, new, was, now in zip(variables, *counts, ranges[0].T, ranges[1].T, strict=True):
        chance = rate / (POINTS * len(variables))
        came, went = (_only_in(*pair, chance) if old and new else [] for pair in ((new, old), (old, new)))
        if old and (now[0] < ends[0] or now[1] > ends[1] or ((came or went) and tuple(was) != tuple(now))):
            fault = f"the range was {was[0]:g} to {was[1]:g} and is now {now[0]:g} to {now[1]:g}"
        elif came or went:
            fault = f"the answer {(came or went)[0]:g} {'is new' if came else 'is gone'}"
        elif old and not new and now[1] - now[0] < POINTS:
            fault = "whole ratings now have fractions"
        else:
            continue
        faults.setdefault(fault, []).append(name)
    commonest = sorted(faults.items(), key=lambda pair: -len(pair[1]))[:4]
    return _counted(
        "ranges", sum(map(len, faults.values())), [f"{fault} in {listed(names, 5)}" for fault, names in commonest]
    )


def _only_in(own: dict[float, float], other: dict[float, float], chance: float) -> list[float]:
    """The answers that one sample has so often that the other cannot have missed them by chance."""
    share = 1 / (1 + sum(other.values()) / sum(own.values()) / _PEOPLE_ODDS)
    return [value for value, count in own.items() if value not in other and share**count < chance]


def _coding(baseline: Saved, fitted: Saved, ranges: Array | None, run: Run) -> list[Verdict]:
    """A recoding that the factors would take for a change in the people: of every item, or a gross one of a few."""
    old, variables = baseline.model, baseline.model.variables
    before, after = raw_moments(baseline, variables), raw_moments(fitted, variables)
    sizes = np.array([each.result.data.n_obs or 0 for each in (baseline, fitted)])
    if before is None and after is not None:
        message = f"{baseline.name} has no means, so recoded answers would pass. Fit it to rows with this release."
        run.warn("coding_not_compared", message)
    if before is None or after is None or sizes.min() <= len(variables) + 1:
        return []
    moves, noise, faults = after[0] - before[0], (1 / sizes).sum(), []
    size = np.median((moves / before[1]) ** 2)
    ends = ranges if old.ranges is None else old.ranges
    if (
        ends is not None
        and size > 16 * noise
        and np.median(((before[0] + after[0] - ends.sum(axis=0)) / before[1]) ** 2) < size / 4
    ):
        faults += ["the scale seems reversed: the items' means mirror the baseline's"]
        if size < _IMPLAUSIBLE_SHIFT**2:
            run.warn("may_be_reversed", f"Unless the people changed a little, {faults.pop()}.")
    # Where the baseline has its ratings, `_ranges` knows these faults for certain.
    if (unknown := np.ones(len(moves), dtype=bool) if old.tally is None else ~old.tally.ratings.any(axis=1)).any():
        # The people move an item's common part, and only a new unit moves its unique part too.
        unique = [
            each[1] / np.sqrt(diagonal(np.linalg.inv(each[2])) * (1 - len(moves) / rows))
            for each, rows in zip((before, after), sizes, strict=True)
        ]
        ratio, step = float(np.median((unique[1] / unique[0])[unknown])), round(float(np.median(moves)))
        is_rated = old.tally is None and fitted.model.tally is not None and fitted.model.tally.ratings.any(axis=1).all()
        if abs(math.log(ratio)) > math.log(_RESCALED) + math.sqrt(noise):
            faults += [f"the items seem rescaled: their spread is {ratio:.2g} times the baseline's"]
        elif is_rated and step and not faults and np.sqrt(np.mean((moves - step) ** 2)) < 0.3:
            faults += [f"the scale seems shifted: every item's mean moved by about {step:+}"]
        faults = faults or _recoded_items(variables, before, after, np.asarray(unknown), math.sqrt(noise))
    return [_counted("coding", len(faults), faults)]


def _recoded_items(
    variables: tuple[str, ...], before: Sequence[Array], after: Sequence[Array], among: Array, error: float
) -> list[str]:
    """Such an item bends a common model so far that its own test can miss it. So no model is used."""
    ratios, moves, inverse = after[1] / before[1], (after[0] - before[0]) / before[1], np.linalg.inv(before[2])
    is_scaled = among & (np.abs(np.log(ratios / np.median(ratios))) > math.log(_OWN_UNIT) + 3 * error)
    # What is left of an item's move after its regression on the other items.
    own = np.minimum(np.abs(inverse @ moves) / diagonal(inverse), np.abs(moves)) * among
    if not is_scaled.any() and own[worst := own.argmax()] > _OWN_SHIFT + 3 * error:
        return [f"the mean of {variables[worst]} moved by {moves[worst]:+.1f} SD, unlike those of the other items"]
    return [f"the spread of {variables[j]} is {ratios[j]:.3g} times the baseline's" for j in np.flatnonzero(is_scaled)]


def _repeated_rows(old: Tally | None, new: Tally, limit: float) -> Verdict:
    """The share of rows that repeat another, beyond what independent people would.

    Where f(k) rows of answers occur k times, k!f(k) is log-convex for any population. The baseline bounds it too.
    """
    seen, earlier = (dict(zip(*each.copies, strict=True)) if each else {} for each in (new, old))
    rows, earlier_rows = (max(sum(times * count for times, count in each.items()), 1) for each in (seen, earlier))
    repeated = 0.0
    for times, count in seen.items():
        bound = math.sqrt((1 + 1 / times) * (seen.get(times - 1, 0) + 3) * (seen.get(times + 1, 0) + 3))
        if earlier and times == 2:
            bound = min(bound, (_PEOPLE_ODDS * earlier.get(2, 0) + 3) * max(rows / earlier_rows, 1) ** 2)
        repeated += (times - 1) * count * (count > bound + 3 * math.sqrt(bound))
    # With few items every row of answers is common, but the counts do not all share a divisor by chance.
    if sum(seen.values()) >= 16 and (divisor := math.gcd(*map(int, seen))) > 1:
        repeated = rows * (1 - 1 / divisor)
    detail = f"{repeated / rows:.0%} of the rows are copies of other rows" if repeated else ""
    return Verdict(
        rule="repeated_rows", passed=bool(repeated / rows <= limit), value=repeated / rows, limit=limit, detail=detail
    )


def _missing_shares(baseline: Saved, shares: Array, rows: int, least: float) -> list[Verdict]:
    data, tally = baseline.result.data, baseline.model.tally
    if not data.rows_read:
        return []
    # Release 0.1.0 kept only the number of complete rows, which bounds every item's share.
    old = (
        tally.missing
        if tally
        else np.full(len(shares), 1 - data.get("rows_complete", data["rows_used"]) / data.rows_read)
    )
    pooled = (old * data.rows_read + shares * rows) / (data.rows_read + rows)
    limits = np.maximum(4 * np.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / data.rows_read)), least)
    rises, names = (shares - old).clip(0), baseline.model.variables
    order = np.argsort(limits - rises, kind="stable")
    risen = [
        f"{names[at]} ({shares[at]:.0%}, from {'' if tally else 'at most '}{old[at]:.0%})"
        for at in order
        if rises[at] > limits[at]
    ]
    detail = f"more cells are missing in {listed(risen)}" if risen else ""
    return [
        Verdict(rule="missing_shares", passed=not risen, value=rises[order[0]], limit=limits[order[0]], detail=detail)
    ]
