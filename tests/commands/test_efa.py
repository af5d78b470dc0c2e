import json

import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.core.solution.matching import match_factors
from fa_cli.schema.errors import DataError, UsageError
from tests import cases
from tests.data import FACTORS, REFERENCE, correlations, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")

PEERS = json.loads((REFERENCE / "efa.json").read_text())
METHODS = ["ml", "minres", "paf", "pca"]
TESTS = ["chi_square", "p_value", "rmsea", "rmsea_lower", "rmsea_upper", "cfi", "tli"]
HARMAN = ("efa", "sample_data/harman74.csv", "-m", 4)


def fitted(name, **options):
    matrix, n = correlations(name)
    return fa_cli.efa(matrix, factors=FACTORS[name], n_obs=n, **options)


def codes(result):
    return {notice.code for notice in result.warnings}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", FACTORS)
def test_each_method_equals_psych(name, method):
    result, expected = fitted(name, method=method, rotation="none"), PEERS[name][method]
    assert result.model.uniquenesses == pytest.approx(expected["uniquenesses"], abs=2e-5)
    if method == "pca":
        assert [result.fit[key] for key in (*TESTS, "bic", "df")] == [None] * 9
        return
    fit, n = result.fit, correlations(name)[1]
    for key in ("chi_square", "p_value", "rmsea_lower", "rmsea_upper", "cfi", "tli"):
        assert fit[key] == pytest.approx(expected[key], rel=1e-5, abs=1e-6)
    # The documented ways from our figures to psych's.
    assert np.sqrt(fit["rmsea"] ** 2 - fit["chi_square"] / (fit["df"] * n * (n - 1))) == pytest.approx(
        expected["rmsea"], rel=1e-5
    )
    assert fit["chi_square"] - fit["df"] * np.log(n) == pytest.approx(expected["bic"], rel=1e-5)


@pytest.mark.parametrize("name", FACTORS)
def test_indices_equal_factanal_and_lavaan(name):
    fit, lavaan, (matrix, n) = fitted(name).fit, PEERS[name]["lavaan"], correlations(name)
    for key in ("chi_square", "p_value", "df"):
        assert fit[key] == pytest.approx(PEERS[name]["factanal"][key])
    theirs = [lavaan[key] for key in ("chisq", "pvalue", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "cfi", "tli")]
    assert [fit["uncorrected"][key] for key in TESTS] == pytest.approx(theirs, abs=1e-5)
    assert fit["srmr"] == pytest.approx(lavaan["srmr"], abs=1e-6)
    assert fit["bic"] + n * len(matrix) * np.log(2 * np.pi) == pytest.approx(lavaan["bic"], abs=1e-3)


@pytest.mark.parametrize("scores", ["regression", "bartlett", "ten-berge"])
@pytest.mark.parametrize("name", FACTORS)
def test_oblimin_loadings_and_weights_equal_psych(name, scores):
    model, expected = fitted(name, scores=scores).model, PEERS[name]
    loadings = np.array(expected["oblimin"]["loadings"])
    match = match_factors(loadings, model.loadings)
    order = np.eye(len(match.other))[:, match.other] * match.signs
    assert model.loadings @ order == pytest.approx(loadings, abs=1e-5)
    assert order.T @ model.factor_correlations @ order == pytest.approx(np.array(expected["oblimin"]["phi"]), abs=1e-5)
    assert model.scoring.weights @ order == pytest.approx(np.array(expected["weights"][scores]), abs=1e-5)
    if scores == "regression":
        assert model.scoring.determinacy[match.other] == pytest.approx(expected["determinacy"], abs=1e-5)


def test_ten_berge_scores_have_the_factors_correlations():
    result = fa_cli.efa(items("holzinger"), factors=3, scores="ten-berge", method="minres")
    assert result.scores.cov().to_numpy() == pytest.approx(result.model.factor_correlations)


@pytest.mark.parametrize("rows", [100, 8])
def test_component_scores_are_exact(rows):
    data = planted(np.random.default_rng(0), rows, 12, 3, 0.3)[0]
    result = fa_cli.efa(data, factors=3, method="pca")
    assert result.scores.cov().to_numpy() == pytest.approx(result.model.factor_correlations)
    assert np.corrcoef(data.T, result.scores.T)[:12, 12:] == pytest.approx(result.model.structure)


