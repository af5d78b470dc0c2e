"""The steps of invariance, and the search for the items that keep one from holding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fa_cli.analyses.confirm.fitting import Confirmed, confirm
from fa_cli.analyses.confirm.model import Stated
from fa_cli.analyses.confirm.observed import Observed
from fa_cli.analyses.confirm.parameters import structure_of
from fa_cli.core.cfa.inference import ScoreTest, standardizing
from fa_cli.core.cfa.invariance import (
    CONFIGURAL,
    METRIC,
    SCALAR,
    STRICT,
    constrained,
    entries_of_step,
    held_equal,
)
from fa_cli.core.cfa.structure import Structure
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.distributions import chi_square_tail
from fa_cli.core.solution.indices import ChiSquare
from fa_cli.files.model_syntax import refuse_line
from fa_cli.schema.settings.model import ModelOptions

_FEWEST_ANCHORS = 2
"""Each factor keeps this many equal indicators, and half of them. With fewer, the odd ones out could be the others."""


class Unequal(NamedTuple):
    """A variable whose parameters of one step differ between groups."""

    step: int
    variable: int
    entries: Array
    test: ScoreTest
    p_value: float
    values: Array
    """(groups, entries): what they are expected to be once free, in the first group's standard units."""


class Step(NamedTuple):
    number: int
    confirmed: Confirmed
    wider: Confirmed | None = None
    difference: ChiSquare | None = None
    freed: tuple[Unequal, ...] = ()
    """At this step or an earlier one."""
    unfreed: tuple[Unequal, ...] = ()
    """Those that differ too, but whose factor has no anchors to spare."""

    @property
    def p_value(self) -> float:
        return np.nan if self.difference is None else chi_square_tail(*self.difference[:2])


@dataclass
class Steps:
    """Fits each model once, however often it is asked for."""

    stated: Stated
    observed: Observed
    settings: ModelOptions
    min_difference: float
    last: int = STRICT
    _fitted: dict[tuple[int, frozenset[tuple[int, int]]], Confirmed] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for term in self.stated.terms:
            if term.op not in ("=~", "~~") or any(len(modifier) > 1 for modifier in term.modifiers):
                refuse_line(
                    term.line,
                    "the steps of invariance set the intercepts, thresholds, scales and whatever differs between "
                    "groups. Leave those out, or fit this model with fa cfa --group-by",
                )
        self.alpha, self.bases = 1 - self.settings.level, [self._base(by_residual=False), self._base(by_residual=True)]
        counts = [self._structure(step, ()).parameters for step in range(self.last + 1)]
        # Thresholds of items with two or three points can always be made equal, so that step would test nothing.
        self.numbers = [step for step, count in enumerate(counts) if step == CONFIGURAL or count < counts[step - 1]]

    @property
    def step_of_means(self) -> int:
        """Binary items with free scales tell a factor's mean from its variance only through differences in difficulty,
        which is hardly at all. Their residual variances must be equal too, as item response theory has them.
        """
        entries, cuts = self.bases[0].entries, self.observed.cuts
        at = entries.is_loading & (entries.row < entries.items)
        others = set(entries.column[at][cuts[entries.row[at]] != 1].tolist())
        return SCALAR if others == set(entries.column[at].tolist()) else min(STRICT, self.last)

    def full(self) -> list[Step]:
        """With every item held equal."""
        steps = [Step(CONFIGURAL, self._fit(CONFIGURAL, ()))]
        for number in self.numbers[1:]:
            steps.append(self._step(number, steps[-1].confirmed, ()))
        return steps

    def partial(self) -> Iterator[Step]:
        """Each step after freeing, one at a time, the items that it fails for. Later steps keep them free."""
        yield (step := Step(CONFIGURAL, self._fit(CONFIGURAL, ())))
        for number in self.numbers[1:]:
            wider = step.confirmed
            step = self._step(number, wider, step.freed)
            while step.p_value < self.alpha and (unequal := self._unequal(step)):
                if not (spared := [each for each in unequal if self._leaves_anchors(step, each)]):
                    step = step._replace(unfreed=tuple(unequal))
                    break
                step = self._step(number, wider, (*step.freed, spared[0]))
            yield step

    def factors_of(self, variable: int) -> list[int]:
        """By their places among the variables."""
        return list(self.bases[0].entries.column[entries_of_step(self.bases[0], METRIC, variable)].tolist())

    def _base(self, *, by_residual: bool) -> Structure:
        observed, settings = self.observed, self.settings
        choices = {"has_means": True, "oblique": settings.oblique, "by_residual": by_residual}
        return structure_of(self.stated, observed.variables, observed.cuts, 1, identify=settings.identify, **choices)

    def _structure(self, number: int, freed: Sequence[Unequal]) -> Structure:
        return constrained(
            self.bases[number == STRICT], len(self.observed.groups), number, [each[:2] for each in freed]
        )

    def _fit(self, number: int, freed: Sequence[Unequal]) -> Confirmed:
        if (key := (number, frozenset(each[:2] for each in freed))) not in self._fitted:
            self._fitted[key] = confirm(
                self._structure(number, freed), self.observed, self.stated.factors, self.settings
            )
        return self._fitted[key]

    def _step(self, number: int, wider: Confirmed, freed: tuple[Unequal, ...]) -> Step:
        confirmed = self._fit(number, freed)
        is_narrower = confirmed.structure.parameters < wider.structure.parameters
        return Step(number, confirmed, wider, confirmed.against(wider) if is_narrower else None, freed)

    def _unequal(self, step: Step) -> list[Unequal]:
        """By robust score tests, with Bonferroni's correction for their number. The clearest comes first."""
        base, found = self.bases[step.number == STRICT], step.confirmed.found
        units, tests = standardizing(found.points[0].implied, base.entries)[0], []
        for variable in np.flatnonzero(held_equal(base, step.number, [each[:2] for each in step.freed])[step.number]):
            at = entries_of_step(base, step.number, int(variable))
            if len(at) and (test := found.score_test(at)).freedom:
                changes = np.vstack([np.zeros(len(at)), test.changes.reshape(-1, len(at))])
                values = (found.structure.values[:, at] + changes) * units[at]
                tests.append(Unequal(step.number, int(variable), at, test, chi_square_tail(*test[:2]), values))
        clear = [each for each in tests if each.p_value < self.alpha / len(tests)]
        large = [each for each in clear if not np.ptp(each.values, axis=0).max() < self.min_difference]
        return sorted(large, key=lambda each: (each.p_value, -each.test.statistic))

    def _leaves_anchors(self, step: Step, unequal: Unequal) -> bool:
        if step.number > self.step_of_means:
            return True
        base, freed = self.bases[0], [each[:2] for each in (*step.freed, unequal)]
        equal = held_equal(base, STRICT, freed)[step.number]
        for factor in self.factors_of(unequal.variable):
            members = [at for at in range(base.entries.size) if factor in self.factors_of(at)]
            if equal[members].sum() < max(_FEWEST_ANCHORS, len(members) / 2):
                return False
        return True
