"""Rotating a table of loadings or a saved result."""

from fa_cli.analyses.rotate.command import rotate

__all__ = ["rotate"]
