"""Whether a fit can support intervals. The limits were set by simulation: see docs/validation/spi.md."""

import numpy as np

from fa_cli.analyses.commands.spi.calibration import SWING, Calibration
from fa_cli.analyses.commands.spi.traits import Traits
from fa_cli.analyses.commands.spi.units import Units
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.errors import DataError, listed

MOST_FLOORED = 0.25
"""The share of refits that may have a uniqueness on the floor..."""
HARMLESS_SWING = 1.35
"""...unless nine refits in ten keep their prediction errors within this ratio, as very reliable items do."""
MOST_FAILED = 0.05
MOST_INFLATION = 2.5
"""Of the critical value for all scores at 0.95, over its value with the parameters taken as known."""
NOTABLE_INFLATION = 1.5
NOTABLE_SHORTFALL = 1.15
"""The same ratio, past which there is a warning under the bootstrap and under a cheaper method."""
OUTLYING = 8
"""Standard deviations of a score."""
FIRM_ANCHOR = 3.3
"""Roughly, the standard errors by which an anchor's diagonal loading must clear zero."""


class Overfitted(DataError):
    """A refusal that fewer factors may avoid."""


def fault_of_fit(traits: Traits, count: int) -> str | None:
    """What shows before any draw."""
    model, anchors = traits.oriented.model, traits.oriented.record.anchors or ()
    assert model.uniquenesses is not None and model.variances is not None
    if cases := model.heywood_cases:
        return f"it is a Heywood case, with next to no unique variance left for {listed(cases, 4)}"
    rows = [model.variables.index(name) for name in anchors]
    # Standardized, since the errors of anchors in different units cannot be added.
    noise = np.sqrt(np.cumsum((model.uniquenesses / model.variances)[rows]) / count)
    # The anchors follow the factors' order before --align-to changes it.
    order = traits.oriented.order
    if len(
        weak := np.flatnonzero((model.standardized_loadings @ order.T)[rows, range(len(rows))] < FIRM_ANCHOR * noise)
    ):
        factor = model.factors[np.abs(order[weak[0]]).argmax()]
        return f"the anchor {anchors[weak[0]]} hardly loads on {factor}, so it cannot fix its direction"
    return None


def fault_of_refits(calibration: Calibration, response: str) -> str | None:
    refits = calibration.bootstrap
    # Ordinal refits have no prediction errors of their own.
    steady = response != "ordinal" and refits.critical_value(SWING, 0.9).value <= HARMLESS_SWING
    if refits.floored > MOST_FLOORED * refits.draws and not steady:
        return f"{refits.floored:,} of {refits.draws:,} refits are Heywood cases, with a uniqueness on the floor"
    if refits.failed > MOST_FAILED * refits.draws:
        return f"{refits.failed:,} of {refits.draws:,} refits failed"
    plain, value = calibration.raised("scores")
    # With heavy tails a rare extreme row unsettles the scale of a sound fit, and wide intervals are the answer.
    if response == "normal" and value > MOST_INFLATION * plain:
        return f"the factors are unstable, and refitting them raises the critical value from {plain:.1f} to {value:.1f}"
    return None


def warn_of_estimation_error(calibration: Calibration, settings: SpiSettings, run: Run) -> None:
    """Prediction errors take the parameters as known. Say so where that leaves out much of the error."""
    raised = {family: calibration.raised(family) for family in calibration.families}
    family, (plain, value) = max(raised.items(), key=lambda item: item[1][1] / item[1][0])
    source = "the groups' spreads" if settings.group_by else "the loadings and uniquenesses"
    finding = f"Error in {source} raises the 95% critical value ({family}) from {plain:.1f} to {value:.1f}."
    if settings.method != "bootstrap" and value > NOTABLE_SHORTFALL * plain:
        cost = f"--method {settings.method} leaves that out, so its intervals are too short. Use the bootstrap."
    elif value > NOTABLE_INFLATION * plain:
        cost = "The simultaneous intervals allow for that, but se and the one-at-a-time intervals do not."
    else:
        return
    run.warn("estimation_error", f"{finding} {cost}")


def warn_of_outlier(units: Units, scores: Array, run: Run) -> None:
    distances = (np.abs(scores) / np.maximum(scores.std(axis=0), 1e-12)).max(axis=1)
    if (furthest := distances.max()) > OUTLYING:
        name = units.score_ids[units.places[distances.argmax()]]
        run.warn(
            "outlier",
            f"The score of row '{name}' lies {furthest:.0f} standard deviations from the mean. Check it: an error "
            "there would distort the fit and widen the intervals.",
        )


def refuse(fault: str, factors: int, settings: SpiSettings, run: Run, better: str | None = None) -> None:
    """Stop, unless the user insists."""
    if settings.force:
        run.warn("unsupported_fit", f"These intervals may cover far less often than they claim: {fault}.")
        return
    remedy = f"Fit fewer factors (-m {factors - 1})" if factors > 1 else "Use more rows or other columns"
    if settings.rotation == "corner":
        remedy += ", or choose --anchors that each measure a different factor"
    kind = DataError if better else Overfitted
    raise kind(f"This fit cannot support intervals: {fault}.\n{better or remedy}; --force gives intervals anyway.")
