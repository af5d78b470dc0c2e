"""From columns of text to a matrix of covariates, and whether it has full rank."""

from collections.abc import Mapping

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.diagnostics.dependence import dependent_sets
from fa_cli.core.diagnostics.identification import SINGULAR
from fa_cli.core.moments.scatter import centred
from fa_cli.core.numerics.arrays import Array, to_correlation
from fa_cli.core.spi.groups import within_groups
from fa_cli.files.reading.cells import DECORATED, NUMBER, read_numbers
from fa_cli.files.reading.columns.codes import refuse_coded_group, refuse_missing_codes, refuse_other_spellings
from fa_cli.files.reading.columns.profile import Profile
from fa_cli.schema.commands.spi import SpiSettings
from fa_cli.schema.errors import DataError, listed
from fa_cli.schema.table import as_column

MOST_COVARIATES = 500


def design(
    text: Mapping[str, Array], places: Array, settings: SpiSettings, run: Run
) -> tuple[list[str], Array, dict[str, tuple[str, ...]]]:
    """Names, values with no intercept, and categories. Each is an indicator, but the first, which is the reference.

    `places` are the rows' numbers, from 0.
    """
    names: list[str] = []
    found: dict[str, tuple[str, ...]] = {}
    columns: list[Array] = [np.empty((len(places), 0))]
    for name in settings.covariates:
        numbers = None if name in settings.categorical else _numbers(name, text[name], places, settings)
        if numbers is not None:
            names.append(name)
            columns.append(numbers)
            continue
        codes, levels = categories(name, text[name], settings)
        if len(levels) == 1:
            raise DataError(f"Covariate {name} is constant in the rows used. Leave it out of --covariates.")
        if len(names) + len(levels) > MOST_COVARIATES:
            raise DataError(
                f"Covariate {name} has {len(levels):,} categories, and the limit is {MOST_COVARIATES} coefficients a "
                "variable. To compare its categories, use --group-by."
            )
        run.note("categorical", f"Covariate {name} has {len(levels)} categories; the reference is '{levels[0]}'.")
        names += [f"{name}={level}" for level in levels[1:]]
        columns.append(codes[:, None] == np.arange(1, len(levels)))
        found[name] = tuple(levels)
    return names, np.column_stack(columns), found


def design_like(text: Mapping[str, Array], ids: Array, known: Mapping[str, tuple[str, ...]]) -> Array:
    """The intercept and covariates of new rows, coded as a fit coded its own, whose categories are `known`."""
    columns = [np.ones(len(ids))]
    for name, cells in text.items():
        if name in known:
            indicators = cells[:, None] == as_column(known[name])
            columns.append(indicators[:, 1:])
            readable, wanted = indicators.any(axis=1), f"one of {listed(known[name])}"
        else:
            numbers, kinds = read_numbers(cells)
            columns.append(numbers)
            readable, wanted = (kinds == NUMBER) & np.isfinite(numbers), "a plain number"
        if not readable.all():
            first = readable.argmin()
            raise DataError(
                f"Covariate {name} is '{cells[first]:.40}' in row {ids[first]}, and the fit needs {wanted}."
            )
    return np.column_stack(columns)


def categories(name: str, text: Array, settings: SpiSettings) -> tuple[Array, Array]:
    """Codes, and the labels in order. Numbers go by value, so that 2 comes before 10."""
    labels = as_column(sorted(set(text)))
    labels = labels[np.argsort(read_numbers(labels)[0], kind="stable")]
    refuse_coded_group(name, labels.tolist(), settings)
    refuse_other_spellings(name, labels.tolist(), settings)
    codes = {label: code for code, label in enumerate(labels)}
    return np.array([codes[cell] for cell in text]), labels


def _numbers(name: str, text: Array, places: Array, settings: SpiSettings) -> Array | None:
    """The column as numbers, or None if it is mostly words."""
    numbers, kinds = read_numbers(text)
    # 45% and $12 were meant as numbers, and as categories they would fit a different model.
    if np.isin(kinds, (NUMBER, DECORATED)).mean() <= 0.5:
        return None
    if (unreadable := (kinds != NUMBER) | ~np.isfinite(numbers)).any():
        first = unreadable.argmax()
        raise DataError(
            f"Covariate {name} is mostly numbers, but row {places[first] + 1:,} has '{text[first]:.40}'. "
            "Write it as a plain number, add it to --na, or name the column in --categorical."
        )
    column = numbers[:, None]
    refuse_missing_codes([name], Profile.of(column), column, [column], settings, "the data")
    return numbers


def require_full_rank(names: list[str], covariates: Array, sizes: Array | None) -> None:
    """With the `sizes` of consecutive groups, the covariates must also differ from the groups."""
    if not names:
        return
    deviations = centred(covariates)[1]
    spans = np.abs(deviations).max(axis=0)
    if constant := [names[j] for j in np.flatnonzero(spans <= 1e-13 * np.abs(covariates).max(axis=0))]:
        raise DataError(f"Covariate {listed(constant)} is constant in the rows used. Leave it out of --covariates.")
    deviations /= spans
    _require_independent(names, deviations, "collinear")
    if sizes is not None:
        within = within_groups(deviations, sizes)
        if fixed := [names[j] for j in np.flatnonzero((within**2).sum(0) <= SINGULAR * (deviations**2).sum(0))]:
            raise DataError(
                f"Covariate {listed(fixed)} does not vary within any group, so its effect is collinear with the "
                "groups' own. Leave it out of --covariates."
            )
        _require_independent(names, within, "collinear with the groups")


def _require_independent(names: list[str], deviations: Array, fault: str) -> None:
    for dependent in dependent_sets(to_correlation(deviations.T @ deviations)):
        culprits = listed([names[j] for j in dependent], 12)
        raise DataError(f"These covariates are {fault}: {culprits}. Leave one out of --covariates.")
