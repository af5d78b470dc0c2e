"""Cardinality-constrained MDFA (Adachi, "A comparison of penalized and penalty-free procedures for sparse FA")."""

from fa_cli.core.sparse.path import SparsePath, default_starts, fit_sparse
from fa_cli.core.sparse.starts import most_loadings

__all__ = ["SparsePath", "default_starts", "fit_sparse", "most_loadings"]
