"""The steps of invariance, and the search for the items that keep one from holding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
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
_SHARE_OF_JOINT_TEST = 0.02
"""Of the level. Most bias is in a binary item's intercept, so the test that adds its loading is for gross faults."""
_CLEAR = 3
"""Standard errors from zero, for a loading to have a sign."""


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
    share_if_passed: float = 0.0
    """The share of the level at which items are tested in a step that passes. Its many df can hide one item."""
    _fitted: dict[bytes, Confirmed] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for term in self.stated.terms:
            if term.op not in ("=~", "~~") or any(len(modifier) > 1 for modifier in term.modifiers):
                refuse_line(
                    term.line,
                    "the steps of invariance set the intercepts, thresholds, scales and whatever differs between "
                    "groups. Leave those out, or fit this model with fa cfa --group-by",
                )
        self.alpha, self.bases = 1 - self.settings.level, [self._base(by_residual=False), self._base(by_residual=True)]
        entries, cuts = self.bases[0].entries, self.observed.cuts
        at = entries.is_loading & (entries.row < entries.items)
        # Binary items with free scales tell a factor's mean from its variance, or a bias from a scale, only through
        # differences in difficulty, which is hardly at all. Their residual variances must be equal too, as item
        # response theory has them.
        self.needs_residuals = set(entries.column[at][cuts[entries.row[at]] != 1]) != set(entries.column[at])
        self.bases[0] = self.bases[self.needs_residuals]

    def full(self) -> list[Step]:
        """With every item held equal, and binary items' scales free until the strict step."""
        steps = [Step(CONFIGURAL, self._fit(CONFIGURAL, ()))]
        for number in self._numbers(free_scales=True):
            steps.append(self._step(number, steps[-1].confirmed, (), free_scales=True))
        return steps

    def partial(self) -> Iterator[Step]:
        """Each step after freeing, one at a time, the items that it fails for. Later steps keep them free."""
        yield (step := Step(CONFIGURAL, self._fit(CONFIGURAL, ())))
        for number in self._numbers(free_scales=False):
            wider = step.confirmed
            step = self._step(number, wider, step.freed)
            while unequal := self._unequal(step):
                if not (spared := [each for each in unequal if self._leaves_anchors(step, each)]):
                    step = step._replace(unfreed=tuple(unequal) if step.p_value < self.alpha else ())
                    break
                step = self._step(number, wider, (*step.freed, spared[0]))
            yield step

    def indicators(self, factor: int) -> list[int]:
        return [at for at in range(self.bases[0].entries.size) if factor in self.factors_of(at)]

    def factors_of(self, variable: int) -> list[int]:
        """By their places among the variables."""
        return list(self.bases[0].entries.column[entries_of_step(self.bases[0], METRIC, variable)].tolist())

    def _base(self, *, by_residual: bool) -> Structure:
        observed, settings = self.observed, self.settings
        choices = {"has_means": True, "oblique": settings.oblique, "by_residual": by_residual}
        return structure_of(self.stated, observed.variables, observed.cuts, 1, identify=settings.identify, **choices)

    def _numbers(self, *, free_scales: bool) -> list[int]:
        """The steps that test something. Thresholds of items with two or three points can always be made equal."""
        counts = [self._structure(step, (), free_scales).parameters for step in range(self.last + 1)]
        return [step for step in range(1, len(counts)) if counts[step] < counts[step - 1]]

    def _structure(self, number: int, freed: Sequence[Unequal], free_scales: bool) -> Structure:
        base, loose = self.bases[number == STRICT], [each[:2] for each in freed]
        if number == SCALAR and self.needs_residuals and not free_scales:
            number, loose = STRICT, loose + [(STRICT, int(at)) for at in np.flatnonzero(self.observed.cuts != 1)]
        return constrained(base, len(self.observed.groups), number, loose)

    def _fit(self, number: int, freed: Sequence[Unequal], free_scales: bool = False) -> Confirmed:
        structure, settings = self._structure(number, freed, free_scales), self.settings
        if number == SCALAR and self.needs_residuals and free_scales:
            # This model often has no optimum, and no verdict rests on it.
            settings = replace(settings, starts=settings.starts or 1, max_iter=settings.max_iter or 100)
        if (key := structure.free.tobytes()) not in self._fitted:
            self._fitted[key] = confirm(structure, self.observed, self.stated.factors, settings)
        return self._fitted[key]

    def _step(self, number: int, wider: Confirmed, freed: tuple[Unequal, ...], free_scales: bool = False) -> Step:
        confirmed = self._fit(number, freed, free_scales)
        is_narrower = confirmed.structure.parameters < wider.structure.parameters
        return Step(number, confirmed, wider, confirmed.against(wider) if is_narrower else None, freed)

    def _unequal(self, step: Step) -> list[Unequal]:
        """By robust score tests, with Bonferroni's correction for their number. The clearest comes first."""
        if not (share := 1.0 if step.p_value < self.alpha else self.share_if_passed):
            return []
        equal = held_equal(self.bases[0], step.number, [each[:2] for each in step.freed])[step.number]
        binary = np.flatnonzero(equal[: len(self.observed.cuts)] & (self.observed.cuts == 1)).tolist()
        # A binary item's loading and intercept become equal together, and stand for its residual variance too.
        is_settled = self.needs_residuals and step.number == STRICT
        variables = [at for at in np.flatnonzero(equal).tolist() if not (is_settled and at in binary)]
        tests = list(filter(None, (self._tested(step, at, (step.number,)) for at in variables)))
        level = share * self.alpha / max(len(tests), 1)
        clear = [each for each in tests if each.p_value < level]
        if self.needs_residuals and step.number == SCALAR:
            joint = filter(None, (self._tested(step, at, (METRIC, SCALAR)) for at in binary))
            clear += [each for each in joint if each.p_value < level * _SHARE_OF_JOINT_TEST]
        large = [each for each in clear if not np.ptp(each.values, axis=0).max() < self.min_difference]
        large.sort(key=lambda each: (each.p_value, -each.test.statistic))
        clearest: dict[int, Unequal] = {}
        for each in self._reversed(step, variables) or large:
            clearest.setdefault(each.variable, each)
        return list(clearest.values())

    def _tested(self, step: Step, variable: int, kinds: Sequence[int]) -> Unequal | None:
        """Of those of a variable's parameters that the steps `kinds` make equal."""
        base, found = self.bases[step.number == STRICT], step.confirmed.found
        at = np.concatenate([entries_of_step(base, kind, variable) for kind in kinds])
        if not len(at) or not (test := found.score_test(at)).freedom:
            return None
        changes = np.vstack([np.zeros(len(at)), test.changes.reshape(-1, len(at))])
        values = (found.structure.values[:, at] + changes) * standardizing(found.points[0].implied, base.entries[at])[0]
        return Unequal(step.number, variable, at, test, chi_square_tail(*test[:2]), values)

    def _reversed(self, step: Step, variables: Sequence[int]) -> list[Unequal]:
        """Items whose loading has the other sign in some group, by Wald tests in the wider model.

        An ordinal one escapes the score test: its scale runs off to infinity, which leaves its loading no effect.
        """
        if step.number != METRIC or step.wider is None or not step.p_value < self.alpha:
            return []
        found, entries = step.wider.found, self.bases[0].entries
        _, _, values, errors = np.stack([found.estimates(group) for group in range(len(found.points))], axis=1)
        for factor in range(entries.items + 1, entries.size):
            own = entries.is_loading & (entries.column == factor)
            values[:, own] *= np.sign(values[:, own] @ values[0, own])[:, None]
        is_turned = (values > _CLEAR * errors).any(axis=0) & (values < -_CLEAR * errors).any(axis=0)
        turned = []
        for variable in variables:
            if is_turned[at := entries_of_step(self.bases[0], METRIC, variable)].any():
                own, weights = values[:, at], errors[:, at] ** -2.0
                test = ScoreTest(np.sum(weights * (own - np.average(own, 0, weights)) ** 2), own[1:].size, np.empty(0))
                turned.append(Unequal(METRIC, variable, at, test, chi_square_tail(*test[:2]), own))
        return turned

    def _leaves_anchors(self, step: Step, unequal: Unequal) -> bool:
        if step.number > SCALAR:
            return True
        base, freed = self.bases[0], [each[:2] for each in (*step.freed, unequal)]
        equal = held_equal(base, STRICT, freed)[step.number]
        for factor in self.factors_of(unequal.variable):
            members = self.indicators(factor)
            if equal[members].sum() < max(_FEWEST_ANCHORS, len(members) / 2):
                return False
        return True
