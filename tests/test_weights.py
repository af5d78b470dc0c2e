"""What weights and clusters mean, on every command that takes them."""

import json

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.cfa_data import index_of, keyed, simple_model, stored_indices, stored_table
from tests.data import REFERENCE
from tests.designs import sampled, survey

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
MODEL, TWO = {"model": simple_model(2, 4)}, {"factors": 2}
KINDS = {
    "pearson": ("normal", 0.0, {}),
    "covariances": ("normal", 0.0, {"standardize": False}),
    "em": ("normal", 0.05, {}),
    "listwise": ("normal", 0.05, {"missing": "listwise"}),
    "pairwise": ("normal", 0.05, {"missing": "pairwise"}),
    "spearman": ("ceiling", 0.0, {"correlation": "spearman"}),
    "spearman with gaps": ("normal", 0.05, {"correlation": "spearman"}),
    "polychoric": ("ceiling", 0.05, {"correlation": "polychoric"}),
    "mixed": ("mixed", 0.05, {"correlation": "polychoric"}),
}
RUNS = [
    *(("efa", kind, TWO) for kind in KINDS),
    *(("efa", "pearson", TWO | {"method": method}) for method in ("minres", "paf", "pca", "wlsmv")),
    *(("efa", kind, TWO | {"method": "wlsmv"}) for kind in ("em", "polychoric", "mixed")),
    ("efa", "spearman", TWO | {"bootstrap": 20}),
    ("efa", "wide", TWO | {"method": "pca", "bootstrap": 20}),
    *(("mdfa", kind, TWO) for kind in ("pearson", "polychoric")),
    ("sparse", "pearson", TWO | {"cardinality": 8, "oblique": True}),
    ("penalized", "em", TWO | {"rho": 0.1, "gamma": 3.0, "oblique": True}),
    *(("diagnose", kind, {}) for kind in ("pearson", "em", "polychoric")),
    *(("cfa", kind, MODEL) for kind in ("pearson", "em")),
    *(("cfa", kind, MODEL | {"estimator": "wlsmv"}) for kind in ("polychoric", "mixed")),
    ("invariance", "em", MODEL | {"group_by": "group", "min_difference": 9}),
    ("invariance", "polychoric", MODEL | {"group_by": "group", "min_difference": 9, "estimator": "wlsmv"}),
]
_ESTIMATES = ("loadings", "uniquenesses", "factor_correlations", "reliability", "correlations", "residuals")
_BY_ROW = ("scores", "score_errors", "distances", "influential_rows", "intervals", "ranks", "comparisons")


def rows_of(kind):
    """Two groups with the same weights, some of which are zero."""
    rng, (shape, gaps, options) = np.random.default_rng(0), KINDS.get(kind, ("normal", 0.0, {}))
    rows = survey(rng, 400, gaps=gaps, kind="normal" if shape == "mixed" else shape).iloc[:, :8]
    if shape == "mixed":
        rows.iloc[:, :5] = rows.iloc[:, :5].round().clip(-1, 1)
    if kind == "wide":
        return survey(rng, 12, each=30).iloc[:, :60].assign(w=[1, 2, 3] * 4), options
    return rows.assign(w=np.tile(rng.integers(0, 5, 200), 2), group=np.repeat(["a", "b"], 200)), options


def fitted(command, rows, options, **design):
    options = {key: value for key, value in options.items() if key != "correlation" or "model" not in options}
    return getattr(fa_cli, command)(rows, columns="x*", **options, **design)


def assert_same(first, second, names, atol):
    shared = [name for name in names if name in first.tables]
    assert shared
    for name in shared:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), atol=atol, rtol=atol, obj=name)


@pytest.mark.parametrize(
    ("command", "kind", "options"), RUNS, ids=lambda value: value if isinstance(value, str) else ""
)
def test_weights_mean_the_same_on_every_command(command, kind, options):
    rows, more = rows_of(kind)
    options, repeats = options | more, rows.loc[rows.index.repeat(rows["w"])].reset_index(drop=True)
    repeated, weighted = fitted(command, repeats, options), fitted(command, rows, options, weights="w")
    # Covariances have the divisor n - 1, and sampling weights leave n as it is.
    assert_same(weighted, repeated, _ESTIMATES, 3e-3 if kind == "covariances" else 1e-6)

    rescaled = fitted(command, rows.assign(w=rows["w"] * 1234.5), options, weights="w")
    assert_same(rescaled, weighted, weighted.tables, 1e-4)

    counted = fitted(command, rows, options, weights="w", frequency_weights=True)
    assert_same(counted, repeated, set(repeated.tables) - set(_BY_ROW), 1e-6)
    assert counted.fit.get("chi_square") == pytest.approx(repeated.fit.get("chi_square"))
    if "scores" in counted.tables:
        np.testing.assert_allclose(counted.scores.loc[rows.index.repeat(rows["w"])], repeated.scores, atol=1e-6)
        assert weighted.scores[rows["w"] == 0].notna().any(axis=1).mean() > 0.5 or kind == "wide"

    equal, plain = fitted(command, rows.assign(w=2.5), options, weights="w"), fitted(command, rows, options)
    assert_same(equal, plain, plain.tables, 1e-12)
    assert equal.fit == plain.fit


@pytest.mark.parametrize("stored", json.loads((REFERENCE / "weights.json").read_text())["fits"])
def test_cfa_agrees_with_lavaan(stored):
    options = dict(stored["options"])
    result, expected = fa_cli.cfa(sampled(options.pop("data")), **options), stored_table(stored["parameters"])
    found = keyed(result.parameters, result.fit.groups).loc[expected.index]
    # lavaan's WLSMV lets sampling weights change the weights of the moments, so it does not fit the repeated rows.
    differs = options["estimator"] == "wlsmv" and "weights" in options
    np.testing.assert_allclose(found["estimate"], expected["estimate"], atol=1e-2 if differs else 1e-4)
    np.testing.assert_allclose(found["se"], expected["se"], rtol=0.013 if differs else 1e-3)
    for name, value in stored_indices(stored["measures"]).items():
        # With clusters lavaan always models the means, which enter its SRMR.
        if not (name == "srmr" and "cluster" in options) and not (differs and name.startswith("uncorrected")):
            assert index_of(result.fit, name) == pytest.approx(value, rel=0.01), name
