"""Using a saved result as an input."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.columns import match_columns
from fa_cli.files.results.reading import load
from fa_cli.schema.data import FileName
from fa_cli.schema.errors import DataError, UsageError
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.base import ModelResult, Result
from fa_cli.schema.results.fit import FitSource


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

    def positions(self, variables: Sequence[str]) -> Array:
        position = {name: at for at, name in enumerate(self.model.variables)}
        return np.array([position[name] for name in variables], dtype=int)


def open_saved(source: FileName | Result, run: Run) -> Saved:
    result = load(source)
    name = result.command
    if not isinstance(source, Result):
        path = Path(source).resolve()
        name = path.parent.name if path.name == "result.json" else path.name
    run.inputs.extend(result.inputs)
    if not isinstance(result, ModelResult):
        raise DataError(f"{name} is a result of fa {result.command}, which fits no factors. Name a fitted result.")
    saved = Saved(name, result)
    earlier, own = saved.origin.settings, run.settings.record()
    if earlier.get("half") and own.get("half") and earlier["seed"] != own["seed"]:
        raise UsageError(
            f"{name} was fitted to a half drawn with --seed {earlier['seed']}, and another seed draws halves that "
            "overlap it. Give that seed here too."
        )
    return saved


def warn_if_unconverged(saved: Saved, run: Run) -> None:
    if not saved.result.converged:
        run.warn("source_not_converged", f"The fit in {saved.name} did not converge, so its numbers are not final.")
