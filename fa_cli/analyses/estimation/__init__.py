"""Estimating correlations, means and deviations, as --correlation and --missing ask."""

from fa_cli.analyses.estimation.methods import estimate
from fa_cli.analyses.estimation.outcome import Estimate, TooFewRows, UnusableColumns
from fa_cli.analyses.estimation.resampling import resampler

__all__ = ["Estimate", "TooFewRows", "UnusableColumns", "estimate", "resampler"]
