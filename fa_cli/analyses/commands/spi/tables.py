"""Intervals, ranks and comparisons as tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fa_cli.analyses.commands.spi.questions import Question
from fa_cli.analyses.commands.spi.units import Units
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.critical import bonferroni
from fa_cli.core.spi.differences import Scales
from fa_cli.core.spi.groups import shrunken
from fa_cli.core.spi.predictions import Response
from fa_cli.core.spi.ranks import all_pairs, rank_limits, shortfall_limits, surely_above
from fa_cli.schema.commands.spi import Comparison, Ranking
from fa_cli.schema.table import ColumnLike, Streamed, Table, as_column


def interval_columns(
    estimates: Array, errors: Array, below: Array, above: Array, critical_value: float, level: float
) -> dict[str, Array]:
    """The simultaneous interval, and beside it the one-at-a-time (cluster-level) one."""
    single = bonferroni(level, 2) * errors
    return {
        "estimate": estimates,
        "se": errors,
        "lower": estimates - critical_value * below,
        "upper": estimates + critical_value * above,
        "cpi_lower": estimates - single,
        "cpi_upper": estimates + single,
    }


def with_unjudged(intervals: Table, more: Table) -> Table:
    """With rows that have only some of the columns, and are empty in the rest."""
    columns = (more[name] if name in more else np.full(len(more), np.nan) for name in intervals.names)
    return replace(intervals, columns=tuple(map(np.concatenate, zip(intervals.columns, columns, strict=True))))


def score_table(units: Units, factors: list[str], scores: Array, **more: Array) -> Streamed:
    """A row for every input row, or for every average."""

    def chunks() -> Iterator[Table]:
        values = np.full((len(units.score_ids), scores.shape[1]), np.nan)
        values[units.places] = scores
        yield Table.of_matrix("id", units.score_ids, factors, values).assigned(**more)

    return Streamed(chunks)


@dataclass(frozen=True)
class Intervals:
    units: Units
    factors: list[str]
    response: Response
    question: Question
    critical_values: dict[str, float]
    level: float

    def tables(self) -> tuple[Ranking, Comparison | None, dict[str, Table | Streamed]]:
        """What the ranks and the comparison come to, and the tables."""
        size, kind, control = len(self.units.ids), self.question.comparison, self.question.control
        ranks = self._ranks()
        ranking = Ranking(
            factor=self._factor,
            direction="high" if self._sign > 0 else "low",
            pairs=size * (size - 1) // 2,
            pairs_differing=(ranks["rank_lower"] - 1).sum(),
        )
        comparison = None
        tables: dict[str, Table | Streamed] = {"intervals": self._intervals(), "ranks": ranks}
        if kind == "pairwise":
            tables["comparisons"] = Streamed(self._pairwise, per_row=False)
            comparison = Comparison(kind=kind)
        elif kind == "best":
            tables["comparisons"] = table = self._against_best()
            tables["best"] = ranks.take(table["may_be_best"])
            comparison = Comparison(kind=kind, candidates=table["may_be_best"].sum())
        elif control is not None:
            others = self._order[self._order != control]
            tables["comparisons"] = table = self._differences(others, np.full(size - 1, control), "against")
            above, below = (table["lower"] > 0).sum(), (table["upper"] < 0).sum()
            comparison = Comparison(kind="against", id=str(self.units.ids[control]), above=above, below=below)
        return ranking, comparison, tables

    @property
    def _column(self) -> int:
        return self.question.contrasts.factor

    @property
    def _factor(self) -> str:
        return self.factors[self._column]

    @property
    def _sign(self) -> float:
        return self.question.contrasts.sign

    @cached_property
    def _signed(self) -> tuple[Array, Scales]:
        """Estimates and scales, signed so that the highest is the best."""
        estimates = self.response.estimates[:, self._column]
        return self._sign * estimates, Scales.of(self.response.spread, self._column, self._sign)

    @cached_property
    def _shrunken(self) -> Array | None:
        grouped = self.units.regression.groups is not None
        return shrunken(self.response.estimates, self.response.standard_errors) if grouped else None

    @cached_property
    def _order(self) -> Array:
        """Of the ranking."""
        return np.argsort(-self._signed[0], kind="stable")

    def _of_groups(self, rows: Array, columns: Array | int) -> dict[str, Array]:
        sizes = {} if self.units.sizes is None else {"size": self.units.sizes[rows]}
        return sizes | ({} if self._shrunken is None else {"shrunken": self._shrunken[rows, columns]})

    def _table(self, rows: Array, columns: Mapping[str, ColumnLike]) -> Table:
        return Table.of({"target": self.units.ids[rows]}, columns)

    def _intervals(self) -> Table:
        response = self.response
        size, factors = response.estimates.shape
        below, above = response.spread.of_units()
        critical_value = self.critical_values["scores"]
        limits = interval_columns(
            response.estimates, response.standard_errors, below, above, critical_value, self.level
        )
        if response.single_limits is not None:
            limits["cpi_lower"], limits["cpi_upper"] = response.single_limits(self.level)
        rows = np.repeat(np.arange(size) if self._shrunken is None else self._order, factors)
        columns = np.tile(np.arange(factors), size)
        names = as_column(self.factors)[columns]
        flat = {name: values[rows, columns] for name, values in limits.items()}
        return self._table(rows, {"factor": names, **flat, **self._of_groups(rows, columns)})

    def _ranks(self) -> Table:
        signed, scales = self._signed
        first, last = rank_limits(signed, scales, self.critical_values["pairwise"])
        places = 1 + np.searchsorted(np.sort(-signed), -signed)
        columns = {"estimate": self._sign * signed, "rank": places, "rank_lower": first, "rank_upper": last}
        ordered = {name: values[self._order] for name, values in columns.items()}
        return self._table(
            self._order, {"factor": self._factor, **ordered, **self._of_groups(self._order, self._column)}
        )

    def _pairwise(self) -> Iterator[Table]:
        for first, second in all_pairs(len(self._order), self._signed[1]):
            yield self._differences(self._order[first], self._order[second], "pairwise")

    def _differences(self, first: Array, second: Array, family: str) -> Table:
        response = self.response
        estimates, errors = response.estimates[:, self._column], response.standard_errors[:, self._column]
        scales = Scales.of(response.spread, self._column)
        below, above = scales.between(first, second), scales.between(second, first)
        errors = below if response.spread.above is response.spread.below else np.hypot(errors[first], errors[second])
        gaps = estimates[first] - estimates[second]
        limits = interval_columns(gaps, errors, below, above, self.critical_values[family], self.level)
        differs = (limits["lower"] > 0) | (limits["upper"] < 0)
        return self._table(
            first, {"versus": self.units.ids[second], "factor": self._factor, **limits, "differs": differs}
        )

    def _against_best(self) -> Table:
        (signed, scales), critical_value = self._signed, self.critical_values["best"]
        possible = surely_above(signed, scales, critical_value) == 0
        furthest = self._sign * shortfall_limits(signed, scales, critical_value, np.flatnonzero(possible))
        columns = {
            "estimate": self._sign * (signed - signed.max()),
            "lower": np.minimum(furthest, 0),
            "upper": np.maximum(furthest, 0),
            "may_be_best": possible,
        }
        ordered = {name: values[self._order] for name, values in columns.items()}
        return self._table(self._order, {"versus": "(best)", "factor": self._factor, **ordered})
