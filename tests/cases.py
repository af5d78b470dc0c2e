"""Small inputs on which other factor analysis tools have gone wrong."""

import numpy as np
import pandas as pd


def labelled(matrix):
    names = [f"v{number}" for number in range(1, len(matrix) + 1)]
    return pd.DataFrame(matrix, index=names, columns=names)


def implied(loadings, phi):
    matrix = loadings @ phi @ loadings.T
    np.fill_diagonal(matrix, 1.0)
    return labelled(matrix)


O3_LOADINGS = np.zeros((9, 3))
O3_LOADINGS[np.arange(9), np.arange(9) // 3] = [0.9, 0.4, 0.4, 0.8, 0.8, 0.7, 0.7, 0.7, 0.6]
O3_PHI = np.array([[1, 0.1, 0.3], [0.1, 1, 0.5], [0.3, 0.5, 1]])
O3 = implied(O3_LOADINGS, O3_PHI)
"""Three correlated blocks whose order by variance is second, third, first."""

U4_LOADINGS = np.array([[0.8], [0.7], [0.6], [0.5]])
U4 = implied(U4_LOADINGS, np.eye(1))
"""One exact factor."""

H = labelled(np.array([[1, 0.8, 0.8], [0.8, 1, 0.5], [0.8, 0.5, 1]]))
"""A Heywood case in the first variable."""

K = np.array([[0.9, 0.1], [0.8, -0.1], [0.6, 0.6], [0.15, 0.25], [0.1, 0.3], [0.25, 0.15]])
"""Loadings for which Kaiser normalization matters."""

S = np.array([[0.6, 0.5]] * 3 + [[0.6, -0.5]] * 3)
"""Loadings for which the identity is a stationary point of varimax."""

G = np.array([[0.8, 0]] * 3 + [[0.48, 0.64]] * 3 + [[0.92, -0.24]])
"""Loadings whose oblique pattern has an entry above 1."""