def test_all_components_can_be_taken_and_are_no_heywood_case():
    result = fa_cli.efa(cases.U4, factors=4, method="pca", rotation="none")
    assert result.variance.variance.to_numpy() == pytest.approx([2.268, 0.718, 0.586, 0.428], abs=5e-4)
    assert not result.warnings and result.fit["heywood"] == []


def test_alpha_is_keyed_by_the_signs_of_the_loadings():
    result = fa_cli.efa(items("bfi").dropna().drop(columns=["N4"]), factors=5, rotation="varimax")
    keys = result.item_keys
    for letter in "ACEO":
        factor = keys.loc[f"{letter}2"].abs().idxmax()
        assert list(keys.index[keys[factor] != 0]) == [f"{letter}{number}" for number in range(1, 6)]
        for column in ("alpha", "standardized_alpha"):
            assert result.reliability.loc[factor, column] == pytest.approx(PEERS["scales"][letter][column])


@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"reverse": "A1,A2"}])
def test_omega_equals_psych_on_any_scale(options):
    table = fa_cli.efa(items("bfi").dropna().filter(like="A"), factors=1, correlation="pearson", **options).reliability
    assert table.iloc[0].to_dict() == pytest.approx({"items": 5, **PEERS["scales"]["A"]}, abs=1e-5)


@pytest.mark.parametrize("method", ["ml", "minres", "paf"])
def test_phi_is_ordered_with_the_loadings(method):
    model = fa_cli.efa(cases.O3, factors=3, method=method).model
    assert model.loadings == pytest.approx(cases.O3_LOADINGS[:, [1, 2, 0]], abs=1e-4)
    assert model.factor_correlations[np.triu_indices(3, 1)] == pytest.approx([0.5, 0.1, 0.3], abs=1e-4)


def test_one_exact_factor_has_the_known_weights_and_eigenvalues():
    result = fa_cli.efa(cases.U4, factors=1, n_obs=100)
    assert result.model.loadings == pytest.approx(cases.U4_LOADINGS, abs=1e-6)
    assert result.weights.F1.to_numpy() == pytest.approx([0.480, 0.296, 0.202, 0.144], abs=5e-4)
    assert result.determinacy.iloc[0].to_numpy() == pytest.approx([0.886, 0.465], abs=6e-4)
    bartlett = fa_cli.efa(cases.U4, factors=1, scores="bartlett")
    assert bartlett.determinacy.prediction_error.iloc[0] == pytest.approx(0.525, abs=5e-4)
    eigenvalues = result.eigenvalues
    assert eigenvalues.correlation_eigenvalue.to_numpy() == pytest.approx([2.268, 0.718, 0.586, 0.428], abs=5e-4)
    assert eigenvalues.reduced_eigenvalue.to_numpy() == pytest.approx([1.74, 0, 0, 0], abs=1e-5)
    assert [result.fit[key] for key in ("p_value", "rmsea", "rmsea_upper", "cfi")] == pytest.approx([1, 0, 0, 1])


def test_a_heywood_case_is_named_and_a_saturated_model_is_not_tested():
    result = fa_cli.efa(cases.H, factors=1, n_obs=100)
    assert result.model.uniquenesses == pytest.approx([0.005, 0.359, 0.359], abs=5e-4)
    assert result.fit["heywood"] == ["v1"] and "v1" in result.warnings[0].message
    assert result.fit["df"] == 0 and result.fit["p_value"] is None and result.fit["rmsea"] is None


@pytest.mark.parametrize("method", METHODS)
def test_more_variables_than_rows(method):
    data, loadings, _ = planted(np.random.default_rng(0), 60, 150, 2)
    result = fa_cli.efa(data, factors=2, method=method)
    assert result.converged and [result.fit[key] for key in TESTS] == [None] * 7
    assert match_factors(loadings, result.model.loadings).congruence.min() > 0.95
    assert result.scores.notna().all(axis=None) and result.reliability.alpha.min() > 0.9


def test_maximum_likelihood_does_not_depend_on_the_units():
    rows = items("holzinger") * 10.0 ** np.arange(-4, 5)
    raw, standard = (fa_cli.efa(rows, factors=3, standardize=each, rotation="none") for each in (False, True))
    assert raw.model.uniquenesses / rows.var().to_numpy() == pytest.approx(standard.model.uniquenesses, abs=1e-6)
    assert [raw.fit[key] for key in (*TESTS, "srmr")] == pytest.approx([standard.fit[key] for key in (*TESTS, "srmr")])


