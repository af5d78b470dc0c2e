"""One analysis while it runs: its random streams, its notices, and the Result that it ends in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers
from fa_cli.schema.data import Origin
from fa_cli.schema.errors import Notice
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.options import Settings
from fa_cli.schema.record import Record
from fa_cli.schema.results.base import Result
from fa_cli.schema.results.fit import Fit
from fa_cli.schema.table import Table, Tables

R = TypeVar("R", bound=Result)


@dataclass
class Run:
    command: str
    settings: Settings
    workers: Workers
    notices: list[Notice] = field(default_factory=list)
    inputs: list[Path] = field(default_factory=list)
    skipped: tuple[int, ...] = ()
    selected: Array | None = None
    kept: Callable[[], Iterator[Table]] | None = None
    aligned_to: FactorModel | None = None
    factors_reason: str | None = None
    reasons: dict[str, str] = field(default_factory=dict)

    def rng(self, stage: str) -> np.random.Generator:
        """The seeded stream of one stage, so that adding or skipping a stage never changes another."""
        return np.random.default_rng([getattr(self.settings, "seed", 0), *stage.encode()])

    def warn(self, code: str, message: str) -> None:
        self.notices.append(Notice(code, message))

    def note(self, code: str, message: str) -> None:
        self.notices.append(Notice(code, message, "note"))

    def decided(self, **values: Any) -> None:
        """Record what a setting that was left open came to."""
        self.settings = type(self.settings)(**vars(self.settings) | values)

    def read(self, origin: Origin) -> None:
        """Take over a reader's notices, and protect its files from being overwritten."""
        self.inputs.extend(origin.paths)
        self.skipped += origin.skipped
        self.selected = self.selected if origin.selected is None else origin.selected
        self.kept = self.kept or origin.kept
        self.notices.extend(origin.notices)

    def result(self, kind: type[R], *, data: Record, fit: Fit, tables: Tables, model: FactorModel | None = None) -> R:
        if fit.search is not None and not fit.search.converged:
            self.warn(
                "not_converged",
                "The fit did not converge, so its numbers are not final. Raise --max-iter, or fit fewer factors.",
            )
        return kind(
            command=self.command,
            settings=self.settings.record(),
            data=data,
            model=model,
            fit=replace(fit, factors_reason=self.factors_reason) if self.factors_reason else fit,
            tables=tables,
            notices=tuple(dict.fromkeys(self.notices)),
            inputs=tuple(self.inputs),
            reasons=self.reasons,
        )
