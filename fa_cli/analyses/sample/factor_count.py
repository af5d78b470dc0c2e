"""The number of factors to fit: as asked, or chosen, and never more than are identified."""

from contextlib import suppress
from dataclasses import replace

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.building import sample_of
from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.diagnostics.identification import most_identified
from fa_cli.core.moments.covariances import Covariances
from fa_cli.schema.errors import DataError, UsageError, counted
from fa_cli.schema.limits import MOST_FACTORS
from fa_cli.schema.settings.common import FitOptions


def choose_factors(sample: Sample, settings: FitOptions, run: Run, *, most: int | None = None) -> int:
    """The number asked for, or else that of the major factors. `most` replaces the limit of identification."""
    limit = factor_limit(sample, settings.factors, "-m", most)
    if settings.factors is not None:
        return settings.factors
    if limit < 1:
        raise DataError(f"No factor is identified by {counted(sample.n_obs or 0, 'row')}. There must be more.")
    if sample.n_obs is None:
        raise UsageError("Give the number of factors with -m, or --n-obs so that it can be chosen.")
    if sample.estimate.steered and sample.rows is not None:
        # What a method needs of S must not change the count: skewed items give Pearson's factors of their own.
        with suppress(DataError):
            sample = sample_of(sample.rows, settings, replace(run, notices=[]), wide=True, singular=True)
    factors, run.factors_reason = major_count(sample, limit, run)
    if factors == 0:
        raise DataError(f"The count finds no factor: {run.factors_reason}. Give -m to fit some anyway.")
    run.note("factors_chosen", f"Using {counted(factors, 'factor')}. Set the number with -m; fa diagnose says more.")
    run.decided(factors=factors)
    return factors


def major_count(sample: Sample, limit: int, run: Run) -> tuple[int, str]:
    """The number of major factors, up to `limit`, and a clause that says why. It does not depend on the seed."""
    from fa_cli.core.diagnostics.major_factors import major_factors

    found, limit = sample.estimate, min(limit, MOST_FACTORS)
    correlations = found.correlations if found.unsmoothed is None else Covariances(found.unsmoothed)
    rows = max(round(sample.size.worth), 3)
    major, detected = major_factors(correlations, rows, found.effective_rows, MOST_FACTORS + 1)
    if major > limit:
        run.warn("factors_capped", f"There are {counted(major, 'major factor')}, but at most {limit} can be fitted.")
        return limit, "no more can be fitted"
    if detected > major:
        return major, f"only {major} of the {detected} that exceed sampling error {'are' if major > 1 else 'is'} major"
    return major, f"{'what is left is' if major else 'the correlations are'} within sampling error"


def factor_limit(sample: Sample, asked: int | None, flag: str, most: int | None = None) -> int:
    """The most factors that can be fitted, after refusing a `flag` that asks for more."""
    count = len(sample.variables)
    limit = most_identified(count) if most is None else most
    reason = counted(count, "variable")
    if sample.n_obs is not None and sample.n_obs - 2 < limit:
        limit, reason = max(sample.n_obs - 2, 0), counted(sample.n_obs, "row")
    if asked is not None and asked > limit:
        raise UsageError(
            f"Too many factors: with {reason}, at most {limit} {'is' if limit == 1 else 'are'} identified, "
            f"not {asked}." + (f" Use {flag} {limit} or fewer." if limit else "")
        )
    return limit
