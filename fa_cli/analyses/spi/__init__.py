"""`fa spi`: simultaneous prediction intervals for factor scores."""

from fa_cli.analyses.spi.command import spi

__all__ = ["spi"]
