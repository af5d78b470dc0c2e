"""`cfa`, `invariance` and the difference test against lavaan and semTools (tests/reference/cfa.R)."""

import numpy as np
import pytest

import fa_cli
from tests.cfa_data import THREE, data_set, index_of, keyed, reference, stored_indices, stored_table

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
FITS, STEPS, OTHERS = reference().values()
# lavaan takes these at fractional degrees of freedom. The robust interval, which is the one reported, agrees.
UNLIKE = ("scaled.rmsea_lower", "scaled.rmsea_upper")


def traits(*names):
    return "\n".join(f"{name} =~ " + " + ".join(f"{name}{at}" for at in range(1, 6)) for name in names)


@pytest.mark.parametrize("name", FITS)
def test_estimates_errors_tests_and_modification_indices_are_those_of_lavaan(name):
    case = FITS[name]
    result = fa_cli.cfa(data_set(case["data"]), model=case["model"], **case["options"])
    theirs = stored_table(case["parameters"])
    if name == "bfi_residuals":
        theirs = theirs[~theirs.index.str.contains("~*~", regex=False)]
    ours = keyed(result.parameters, result.fit.groups)
    assert set(ours.index) == set(theirs.index)
    for column in ("estimate", "standardized"):
        np.testing.assert_allclose(ours[column][theirs.index], theirs[column], atol=1e-4)
    for column in ("se", "standardized_se"):
        given = theirs[column][theirs[column] > 1e-6]
        np.testing.assert_allclose(ours[column][given.index], given, rtol=0.002)
    for key, value in stored_indices(case["measures"]).items():
        assert key in UNLIKE or index_of(result.fit, key) == pytest.approx(value, rel=0.005), key
    theirs, ours = stored_table(case["modifications"]), keyed(result.modification_indices, result.fit.groups)
    np.testing.assert_allclose(ours.loc[theirs.index, ["mi", "epc"]], theirs, rtol=0.005)
    assert ours["mi"].iloc[0] == pytest.approx(theirs["mi"].iloc[0], rel=0.005)


@pytest.mark.parametrize("name", STEPS)
def test_the_steps_of_invariance_are_those_of_semtools(name):
    case = STEPS[name]
    steps = fa_cli.invariance(data_set(case["data"]), model=case["model"], **case["options"]).steps.loc[case["steps"]]
    for (_, ours), measures in zip(steps.iterrows(), map(stored_indices, case["measures"]), strict=True):
        for key in ("chi_square", "df", "cfi", "rmsea", "srmr"):
            kinds = ("scaled.", "") if name.startswith("ordinal") else ("", "uncorrected.")
            expected = next(measures[kind + key] for kind in kinds if kind + key in measures)
            assert ours[key] == pytest.approx(expected, rel=0.005), key
    np.testing.assert_allclose(steps["difference"][1:], case["differences"], rtol=0.001)


def test_reliability_htmt_and_scores_are_those_of_semtools_and_lavaan():
    result = fa_cli.cfa(data_set("holzinger"), model=THREE)
    np.testing.assert_allclose(result.reliability["omega"], OTHERS["omega"], atol=1e-4)
    np.testing.assert_allclose(result.htmt[["htmt", "htmt2"]].T, [OTHERS["htmt"], OTHERS["htmt2"]], atol=1e-4)
    np.testing.assert_allclose(result.reliability["ave"], (result.loadings**2).sum() / 3)
    np.testing.assert_allclose(result.scores.head(), OTHERS["scores"], rtol=0.002)
    ordinal = fa_cli.cfa(data_set("bfi"), model=traits("N"), estimator="wlsmv", missing="listwise")
    assert ordinal.reliability["omega"].item() == pytest.approx(OTHERS["ordinal_omega"], abs=0.002)


def test_compare_gives_lavaans_scaled_difference_from_saved_folders(fa, tmp_path):
    models = {"narrow": traits("C", "N"), "wide": traits("C", "N") + "\nN1 ~~ N2\nC =~ N4\nC1 ~~ C2"}
    for name, model in models.items():
        fa_cli.cfa("sample_data/bfi.csv", model=model, estimator="wlsmv", out=tmp_path / name)
    outcome = fa("compare", tmp_path / "narrow", tmp_path / "wide", "--json")
    (test,) = outcome.json["fit"]["difference_tests"]
    assert (test["narrower"], test["wider"], test["df"]) == ("narrow", "wide", 3)
    assert test["chi_square"] == pytest.approx(OTHERS["ordinal_difference"], rel=0.002)
    assert "narrow is a special case of wide, and is detectably worse" in fa("compare", *tmp_path.iterdir()).out


@pytest.mark.parametrize("name", ["schools", "schools_mlr", "gaps"])
def test_equal_loadings_by_labels_give_the_metric_step_and_its_test(name):
    case, rows = STEPS[name], data_set(STEPS[name]["data"])
    labelled = "\n".join(f"f{at} =~ x{at} + a{at}*x{at + 1} + b{at}*x{at + 2}" for at in (1, 4, 7))
    fits = [fa_cli.cfa(rows, model=model, **case["options"]) for model in (THREE, labelled)]
    assert fa_cli.compare(*fits).fit.difference_tests[0].chi_square == pytest.approx(case["differences"][0], rel=0.001)
