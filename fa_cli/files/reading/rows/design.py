"""The weights and clusters of the chosen rows."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.files.arrow import factorized
from fa_cli.files.reading.cells import Notation, group_name
from fa_cli.files.reading.rows.scan import Scan, as_categories
from fa_cli.files.reading.rows.spool import Spool
from fa_cli.schema.data import Design
from fa_cli.schema.errors import DataError
from fa_cli.schema.limits import MOST_REPEATED_ROWS


class _Part(NamedTuple):
    start: int
    values: Array
    texts: list[Any]


class DesignColumns:
    """Checks them in one pass. A row with no answer needs neither a weight nor a cluster."""

    def __init__(self, scan: Scan, spool: Spool, columns: Array, is_frequency: bool) -> None:
        self.scan, self.spool, self.columns, plan = scan, spool, columns, scan.plan
        names = [None if at is None else plan.names[at] for at in (plan.weights, plan.cluster)]
        self._unit, repeats = self._survey_weights(names[0], is_frequency) if names[0] else (None, False)
        self._clusters = self._numbered_clusters(names[1]) if names[1] else None
        self.design = Design(spool.rows, names[0], is_frequency, repeats, names[1])

    def of(self, texts: list[Any], start: int) -> tuple[Array | None, Array | None]:
        """The weights and clusters of a chunk that starts at this row."""
        weights = None if self._unit is None else self._weights(texts) / self._unit
        return weights, None if self._clusters is None else self._clusters[start : start + len(texts[0])]

    def _weights(self, texts: list[Any]) -> Array:
        weights: Array = np.from_dlpack(texts[len(self.scan.plan.texts)])
        return np.where(np.isfinite(weights) & (weights > 0), weights, 0.0)

    def _parts(self) -> Iterator[_Part]:
        start = 0
        for values, texts in self.spool:
            if len(values):
                yield _Part(start, values, texts)
            start += len(values)

    def _survey_weights(self, name: str, is_frequency: bool) -> tuple[float | None, bool]:
        """What to divide the weights by, which is None if they are all alike, and whether they then count rows."""
        count, total, least, most = 0, 0.0, np.inf, 0.0
        for part in self._parts():
            weights = np.from_dlpack(part.texts[len(self.scan.plan.texts)])
            self._refuse(np.isnan(weights), part, name, None, "Every row needs a weight.")
            self._refuse((weights < 0) | np.isinf(weights), part, name, weights, "A weight is 0 or more.")
            if is_frequency:
                self._refuse(weights % 1 > 0, part, name, weights, "--frequency-weights are whole numbers.")
            used = (weights := self._weights(part.texts))[weights > 0]
            count, total = count + len(used), total + used.sum()
            least, most = used.min(initial=least), used.max(initial=most)
        if not count:
            raise DataError(f"Every weight in column {name} is 0, so no row counts.")
        if is_frequency and total > MOST_REPEATED_ROWS:
            raise DataError(
                f"The frequencies in column {name} add up to {total:,.0f} rows, and the limit is "
                f"{MOST_REPEATED_ROWS:,}. If they stand for a population, leave --frequency-weights out."
            )
        if least < most or (is_frequency and most > 1):
            return (1.0 if is_frequency else total / count), is_frequency
        return (most if count < self.spool.rows else None), True

    def _numbered_clusters(self, name: str) -> Array:
        numbers: dict[str, int] = {}
        pieces, missing, at = [], Notation().missing, self.scan.plan.texts.index(self.scan.plan.cluster or 0)
        for part in self._parts():
            labels, which = factorized(part.texts[at])
            is_missing = np.array([label in missing for label in labels])[which]
            is_missing &= self.scan.plan.weights is None or self._weights(part.texts) > 0
            self._refuse(is_missing, part, name, None, "Every row needs a cluster.")
            own = [numbers.setdefault(group_name(label), len(numbers)) for label in as_categories(labels)]
            pieces.append(np.array(own, dtype=np.int32)[which])
        return np.concatenate(pieces)

    def _refuse(self, is_faulty: Array, part: _Part, name: str, cells: Array | None, rule: str) -> None:
        for row in np.flatnonzero(is_faulty).tolist():
            if not np.isnan(part.values[row, self.columns]).all():
                number = part.start + row + 1 if self.spool is self.scan.spool else part.texts[-1][row].as_py()
                named = "" if self.scan.plan.id is None else f" ({part.texts[0][row].as_py():.40})"
                found = "is missing or unreadable" if cells is None else f"is {cells[row]:g}"
                raise DataError(
                    f"{name} {found} in row {number:,}{named}. {rule} Correct it, or leave such rows out with --where."
                )
