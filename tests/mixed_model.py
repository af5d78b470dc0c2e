"""The factor model as a plain linear mixed model, with every Kronecker product formed."""

import numpy as np


def solve_mixed_model(rows, covariates, loadings, uniquenesses, factor_correlations):
    """Henderson's equations: the solution and its error covariance, for β by variable and then f by factor."""
    (n, p), q = rows.shape, covariates.shape[1]
    design = np.hstack([np.kron(np.eye(p), covariates), np.kron(loadings, np.eye(n))])
    weighted = design.T / np.repeat(uniquenesses, n)
    information = weighted @ design
    information[p * q :, p * q :] += np.kron(np.linalg.inv(factor_correlations), np.eye(n))
    covariance = np.linalg.inv(information)
    return covariance @ weighted @ rows.T.ravel(), covariance
