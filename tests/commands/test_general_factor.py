import json

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.data import REFERENCE, SAMPLES, items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

PSYCH = json.loads((REFERENCE / "scale.json").read_text())["omega"]
GENERAL = np.tile([0.5, 0.6, -0.4, 0.3], 4)
GROUPS = np.kron(np.eye(4), [[0.6], [0.4], [-0.5], [0.55]]) * [1, 0.9, 0.8, 1.1]
NAMES = [f"q{at}" for at in range(16)]
MODEL = "\n".join([f"g =~ {' + '.join(NAMES)}", *(f"s{k} =~ {' + '.join(NAMES[4 * k : 4 * k + 4])}" for k in range(4))])


def population(general, groups):
    """Its correlations, and the indices worked out from the definitions."""
    matrix = np.outer(general, general) + groups @ groups.T
    np.fill_diagonal(matrix, 1)
    keys = np.sign(np.column_stack([general, groups]))
    variances, shared, own = (
        np.diag(keys.T @ matrix @ keys),
        (general @ keys) ** 2,
        ((groups.T @ keys) ** 2).sum(axis=0),
    )
    squares = np.r_[general @ general, (groups**2).sum(axis=0)]
    expected = [(shared + own) / variances, np.r_[shared[0], own[1:]] / variances, shared / variances]
    return pd.DataFrame(matrix, NAMES, NAMES), np.column_stack([[16, 4, 4, 4, 4], *expected, squares / squares.sum()])


def assert_indices(result, expected, atol=1e-3):
    found = result.bifactor_indices.to_numpy()
    np.testing.assert_allclose(found[np.argsort(found[:, -1])], expected[np.argsort(expected[:, -1])], atol=atol)


@pytest.mark.parametrize("run", PSYCH, ids=lambda run: f"{run['data']}-{run['factors']}-{run['method']}")
def test_omega_hierarchical_is_that_of_psych(run):
    data = SAMPLES / "harman74.csv" if run["data"] == "harman74" else items(run["data"]).dropna().corr()
    general = fa_cli.efa(data, factors=run["factors"], method=run["method"]).bifactor_indices.loc["general"]
    assert (general["omega_hierarchical"], general["ecv"]) == pytest.approx(
        (run["omega_hierarchical"], run["ecv"]), abs=5e-4
    )


def test_a_bifactor_rotation_and_a_bifactor_model_give_the_planted_indices():
    matrix, expected = population(GENERAL, GROUPS)
    rotated = fa_cli.efa(matrix, factors=5, rotation="bifactor", n_obs=500)
    again = fa_cli.rotate(fa_cli.efa(matrix, factors=5, rotation="varimax"), rotation="bifactor")
    bare = fa_cli.rotate(rotated.loadings, rotation="bifactor")
    for result in (rotated, again, bare, fa_cli.cfa(matrix, model=MODEL, oblique=False, n_obs=500)):
        assert_indices(result, expected)
        assert "schmid_leiman" not in result.tables and "omega_hierarchical" in result.summary()
    np.testing.assert_allclose(
        rotated.reliability.loc["F1", ["items", "omega", "omega_hierarchical"]], expected[0, :3], 1e-3
    )
    assert list(rotated.item_keys["F1"]) == list(np.sign(GENERAL))


def test_every_oblique_fit_gives_the_planted_schmid_leiman_solution():
    second = np.array([0.8, 0.7, 0.6, 0.5])
    matrix, expected = population(GROUPS @ second, GROUPS * np.sqrt(1 - second**2))
    model = MODEL.split("\n", 1)[1]
    for result in (
        fa_cli.efa(matrix, factors=4),
        fa_cli.mdfa(matrix, factors=4, rotation="oblimin"),
        fa_cli.sparse(matrix, factors=4, n_obs=5000, cardinality=16, oblique=True),
        fa_cli.cfa(matrix, model=model, n_obs=500),
        fa_cli.cfa(matrix, model=model + "\ng =~ s0 + s1 + s2 + s3", n_obs=500),
    ):
        assert_indices(result, expected, 3e-3)
        np.testing.assert_allclose(result.schmid_leiman.iloc[:, 0], GROUPS @ second, atol=3e-3)
    for higher in ("g =~ s0 + s1 + s2", "g =~ s0 + s1\nh =~ s2 + s3"):
        assert "bifactor_indices" not in fa_cli.cfa(matrix, model=f"{model}\n{higher}", n_obs=500).tables
    assert "bifactor_indices" not in fa_cli.efa(matrix, factors=4, rotation="varimax").tables


def test_for_ordinal_items_it_is_the_share_of_the_summed_answers():
    rng = np.random.default_rng(0)
    general, unique = np.abs(GENERAL), np.sqrt(1 - GENERAL**2 - (GROUPS**2).sum(axis=1))
    shared = rng.standard_normal((40_000, 1)) * general
    one, other = (
        shared + rng.standard_normal((40_000, 4)) @ np.abs(GROUPS).T + rng.standard_normal((40_000, 16)) * unique > 0.8
        for _ in range(2)
    )
    fit = fa_cli.efa(one.astype(int), factors=5, rotation="bifactor")
    for result in (fit, fa_cli.rotate(fit, rotation="bifactor")):
        row = result.bifactor_indices.iloc[0]
        assert row["omega_hierarchical"] == pytest.approx(np.corrcoef(one.sum(1), other.sum(1))[0, 1], abs=0.015)
        assert row["ordinal_omega_hierarchical"] > row["omega_hierarchical"] + 0.05
