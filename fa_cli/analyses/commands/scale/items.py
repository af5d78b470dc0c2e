"""What the rows, or a matrix, say of the items: their distributions and covariances."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample import census as first_pass
from fa_cli.analyses.sample.choice import FEWEST_ROWS, coarse_items
from fa_cli.analyses.sample.design import under_design
from fa_cli.analyses.sample.estimate import Estimate, SampleSize
from fa_cli.analyses.sample.estimation import estimate, refuse_senseless
from fa_cli.analyses.sample.review import review
from fa_cli.core.moments.correlations.estimator import MOST_CATEGORIES, Estimator
from fa_cli.core.moments.covariances import Covariances
from fa_cli.core.moments.distribution import Distribution
from fa_cli.core.numerics.arrays import Array, diagonal
from fa_cli.schema.commands.scale import ScaleSettings
from fa_cli.schema.data import Chunk, Matrix, Rows
from fa_cli.schema.results.fit import Key
from fa_cli.schema.settings.common import DataOptions
from fa_cli.schema.table import Table


@dataclass(frozen=True)
class ScaleItems:
    """Before any item is reversed."""

    variables: tuple[str, ...]
    covariances: Array
    estimate: Estimate
    rows: Rows | None = None
    """Those that count: under listwise deletion, an incomplete one is blank."""
    seen: dict[str, Distribution] = field(default_factory=dict)

    def positions(self, key: Key) -> list[int]:
        return list(map(self.variables.index, key.variables))

    def keyed(self, key: Key) -> Array:
        """(2, q, q): the covariances and the correlations of a scale's items, once they are reversed."""
        at = np.ix_(*[self.positions(key)] * 2)
        return np.asarray(
            [self.covariances[at], self.estimate.correlations.values[at]] * np.outer(key.signs, key.signs)
        )

    def is_ordinal(self, key: Key, settings: ScaleSettings) -> bool:
        """Decided by the scale's own items, so that its omega is the same in any company."""
        own = [each for item in key.variables if (each := self.seen.get(item)) and len(each.values) <= MOST_CATEGORIES]
        if not own or settings.correlation != "auto" or settings.missing == "em":
            return bool(own) and settings.correlation == "polychoric"
        categories, skew = np.abs([(len(each.values), each.skew) for each in own]).T
        has_rows = min(each.weights.sum() for each in own) >= max(FEWEST_ROWS, len(key.variables) + 1)
        return bool(has_rows and coarse_items(categories, skew, 2 * len(key.variables) / 3)[1])

    def frequencies(self) -> Table:
        """Of the items with few answers, as they were given."""
        few = {name: each for name, each in self.seen.items() if len(each.values) <= MOST_CATEGORIES}
        answers = np.array([value for each in few.values() for value in each.values])
        weights = np.array([weight for each in few.values() for weight in each.weights])
        sizes, totals = [len(each.values) for each in few.values()], [each.weights.sum() for each in few.values()]
        labels = {"variable": np.array(list(few), dtype=object).repeat(sizes), "answer": answers}
        return Table.of(labels, {"count": weights, "share": weights / np.repeat(totals, sizes)})


def items_of(data: Rows | Matrix, keys: Sequence[Key], settings: ScaleSettings, run: Run) -> ScaleItems:
    missing = "auto" if settings.missing == "pairwise" and isinstance(data, Matrix) else settings.missing
    options = DataOptions(n_obs=settings.n_obs, missing=missing, correlation=settings.correlation)
    if isinstance(data, Matrix):
        return ScaleItems(data.variables, data.values, estimate(data, options, run))
    refuse_senseless(data, options)
    first_pass.refuse_too_many_variables(width := len(data.variables))
    census = first_pass.take_census(data.counted(), width)
    first_pass.refuse_empty(data.variables, census)
    if settings.missing == "listwise":
        first_pass.report_deletion(data.variables, census, run, ["pairwise"])
        data = complete_rows(data)
    else:
        first_pass.report_blank_rows(census, run)
        first_pass.refuse_too_many_cells(census.partial * width * (settings.missing == "em"), "--missing em")
    estimator = Estimator(width, "pearson", settings.missing if census.partial else "listwise", {})
    found = estimator(lambda: map(estimator.usable, data.counted()), run.workers)
    covariances = found.matrix * np.outer(found.deviations, found.deviations)
    if estimator.missing != "em":
        # Items of different scales need never have been asked together.
        members = np.array([np.isin(data.variables, key.variables) for key in keys])
        found, covariances = replace(found, undefined=found.undefined & (members.T @ members)), found.covariances
    record = review(data.variables, found, estimator, census.complete, run)
    used = census.complete + census.partial * (estimator.missing != "listwise")
    facts = Estimate(
        correlations=Covariances(found.matrix),
        deviations=found.deviations,
        answers=diagonal(found.pair_counts),
        means=found.means,
        size=SampleSize(used, used),
        rows_read=census.read,
        normal_theory=False,
        record=record,
        some_rows=estimator.usable(census.some_rows),
        estimator=estimator,
    )
    seen = [Distribution() for _ in data.variables]
    for cases in data.counted():
        for each, column in zip(seen, cases.values.T, strict=True):
            each.add(column, cases.weights)
    facts = under_design(facts, census, data.design, run) if data.design else facts
    return ScaleItems(data.variables, covariances, facts, data, dict(zip(data.variables, seen, strict=True)))


def complete_rows(rows: Rows) -> Rows:
    """With every incomplete row made blank."""

    def chunks() -> Iterator[Chunk]:
        for chunk in rows.chunks():
            yield replace(
                chunk, values=np.where(np.isnan(chunk.values).any(axis=1, keepdims=True), np.nan, chunk.values)
            )

    return replace(rows, chunks=chunks)
