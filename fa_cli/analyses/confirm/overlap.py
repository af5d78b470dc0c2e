"""Whether a model is being tested on the rows that found it."""

import numpy as np

from fa_cli.analyses.confirm.observed import Observed
from fa_cli.analyses.inputs.saved import Saved
from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.sample import Sample
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.settings.model import ModelOptions


def warn_if_found_in_these_rows(source: Saved, observed: Observed, settings: ModelOptions, run: Run) -> None:
    if source.origin.command in ("cfa", "invariance"):
        return
    ours, theirs, earlier = observed.record, source.result.data, source.origin.settings
    overlap = None
    if ours.checksum == theirs.checksum or _has_same_rows(source.model, observed.samples[0]):
        overlap = "These are the very rows"
    elif ours.sources and ours.sources == theirs.sources and earlier.get("where") in (None, settings.where):
        halves = {earlier.get("half"), settings.half}
        is_chosen = halves != {None} or earlier.get("where") != settings.where
        overlap = "These rows overlap those" if is_chosen and halves != {1, 2} else None
    if overlap:
        run.warn(
            "same_rows",
            f"{overlap} that gave the model ({source.name}), so they cannot confirm it: its fit will look too "
            "good. Find a model with --half 1 and confirm it with --half 2, or use new data.",
        )


def _has_same_rows(model: FactorModel, sample: Sample) -> bool:
    """Rows in memory, or saved again in another form, are known by their means."""
    if model.means is None or sample.means is None:
        return False
    means = dict(zip(model.variables, model.means.tolist(), strict=True))
    return bool(np.allclose([means.get(name, np.nan) for name in sample.variables], sample.means, rtol=1e-9, atol=0))
