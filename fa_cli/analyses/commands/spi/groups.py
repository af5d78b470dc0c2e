"""From a fit to the rows to the latent means of their groups."""

from dataclasses import dataclass

import numpy as np

from fa_cli.analyses.commands.spi.fitting import Fitted
from fa_cli.analyses.commands.spi.units import Units
from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.spi.groups import FEWEST_FOR_VERDICT, Groups, group_means, latent_contributions, within_groups
from fa_cli.core.spi.predictions import Response
from fa_cli.schema.commands.spi import GroupsRecord, SpiSettings
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.table import Table, every_pair

_NO_SPREAD = 1e-7
_LEAST_INFORMATION = 0.05


@dataclass(frozen=True)
class GroupMeans:
    response: Response
    record: GroupsRecord
    too_small: Table
    """The rows of `intervals` for the groups that get no verdict."""


def compare_groups(units: Units, fitted: Fitted, unequal: Array, settings: SpiSettings, run: Run) -> GroupMeans:
    """The `unequal` items count as unanswered."""
    groups, orientation, factors = units.regression.groups, fitted.traits.orientation, fitted.model.factors
    assert groups is not None
    limits = fitted.limits()
    limits[0, unequal], limits[1, unequal] = -np.inf, np.inf
    _require_information(units, fitted, (np.isfinite(limits[0]) | np.isfinite(limits[1])).T, groups)
    model = orientation.pattern, fitted.traits.uniquenesses, orientation.correlations, orientation.printed
    values, expected = latent_contributions(limits, *model, groups)
    if fitted.linear is None:
        # The ordinal model was fitted to the answers as they are, so the covariates are taken out here.
        values = groups.adjusted(values)
    values -= units.rows.mean(values)
    if within_groups(values, groups.sizes).std(axis=0).min() < _NO_SPREAD:
        raise DataError(
            f"Scores do not vary within the groups of {settings.group_by}, so their errors cannot be measured. "
            "If a group's rows repeat each other, use --average-by; else fit fewer factors."
        )
    resample = settings.response != "normal" and settings.method != "bonferroni"
    response = groups.response(values, expected, resample=resample)
    small = ~groups.judged
    names = units.group_names[small].tolist()
    if names:
        counted = "clusters" if settings.cluster else "rows"
        run.note("small_groups", f"No verdict for groups of under {FEWEST_FOR_VERDICT} {counted}: {listed(names, 12)}.")
    columns: dict[str, Array] = {
        "estimate": groups.means(values)[small].ravel(),
        "size": np.repeat(groups.sizes[small], len(factors)),
    }
    record = GroupsRecord(
        too_small=tuple(names), lost=units.lost_groups, unequal_items=tuple(units.sample.names(unequal))
    )
    return GroupMeans(response, record, Table.of(every_pair(target=names, factor=factors), columns))


def _require_information(units: Units, fitted: Fitted, answered: Array, groups: Groups) -> None:
    scaled = fitted.model.loadings / np.sqrt(fitted.traits.uniquenesses)[:, None]
    information = (scaled.T * group_means(1.0 * answered, groups.sizes)[groups.judged, None]) @ scaled
    if (lacking := np.linalg.eigvalsh(information)[:, 0] < _LEAST_INFORMATION).all():
        raise DataError(
            "The items cannot tell the groups' means on these factors apart: one is empty, or is made of the others, "
            "as in a bifactor or higher-order model. Fit fewer factors, or state what items share as correlated errors."
        )
    if lacking.any():
        raise DataError(
            f"These groups answered next to none of some factor's items: {listed(units.ids[lacking].tolist())}. "
            "Leave them out with --where, or that factor's items with --exclude."
        )
