import numpy as np
import pytest

import fa_cli

RNG = np.random.default_rng(0)
FACTORS = RNG.standard_normal((6000, 2)) @ np.linalg.cholesky([[1, 0.3], [0.3, 1]]).T
LATENT = 0.7 * np.repeat(FACTORS, 5, axis=1) + np.sqrt(0.51) * RNG.standard_normal((6000, 10))
BINARY = (LATENT > 1).astype(float)
MIXED = np.where(np.arange(10) % 5 == 0, LATENT, BINARY)


@pytest.mark.parametrize(
    ("command", "rows", "options"),
    [
        ("efa", BINARY, {"correlation": "polychoric"}),
        ("efa", MIXED * np.r_[1, -1, np.ones(8)], {"correlation": "polychoric", "scores": "bartlett"}),
        ("mdfa", BINARY, {"correlation": "polychoric", "rotation": "oblimin"}),
        ("efa", np.exp(LATENT), {"correlation": "spearman"}),
        ("efa", LATENT, {"correlation": "spearman", "scores": "ten-berge"}),
    ],
)
def test_determinacy_is_that_of_the_written_scores(command, rows, options):
    fitted = getattr(fa_cli, command)(rows, factors=2, columns="*", **options)
    scores = fitted.scores.to_numpy()
    correlations = np.corrcoef(scores.T, FACTORS.T)[:2, 2:]
    errors = np.sqrt(((scores - FACTORS[:, correlations.argmax(axis=1)]) ** 2).mean(axis=0))
    np.testing.assert_allclose(fitted.determinacy["determinacy"], correlations.max(axis=1), atol=0.02)
    np.testing.assert_allclose(fitted.determinacy["prediction_error"], errors, atol=0.03)


@pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
def test_the_spread_of_scores_is_their_own_with_more_variables_than_rows():
    fitted = fa_cli.efa(np.exp(LATENT[:9]), factors=1, columns="*", correlation="spearman")
    assert fitted.model.scoring.score_covariances.item() == pytest.approx(fitted.scores["F1"].var())
