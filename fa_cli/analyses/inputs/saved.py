"""Using a saved result as an input."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.columns import match_columns
from fa_cli.files.results.reading import load
from fa_cli.schema.data import FileName, Rows
from fa_cli.schema.errors import DataError, UsageError
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.base import ModelResult, Result
from fa_cli.schema.results.data import DataRecord
from fa_cli.schema.results.fit import FitSource
from fa_cli.schema.settings.input import CellOptions

Reading = TypeVar("Reading", bound=CellOptions)


@dataclass(frozen=True)
class Saved:
    """A result that has a factor model."""

    name: str
    result: ModelResult

    @property
    def model(self) -> FactorModel:
        return self.result.model

    @property
    def origin(self) -> FitSource:
        """The command and settings of the fit, which a later `fa rotate` passes on."""
        return self.result.fit.source or FitSource(command=self.result.command, settings=self.result.settings)

    @property
    def reversed_items(self) -> list[str]:
        """By name, since a range means other items once columns are reordered."""
        patterns = self.origin.settings.get("reverse")
        return sorted(match_columns(patterns, self.model.variables, "--reverse")) if patterns else []

    def record_of(self, rows: Rows, read: int, scored: int) -> DataRecord:
        """Of new rows that it scores."""
        return DataRecord(
            kind="rows",
            sources=rows.origin.names,
            checksum=rows.origin.checksum(),
            variables=len(rows.variables),
            item_texts=self.result.data.item_texts,
            answers=rows.origin.answers,
            rows_read=read,
            rows_used=scored,
        )

    def positions(self, variables: Sequence[str]) -> Array:
        position = {name: at for at, name in enumerate(self.model.variables)}
        return np.array([position[name] for name in variables], dtype=int)


def name_of(result: Path) -> str:
    if str(result) == "-" or str(result).startswith(("/dev/stdin", "/dev/fd/")):
        return "standard input"
    path = result.resolve()
    return path.parent.name if path.name == "result.json" else path.name


def open_saved(source: FileName | Result, run: Run, *, or_keys: bool = False) -> Saved:
    """With `or_keys`, it may have `fit.scales` in place of a model."""
    result = load(source)
    name = result.command
    if not isinstance(source, Result):
        name = name_of(Path(source))
    run.inputs.extend(result.inputs)
    if result.model is None and not (or_keys and result.fit.scales):
        raise DataError(f"{name} is a result of fa {result.command}, which fits no factors. Name a fitted result.")
    saved = Saved(name, cast(ModelResult, result))
    earlier, own = saved.origin.settings, run.settings.record()
    if earlier.get("half") and own.get("half"):
        if earlier["seed"] != own["seed"]:
            raise UsageError(
                f"{name} was fitted to a half drawn with --seed {earlier['seed']}, and another seed draws halves that "
                "overlap it. Give that seed here too."
            )
        # A check takes these from its baseline.
        for key in ("cluster", "frequency_weights") if run.command != "check" else ():
            if (earlier.get(key) or None) != (own.get(key) or None):
                raise UsageError(f"--{key.replace('_', '-')} shapes the halves, so give it here as for {name}.")
    return saved


def with_codes_of(settings: Reading, earlier: Mapping[str, Any]) -> Reading:
    """The settings with the codes and answers of an `earlier` fit, by which new rows are to be read too."""
    return replace(
        settings,
        na=tuple(dict.fromkeys([*earlier.get("na", ()), *settings.na])),
        answers=settings.answers or tuple(earlier.get("answers", ())),
        not_na=tuple(dict.fromkeys([*earlier.get("not_na", ()), *settings.not_na])),
        as_is=settings.as_is or earlier.get("as_is", False),
    )


def warn_if_unconverged(saved: Saved, run: Run) -> None:
    if not saved.result.converged:
        run.warn("source_not_converged", f"The fit in {saved.name} did not converge, so its numbers are not final.")
