"""Analytic rotation of loadings: the criteria, one batched solver, and the search over starts."""

from fa_cli.core.rotation.criteria import CRITERIA, Rotation
from fa_cli.core.rotation.search import Rotated, RotatedStack, principal_axes, rotate, rotate_stack

__all__ = ["CRITERIA", "Rotated", "RotatedStack", "Rotation", "principal_axes", "rotate", "rotate_stack"]
