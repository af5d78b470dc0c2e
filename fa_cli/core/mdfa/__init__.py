"""Matrix decomposition factor analysis (Adachi, "Higher rank approximation and MDFA")."""

from fa_cli.core.mdfa.fit import fit_mdfa, refit_mdfa
from fa_cli.core.mdfa.higher_rank import higher_rank_approximation
from fa_cli.core.mdfa.scores import ExactWeights, exact_weights, mdfa_scoring, score_covariances

__all__ = [
    "ExactWeights",
    "exact_weights",
    "fit_mdfa",
    "higher_rank_approximation",
    "mdfa_scoring",
    "refit_mdfa",
    "score_covariances",
]
