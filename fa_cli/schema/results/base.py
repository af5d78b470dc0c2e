"""What every command returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from inspect import get_annotations
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from fa_cli.schema.errors import Notice, UsageError, suggestion
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.record import Record, plain
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.results.fit import Fit
from fa_cli.schema.results.rows import InputRows, with_text_ids
from fa_cli.schema.table import Streamed, Table, Tables
from fa_cli.version import __version__

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

FORMAT_VERSION = 1

Frame: TypeAlias = "pd.DataFrame"
"""Declares a table of a result. One that the options or the data did not call for raises AttributeError."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """A finished analysis. Each table is also an attribute, as a DataFrame: `result.loadings`, `result.scores`."""

    command: str
    settings: Mapping[str, Any]
    """Every option that bears on the numbers, as keywords that give the same result."""
    data: Record
    model: FactorModel | None
    fit: Fit
    tables: Tables
    notices: tuple[Notice, ...]
    inputs: tuple[Path, ...] = ()
    """The files that it was made from, which writing must never replace."""
    input_rows: InputRows | None = None
    """Of data in memory, unless `id` names their rows."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    """Why an open setting came out as it did. Not saved, since a rerun from `settings` has nothing to decide."""
    seconds: float = 0.0
    """How long it took. Only a JUnit file has this."""
    fa_version: str = __version__
    _frames: dict[str, Frame] = field(default_factory=dict, init=False)

    @classmethod
    def section(cls, name: str) -> Any:
        """The type of record that this kind of result has as its `data` or `fit`."""
        return next(own[name] for own in map(get_annotations, cls.__mro__) if name in own)

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return tuple(notice for notice in self.notices if notice.level == "warning")

    @property
    def converged(self) -> bool:
        return self.fit.search is None or self.fit.search.converged

    def stored(self, name: str) -> Table | Streamed:
        """A table as it is held, for code that does without pandas."""
        if name not in self.tables:
            known = ", ".join(self.tables)
            raise UsageError(f"This result has no table '{name}'.{suggestion(name, self.tables)} It has: {known}.")
        return self.tables[name]

    def chunks(self, name: str) -> Iterator[Frame]:
        """A table in pieces, for one too long to hold."""
        return self._framed(name, self.stored(name).chunks())

    def table(self, name: str) -> Frame:
        if name not in self._frames:
            (self._frames[name],) = self._framed(name, [self.stored(name).whole()])
        return self._frames[name]

    def _framed(self, name: str, chunks: Iterable[Table]) -> Iterator[Frame]:
        if self.input_rows is None:
            return map(Table.frame, chunks)
        if getattr(self.tables[name], "per_row", False):
            return self.input_rows.frames(chunks)
        return (with_text_ids(chunk).frame() for chunk in chunks)

    # Hidden, so that a type checker accepts only the tables that a command's result declares.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Frame:
            if name not in vars(self).get("tables", ()):
                raise AttributeError(f"This result has no table or attribute '{name}'.")
            return self.table(name)

    def __getstate__(self) -> dict[str, Any]:
        """Tables that are not yet made are functions, which cannot be pickled."""
        tables = {
            name: Streamed(partial(iter, [table.whole()]), table.per_row) if isinstance(table, Streamed) else table
            for name, table in self.tables.items()
        }
        return {**vars(self), "tables": tables, "_frames": {}}

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    def __repr__(self) -> str:
        return f"<fa {self.command} result with tables {', '.join(self.tables)}>"

    # The views and the writers lie above this layer, so these four find them by name.
    def summary(self, *, width: int = 80, whole: bool = False) -> str:
        """What the command prints. `whole` leaves no rows out of long tables."""
        return cast(str, import_module("fa_cli").summary(self, width=width, whole=whole))

    def plot(self, name: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the result's plots, by default its main one, on these axes or on a new pyplot figure."""
        return cast("Axes", import_module("fa_cli.views.plots").plot(self, name, ax))

    def save(self, folder: "str | PathLike[str]", format: Literal["csv", "json", "parquet"] = "csv") -> None:
        """Write a result folder, as `out=` does."""
        import_module("fa_cli").save(self, folder, format)

    def _repr_html_(self) -> str:
        return cast(str, import_module("fa_cli.views.report.html").notebook_html(self))

    def record(self) -> dict[str, Any]:
        """The contents of result.json, before any file is written."""
        sections = ("fa_version", "command", "settings", "data", "model", "fit")
        notices = {
            f"{level}s": [each.record() for each in self.notices if each.level == level]
            for level in ("warning", "note")
        }
        recorded = {name: plain(getattr(self, name)) for name in sections}
        return {"format_version": FORMAT_VERSION, **recorded, **notices, "files": {}, "layouts": {}}


class ModelResult(Result):
    """A result that can be rotated, scored, compared or checked."""

    data: DataRecord
    model: FactorModel


class FactorResult(ModelResult):
    """The tables of every factor solution. docs/outputs.md has their columns."""

    loadings: Frame
    uniquenesses: Frame
    factor_correlations: Frame
    structure: Frame
    variance: Frame
    residuals: Frame
    weights: Frame
    determinacy: Frame
    scores: Frame
    score_errors: Frame
    schmid_leiman: Frame
    bifactor_indices: Frame


class DenseResult(FactorResult):
    """A solution without exact zeros, which is rotated and may be bootstrapped."""

    rotation_matrix: Frame
    loading_intervals: Frame
    uniqueness_intervals: Frame
    factor_correlation_intervals: Frame