def test_a_factor_of_one_variable_is_pointed_out():
    assert "weak_factor" in codes(fa_cli.efa(cases.labelled(np.eye(6)), factors=1))
    with pytest.raises(DataError, match="uncorrelated"):
        fa_cli.efa(cases.labelled(np.eye(6)), factors=1, method="paf")


def test_too_many_factors_are_refused():
    with pytest.raises(UsageError, match="at most 1 is identified"):
        fa_cli.efa(cases.U4, factors=2)
    repeated = pd.DataFrame(np.tile(np.random.default_rng(0).standard_normal((3, 20)), (3, 1)))
    with pytest.raises(DataError, match="factors=2"):
        fa_cli.efa(repeated, factors=4, method="pca")


@pytest.mark.parametrize(
    "flags", [("paf", "--starts", 3), ("pca", "--scores", "bartlett"), ("pca", "--max-iter", 9), ("ml", "--level", 0.9)]
)
def test_an_option_that_does_not_apply_is_refused(fa, flags):
    fa(*HARMAN, "--method", *flags).refused(2, flags[1])


@pytest.mark.parametrize("method", ["ml", "minres"])
def test_stopping_early_exits_with_3(fa, method):
    outcome = fa(*HARMAN, "--method", method, "--max-iter", 1)
    assert outcome.code == 3 and "DID NOT CONVERGE" in outcome.out


def test_the_summary_gives_the_indices_or_the_reason_for_none(fa):
    assert "Chi-square 226.68 on 186 df, p = 0.022" in fa(*HARMAN, "--n-obs", 145).out
    assert "upper bound" in fa(*HARMAN, "--n-obs", 145, "--method", "minres").out
    assert "they need --n-obs" in fa(*HARMAN).out


def test_minres_finds_the_factor_of_variables_in_small_units():
    loadings = np.kron(np.eye(3), [[0.8], [0.7], [0.6], [0.5]])
    common = loadings @ (0.3 + 0.7 * np.eye(3)) @ loadings.T
    uniquenesses, units = 1 - common.diagonal(), np.repeat([1, 20, 400.0], 4)
    matrix = (common + np.diag(uniquenesses)) * np.outer(units, units)
    result = fa_cli.efa(matrix, factors=3, method="minres", standardize=False, rotation="none")
    assert result.model.uniquenesses / units**2 == pytest.approx(uniquenesses, abs=1e-4)
    assert result.fit["starts_at_best"] < result.fit["starts"]


def test_units_that_decide_the_answer_are_pointed_out():
    rows = items("holzinger") * np.r_[100, np.ones(8)]

    def warned(command=fa_cli.efa, **options):
        return "unlike_variances" in {each.code for each in command(rows, factors=3, **options).warnings}

    assert warned(standardize=False) and warned(fa_cli.mdfa, standardize=False, starts=1)
    assert warned(standardize=False, method="pca", kaiser=True)
    assert not warned(standardize=False, kaiser=True) and not warned()
    with pytest.raises(DataError, match='method="ml"'):
        fa_cli.efa(rows * np.r_[100, np.ones(8)], factors=3, standardize=False, method="minres")


def test_duplicates_are_named_with_more_variables_than_rows():
    rows = pd.DataFrame(planted(np.random.default_rng(0), 15, 40, 2)[0]).add_prefix("v")
    assert "duplicate_columns" not in {each.code for each in fa_cli.efa(rows, factors=2).warnings}
    found = {each.code: each.message for each in fa_cli.efa(rows.assign(v30=5 - 2 * rows["v3"]), factors=2).warnings}
    assert ": v3 with v30." in found["duplicate_columns"]


def test_a_lower_floor_lets_a_heywood_case_go_on():
    rows = planted(np.random.default_rng(0), 500, 6, 1)[0]
    rows[:, 0] = rows[:, 1] + 0.02 * np.random.default_rng(1).standard_normal(500)
    usual, lower = (fa_cli.efa(rows, 1, min_uniqueness=floor) for floor in (None, 1e-6))
    assert usual.model.uniquenesses[:2] == pytest.approx(0.005)
    assert lower.model.uniquenesses[:2].sum() == pytest.approx(0.02**2, rel=0.2)
    with pytest.raises(ValueError, match="min_uniqueness= applies only"):
        fa_cli.efa(rows, 1, method="minres", min_uniqueness=1e-4)
