import numpy as np
import pytest

import fa_cli
from fa_cli.schema.errors import DataError, UsageError
from tests.data import items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")


def with_gaps():
    rows = items("holzinger").copy()
    rows.iloc[[1, 4], [0, 3]] = np.nan
    return rows


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("mdfa", {}),
        ("mdfa", {"rotation": "oblimin", "reverse": "x2"}),
        ("mdfa", {"standardize": False}),
        ("sparse", {"cardinality": 12}),
        ("sparse", {"oblique": True, "standardize": False, "cardinality": 12, "starts": 1}),
        ("sparse", {"oblique": True, "factors": 4, "starts": 1}),
    ],
)
def test_exact_scores_hold_for_the_written_model_and_extend_the_determinate_ones(command, options):
    data = with_gaps() * np.logspace(0, 2, 9)
    fit = getattr(fa_cli, command)
    exact = fit(data, **{"factors": 3, **options}, scores="exact")
    determinate = fit(data, **{"factors": 3, **options}, missing="listwise")
    complete = data.notna().all(axis=1).to_numpy()
    for table in (exact.scores, exact.unique_scores, determinate.scores):
        assert len(table) == 301 and table[~complete].isna().all(axis=None)
    assert exact.unique_scores.columns.tolist() == data.columns.tolist()

    rows, n = (data[complete] - data[complete].mean()).to_numpy(), complete.sum()
    rows = rows / rows.std(axis=0) if options.get("standardize", True) else rows * np.sqrt(n / (n - 1))
    rows[:, 1] *= -1 if "reverse" in options else 1
    common, unique = exact.scores[complete].to_numpy(), exact.unique_scores[complete].to_numpy()
    np.testing.assert_allclose(common.T @ common, n * exact.factor_correlations.to_numpy(), atol=1e-8)
    np.testing.assert_allclose(unique.T @ unique, n * np.eye(9), atol=1e-8)
    np.testing.assert_allclose(common.T @ unique, 0, atol=1e-8)
    errors = rows - common @ exact.model.loadings.T - unique * np.sqrt(exact.model.uniquenesses)
    assert (errors**2).sum() / n == pytest.approx(exact.fit["objective"], abs=1e-8)
    projected = rows @ np.linalg.lstsq(rows, common)[0]
    np.testing.assert_allclose(determinate.scores[complete], projected, atol=1e-8)
    np.testing.assert_allclose(determinate.determinacy["determinacy"].fillna(0), projected.std(axis=0), atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"rotation": "oblimin", "names": "-a,b,c", "reverse": "x2"},
        {"standardize": False, "align_to": "earlier"},
        {"max_iter": 1, "starts": 1},
    ],
)
def test_covariances_with_the_factors_are_the_plain_products_with_any_exact_scores(options, tmp_path):
    data, options = items("holzinger"), {"factors": 3, **options}
    if "align_to" in options:
        options["align_to"] = fa_cli.mdfa(data, factors=3, names="c,-a,b")
    rows = (data - data.mean()) / (data.std(ddof=0) if options.get("standardize", True) else np.sqrt(300 / 301))
    rows["x2"] *= -1 if "reverse" in options else 1
    exact = fa_cli.mdfa(data, **options, scores="exact", seed=0, out=tmp_path / "fit")
    of_matrix = fa_cli.mdfa(data.cov(), **options, n_obs=301)
    rotated = fa_cli.rotate(tmp_path / "fit", rotation="geomin")
    for result, scored in ((exact, exact), (of_matrix, exact), (rotated, rotated)):
        for table, scores in (("common", scored.scores), ("unique", scored.unique_scores)):
            found = result.table(f"{table}_covariances")
            assert found.columns.equals(scores.columns)
            np.testing.assert_allclose(found, rows.T.to_numpy() @ scores.to_numpy() / 301, atol=1e-5)


def test_the_seed_moves_only_the_undetermined_part():
    first, again, other = (fa_cli.mdfa(with_gaps(), factors=1, scores="exact", seed=seed) for seed in (0, 0, 1))
    assert first.scores.equals(again.scores)
    assert first.scores["F1"].corr(other.scores["F1"]) == pytest.approx(first.determinacy.iloc[0, 0] ** 2, abs=0.03)


def test_exact_scores_are_refused_where_none_exist():
    with pytest.raises(DataError, match="more rows than variables plus factors"):
        fa_cli.mdfa(items("holzinger").head(12), factors=3, scores="exact")
    with pytest.raises(UsageError, match="Pearson correlations of complete rows"):
        fa_cli.mdfa(with_gaps(), factors=3, scores="exact", missing="pairwise")
