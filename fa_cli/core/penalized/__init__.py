"""Sparse factor analysis by penalized likelihood (Hirose and Yamamoto)."""

from fa_cli.core.penalized.grid import GAMMAS, RHO_COUNT
from fa_cli.core.penalized.path import PenalizedPath, fit_path
from fa_cli.core.penalized.search import COLLINEAR

__all__ = ["COLLINEAR", "GAMMAS", "RHO_COUNT", "PenalizedPath", "fit_path"]
