"""Sparse factor analysis by penalized likelihood (Hirose and Yamamoto)."""

from fa_cli.core.penalized.grid import GAMMAS, RHO_COUNT, default_gammas
from fa_cli.core.penalized.path import PenalizedPath, fit_path
from fa_cli.core.penalized.reselection import reselect

__all__ = ["GAMMAS", "RHO_COUNT", "PenalizedPath", "default_gammas", "fit_path", "reselect"]
