"""Scale scores by a key, and their percentiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.data import Rows
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.results.fit import Key
from fa_cli.schema.table import Streamed, Table, Tables


@dataclass(frozen=True)
class Scorer:
    keys: Sequence[Key]
    variables: tuple[str, ...]
    kind: str
    min_answered: float

    @cached_property
    def _weights(self) -> Array:
        """(2, p, scales): each item's sign, and what reversing it adds."""
        weights = np.zeros((2, len(self.variables), len(self.keys)))
        for at, key in enumerate(self.keys):
            turn = np.add(key.lowest, key.highest) * np.less(key.signs, 0)
            weights[:, list(map(self.variables.index, key.variables)), at] = key.signs, turn
        return weights

    def __call__(self, values: Array) -> Array:
        """(n, scales), with NaN where too few items are answered."""
        (signs, turns), present = self._weights, (~np.isnan(values)).astype(float)
        answered, sizes = present @ np.abs(signs), np.abs(signs).sum(axis=0)
        needed = sizes * self.min_answered - 1e-9 if self.min_answered < 1 else sizes.clip(max=self.min_answered)
        totals = np.where(present, values, 0) @ signs + present @ turns
        # One division, and last, so that equal scores tie exactly.
        return np.asarray(
            totals * (sizes if self.kind == "sum" else 1) / np.where(answered >= needed, answered, np.nan)
        )

    def tables(self, rows: Rows, norms: Table | None) -> Tables:
        """`scores` of every input row and, by any `norms`, `percentiles`."""
        names = [key.name for key in self.keys]

        def chunks(by: dict[str, Table]) -> Iterator[Table]:
            for chunk in rows.chunks():
                cells = self(chunk.values)
                for name, column in zip(names, cells.T, strict=True) if by else ():
                    scored = ~np.isnan(column)
                    column[scored] = np.interp(column[scored], by[name]["score"], by[name]["percentile"], 0, 100)
                yield Table.of_matrix("id", chunk.ids(), names, cells)

        tables = {"scores": Streamed(lambda: chunks({}))}
        return tables if norms is None else tables | {"percentiles": Streamed(lambda: chunks(norms.groups("scale")))}

    def report_unscored(self, rows: int, scored: Array, run: Run) -> None:
        counts = [f"{key.name} {rows - count:,}" for key, count in zip(self.keys, scored, strict=True) if count < rows]
        if counts:
            run.note("rows_unscored", f"Of {counted(rows, 'row')}, too few answers for a score: {listed(counts)}.")
