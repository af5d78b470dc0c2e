"""What the user asks of the units: checked as early as it can be, and turned into families of statements."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.critical import Statistic, fewest_draws
from fa_cli.core.spi.families import Contrasts, all_scores, on_any_factor
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.errors import DataError, UsageError, counted, listed, suggestion
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.limits import MOST_DRAWS
from fa_cli.schema.table import as_text

MOST_INTERVALS = 5_000_000
MOST_PAIRS_WRITTEN = 2_000_000
_MOST_IDS_SEARCHED = 5_000
_SALIENT = 0.3


@dataclass(frozen=True)
class Family:
    statistic: Statistic
    statements: int
    tails: int
    """The one-sided statements among which Bonferroni's bound shares the error."""


@dataclass(frozen=True)
class Question:
    contrasts: Contrasts
    comparison: str | None
    """The family that --compare writes: pairwise, best or against."""
    control: int | None

    def families(self, units: int, factors: int) -> dict[str, Family]:
        """Pairwise differences are always among them, since ranks are counted from those."""
        pairs = units * (units - 1) // 2
        families = {
            "scores": Family(all_scores, units * factors, 2 * units * factors),
            "pairwise": Family(partial(on_any_factor, Contrasts.all_pairs), pairs * factors, 2 * pairs * factors),
        }
        if self.comparison == "best":
            # Which unit is the best is not known, so Bonferroni must allow for every pair.
            families["best"] = Family(self.contrasts.best, units, 2 * pairs)
        if self.control is not None:
            against, count = partial(Contrasts.against, unit=self.control), (units - 1) * factors
            families["against"] = Family(partial(on_any_factor, against), count, 2 * count)
        return families


def check_settings(settings: SpiSettings) -> None:
    """Refuse options that contradict each other or do not apply, before any data are read."""
    corner = settings.rotation == "corner"
    rotating = (settings.oblique, settings.kaiser, settings.rotation_parameter, settings.rotation_starts)
    faults = {
        "--group-by and --average-by are two ways to treat groups. Keep one; --group-by counts their sizes.": (
            settings.group_by and settings.average_by
        ),
        "--average-by makes each average one unit, so it does not go with --cluster. See --group-by.": (
            settings.average_by and settings.cluster
        ),
        "--categorical must name columns that are in --covariates.": set(settings.categorical) - {*settings.covariates},
        "--model states the factors, so it goes with neither -m, --independent-errors nor a rotation.": (
            settings.model is not None
            and (settings.given(("factors", "rotation", "target", "correlated_errors")) or any(rotating))
        ),
        "--anchors is for --rotation corner.": settings.anchors and not corner,
        "--rotation corner is orthogonal and has no settings but --anchors.": (
            corner and (any(rotating) or settings.target is not None)
        ),
        "--targets is about single rows and coefficients, so it does not go with --group-by.": (
            settings.group_by and settings.targets is not None
        ),
        "--method bonferroni takes normal quantiles, so it cannot serve --response resample.": (
            settings.response == "resample" and settings.method == "bonferroni"
        ),
        "--method bonferroni makes no draws, so --draws does not apply.": (
            settings.method == "bonferroni" and settings.draws
        ),
        "--average-by and --targets use complete rows only, so --missing does not apply.": (
            (settings.average_by or settings.targets is not None) and settings.missing not in ("auto", "listwise")
        ),
        "fa spi has no --correlation. For Likert or binary items, use --response ordinal.": (
            settings.correlation not in ("auto", "pearson")
        ),
    }
    for message, found in faults.items():
        if found:
            raise UsageError(message)


def count_draws(settings: SpiSettings, default: int) -> int:
    """Unless told, enough that ten draws lie beyond the critical value."""
    fewest = fewest_draws(settings.level)
    draws = settings.draws or min(max(default, 10 * (fewest + 1)), MOST_DRAWS)
    if draws < fewest:
        raise UsageError(f"--level {settings.level} needs at least {fewest:,} draws, not {draws:,}. See --draws.")
    return draws


def require_room(units: int, factors: int) -> None:
    if units * factors > MOST_INTERVALS:
        raise DataError(f"That would be {units * factors:,} intervals, and the limit is {MOST_INTERVALS:,}.")


def ask(ids: Array, names: list[str], settings: SpiSettings) -> Question:
    wanted = settings.rank_by or names[0]
    if wanted not in names:
        wanted = {name.upper(): name for name in names}.get(wanted.upper(), f"F{wanted}")
    if wanted not in names:
        raise UsageError(f"--rank-by must be one of {listed(names)}, not '{settings.rank_by}'.")
    contrasts = Contrasts(names.index(wanted), -1.0 if settings.direction == "low" else 1.0)
    if settings.compare == "pairwise" and (pairs := len(ids) * (len(ids) - 1) // 2) > MOST_PAIRS_WRITTEN:
        raise UsageError(
            f"The pairwise table of {len(ids):,} units would have {pairs:,} rows, which is too large: the limit is "
            f"{MOST_PAIRS_WRITTEN:,}. The ranks table sums up all pairs; or use --compare best, an id, or --group-by."
        )
    if settings.compare is None or settings.compare in ("pairwise", "best"):
        return Question(contrasts, settings.compare, None)
    control = find_unit(ids, settings.compare.removeprefix("id="), "--compare takes pairwise, best or an id")
    return Question(contrasts, "against", control)


def find_unit(ids: Array, wanted: str, context: str) -> int:
    text = as_text(ids)
    found = np.flatnonzero(text == wanted)
    if len(found) > 1:
        raise UsageError(f"{context}, and {counted(len(found), 'row')} have the id '{wanted}'. Choose another --id.")
    if not len(found):
        known = text[:_MOST_IDS_SEARCHED].tolist()
        hint = suggestion(wanted, [*known, "pairwise", "best"]) or f" The ids begin {', '.join(known[:3])}."
        raise UsageError(f"{context}, and no unit that gets an interval has the id '{wanted}'.{hint}")
    return int(found[0])


def require_direction(model: FactorModel, question: Question, settings: SpiSettings) -> None:
    """Where some variables rise with the factor and others fall, the data cannot say which end is good."""
    if question.comparison != "best" or settings.direction is not None:
        return
    column = model.standardized_loadings[:, question.contrasts.factor]
    if min(column.max(), -column.min()) >= min(_SALIENT, np.abs(column).max() / 2):
        high, low = model.variables[column.argmax()], model.variables[column.argmin()]
        raise UsageError(
            f"The loadings of {model.factors[question.contrasts.factor]} have mixed signs: a high score means high "
            f"{high} but low {low}. Say which end is the best with --direction high or --direction low."
        )
