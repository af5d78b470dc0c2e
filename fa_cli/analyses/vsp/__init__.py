"""Vintage sparse PCA."""

from fa_cli.analyses.vsp.command import vsp

__all__ = ["vsp"]
