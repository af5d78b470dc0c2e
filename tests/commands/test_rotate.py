"""`fa rotate`, and --rotation on a fitting command."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fa_cli
from fa_cli import DataError, UsageError
from fa_cli.core.rotation import CRITERIA
from tests import cases
from tests.data import SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.schema.errors.FaWarning")
BOX, HOLZINGER = SAMPLES / "box.csv", SAMPLES / "holzinger.csv"
FIT = {"factors": 3, "columns": "x1:x9"}
HIDDEN_O3 = cases.O3_LOADINGS @ np.linalg.cholesky(cases.O3_PHI)


def codes(result):
    return [notice.code for notice in result.notices]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("oblique")
    fa_cli.efa(HOLZINGER, **FIT, rotation="oblimin", out=path)
    return path


@pytest.mark.parametrize(("kaiser", "first"), [(None, [0.8502, 0.3118]), (False, [0.8579, 0.2897])])
def test_kaiser_normalization_is_a_reported_switch(kaiser, first):
    result = fa_cli.rotate(cases.K, kaiser=kaiser)
    assert_allclose(result.loadings.iloc[0], first, atol=6e-5)
    assert result.settings["kaiser"] is result.fit["rotation"]["kaiser"] is (kaiser is None)
    assert f"{'with' if kaiser is None else 'no'} Kaiser normalization" in fa_cli.summary(result)
    assert_allclose(cases.K @ result.rotation_matrix, result.loadings, atol=1e-12)


@pytest.mark.parametrize("rotation", ["varimax", "promax", "geomin", "l1"])
def test_a_row_of_zeros_stays_zero(rotation):
    result = fa_cli.rotate(np.vstack([cases.K, [0, 0]]), rotation=rotation, kaiser=True, starts=5)
    assert result.converged and result.loadings.iloc[-1].tolist() == [0, 0]


@pytest.mark.parametrize("starts", [None, 1])
def test_a_stationary_start_is_left(starts):
    expected = [[0.7778, 0.0707]] * 3 + [[0.0707, 0.7778]] * 3
    assert_allclose(fa_cli.rotate(cases.S, starts=starts).loadings, expected, atol=6e-5)


def test_signs_and_order_of_the_input_do_not_matter():
    assert_allclose(fa_cli.rotate((cases.K * [1, -1])[:, ::-1]).loadings, fa_cli.rotate(cases.K).loadings, atol=1e-12)


def test_communality_is_not_summed_from_an_oblique_pattern():
    result = fa_cli.rotate(cases.G, rotation="quartimin")
    assert_allclose(result.loadings.iloc[6], [1.004, -0.126], atol=6e-4)
    assert result.factor_correlations.iloc[0, 1] == pytest.approx(0.473, abs=6e-4)
    assert result.uniquenesses["communality"].iloc[6] == pytest.approx(0.904)
    assert not result.warnings


def test_factor_correlations_are_reordered_with_the_loadings():
    result = fa_cli.rotate(HIDDEN_O3, rotation="oblimin")
    assert_allclose(result.loadings, cases.O3_LOADINGS[:, [1, 2, 0]], atol=1e-7)
    assert_allclose(result.factor_correlations.to_numpy()[np.triu_indices(3, 1)], [0.5, 0.1, 0.3], atol=1e-7)


def test_a_partial_target_is_matched_by_name_and_keeps_its_order_and_signs(fa, tmp_path):
    names = pd.Index([f"item{number}" for number in range(9)], name="variable")
    pd.DataFrame(HIDDEN_O3, names, list("abc")).to_csv(tmp_path / "loadings.csv")
    target = pd.DataFrame(np.where(cases.O3_LOADINGS == 0, 0, np.nan), names, list("abc"))
    target.iloc[3, 1] = -0.8
    target[::-1].to_csv(tmp_path / "target.csv")
    flags = ("--rotation", "target", "--target", tmp_path / "target.csv", "--print", "loadings")
    assert_allclose(fa("rotate", tmp_path / "loadings.csv", *flags).table, cases.O3_LOADINGS * [1, -1, 1], atol=1e-7)


def test_a_result_can_be_the_target(folder):
    result = fa_cli.efa(HOLZINGER, **FIT, rotation="target", target=folder)
    assert_allclose(result.loadings, fa_cli.load(folder).loadings, atol=1e-6)


def test_a_target_that_leaves_the_rotation_open_is_flagged():
    target = np.full((9, 3), np.nan)
    target[0, 1] = 0
    assert "rotation_not_unique" in codes(fa_cli.rotate(HIDDEN_O3, rotation="target", target=target))


def test_the_general_factor_stays_first_even_when_it_is_small():
    general = np.tile([0.2, 0.45, 0.3, 0.35], 3)
    pattern = np.column_stack([general, np.kron(np.diag([0.6, 0.8, 0.7]), np.ones((4, 1)))])
    assert_allclose(fa_cli.rotate(pattern[:, ::-1], rotation="bifactor").loadings, pattern[:, [0, 2, 3, 1]], atol=1e-6)


@pytest.mark.parametrize("rotation", ["varimax", "promax", "geomin", "bifactor"])
def test_rotating_an_oblique_folder_equals_fitting_with_that_rotation(folder, rotation, tmp_path):
    fa_cli.rotate(folder, rotation=rotation, out=tmp_path)
    again, direct = fa_cli.load(tmp_path), fa_cli.efa(HOLZINGER, **FIT, rotation=rotation)
    for name in ("loadings", "factor_correlations", "structure", "weights", "scores", "residuals", "determinacy"):
        assert_allclose(again.table(name), direct.table(name), atol=2e-6)
    assert_allclose(fa_cli.load(folder).loadings @ again.rotation_matrix, again.loadings, atol=1e-9)
    assert_allclose(fa_cli.score(again, HOLZINGER).scores, direct.scores, atol=1e-6)
    assert again.fit["rmsea"] == pytest.approx(direct.fit["rmsea"]) and again.data == direct.data


def test_result_json_alone_suffices_and_the_source_is_passed_on(folder):
    once = fa_cli.rotate(folder / "result.json")
    twice = fa_cli.rotate(once, rotation="oblimin")
    assert "scores" not in once.tables and twice.fit["source"]["command"] == "efa"
    assert_allclose(twice.loadings, fa_cli.load(folder).loadings, atol=1e-7)


def test_none_takes_a_result_back_to_principal_axes(folder):
    result = fa_cli.rotate(folder, rotation="none")
    products = (result.loadings.T @ result.loadings).to_numpy()
    assert_allclose(products, np.diag(products.diagonal()), atol=1e-12)
    assert_allclose(result.factor_correlations, np.eye(3))


def test_exact_scores_follow_and_intervals_are_dropped():
    source = fa_cli.mdfa(HOLZINGER, **FIT, scores="exact", bootstrap=20)
    result = fa_cli.rotate(source, rotation="oblimin")
    assert_allclose(result.scores @ result.loadings.T, source.scores @ source.loadings.T, atol=1e-10)
    assert result.unique_scores.equals(source.unique_scores)
    assert "tables_dropped" in codes(result) and not any("interval" in name for name in result.tables)


def test_an_oblique_pattern_needs_its_correlations(fa, folder):
    fa("rotate", folder / "loadings.csv").refused(1, "correlated factors")
    given = fa_cli.rotate(folder / "loadings.csv", factor_correlations=folder / "factor_correlations.csv")
    assert_allclose(given.loadings, fa_cli.rotate(folder).loadings, atol=1e-8)


@pytest.mark.parametrize("rotation", [name for name in CRITERIA if name != "target"])
def test_one_factor_is_only_signed(rotation):
    result = fa_cli.rotate(-cases.U4_LOADINGS, rotation=rotation)
    assert_allclose(result.loadings, cases.U4_LOADINGS)
    assert result.converged and result.rotation_matrix.iloc[0, 0] == -1


@pytest.mark.parametrize("rotation", ["varimax", "oblimin", "promax", "l1"])
@pytest.mark.parametrize("extra", [np.zeros(6), cases.K @ [0.3, 0.2]], ids=["zero", "dependent"])
def test_a_rank_below_m_leaves_a_factor_empty(rotation, extra):
    loadings = np.column_stack([extra, cases.K])
    result = fa_cli.rotate(loadings, rotation=rotation, starts=5)
    assert "rotation_rank" in codes(result) and not result.loadings["F3"].any()
    assert_allclose(result.structure @ result.loadings.T, loadings @ loadings.T, atol=1e-10)


def test_columns_that_are_not_factors_are_left_out():
    table = pd.DataFrame(cases.K, columns=["MR1", "MR2"]).assign(h2=0.5, u2=0.5, com=1.2)
    assert_allclose(fa_cli.rotate(table).loadings, fa_cli.rotate(cases.K).loadings)


@pytest.mark.parametrize("name", ["bfi", "holzinger", "judges", "harman74"])
def test_data_are_pointed_to_vsp(fa, name):
    fa("rotate", SAMPLES / f"{name}.csv").refused(1, "not loadings", "fa vsp")


def test_large_loadings_can_be_vouched_for():
    tall = np.tile(10 * cases.K, (20, 1))
    with pytest.raises(DataError, match="unstandardized=True"):
        fa_cli.rotate(tall)
    result = fa_cli.rotate(tall, unstandardized=True)
    assert_allclose(result.loadings.iloc[0], [8.502, 3.118], atol=6e-4)
    assert not result.warnings and "proportion" not in result.variance


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (np.zeros((5, 2)), "is zero"),
        (cases.K.T, "Transpose"),
        (np.where(cases.K < 0, np.nan, cases.K), "empty cell in row 2"),
    ],
)
def test_unusable_tables_are_refused(table, words):
    with pytest.raises(DataError, match=words):
        fa_cli.rotate(table)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"oblique": True}, "varimax is an orthogonal"),
        ({"rotation": "promax", "oblique": False}, "promax is an oblique"),
        ({"rotation": "none", "kaiser": True}, "kaiser=True does not apply"),
        ({"rotation": "none", "starts": 3}, "starts= does not apply"),
        ({"rotation_parameter": 1}, "takes no rotation_parameter="),
        ({"rotation": "lp", "rotation_parameter": 2}, "at most 1"),
        ({"rotation": "simplimax", "rotation_parameter": 2.5}, "whole"),
        ({"rotation": "target"}, "needs target="),
        ({"target": cases.K}, 'Add rotation="target"'),
        ({"rotation": "bifactor"}, "at least 3 factors"),
    ],
)
def test_options_that_do_not_apply_are_refused(options, words):
    with pytest.raises(UsageError, match=words):
        fa_cli.rotate(cases.K, **options)


def test_wrong_sources_and_targets_are_refused(fa, folder):
    fa("rotate", folder, "--columns", "F1").refused(2, "--columns is for a table")
    with pytest.raises(DataError, match="Give it their shape"):
        fa_cli.rotate(HIDDEN_O3, rotation="target", target=cases.K)
    with pytest.raises(DataError, match="fa vsp again"):
        fa_cli.rotate(fa_cli.vsp(HOLZINGER, **FIT))


def test_a_variable_that_dwarfs_the_rest_is_flagged():
    loadings = HIDDEN_O3 * np.array([1e5, *[1] * 8])[:, None]
    plain, normalized = (fa_cli.rotate(loadings, kaiser=kaiser, unstandardized=True) for kaiser in (False, True))
    assert "rotation_unbalanced" in codes(plain) and not normalized.warnings


def test_merged_factors_are_an_error(fa):
    flags = ("-m", 4, "--rotation", "oblimin", "--rotation-parameter", 0.8)
    fa("mdfa", SAMPLES / "harman74.csv", *flags).refused(1, "merged")


def test_an_unfinished_rotation_is_marked(fa):
    outcome = fa("rotate", BOX, "--max-iter", 1)
    assert outcome.code == 3 and "DID NOT CONVERGE" in outcome.out


def test_what_is_printed_around_loadings_is_not_rotated(fa, tmp_path):
    bare = pd.DataFrame(cases.K, list("abcdef"), ["Warmth", "Drive"])
    squares, path = bare**2, tmp_path / "paper.csv"
    common = squares.sum(axis=1).round(2)
    foot = pd.DataFrame([squares.sum(), squares.mean()], ["SS loadings", "% of variance"])
    for text in (
        pd.concat([bare, foot]).to_csv(),
        bare.to_csv() + "Extraction Method: Principal Axis Factoring.,,\na. 2 factors extracted.,,\n",
        bare.assign(**{"h²": 0.5}).to_csv(),
        bare.assign(Kommunalität=common, Rest=1 - common).to_csv(),
        bare.assign(Wording="I have 2 minds").to_csv(),
        bare.set_axis(pd.RangeIndex(1, 7, name="No.")).to_csv(),
    ):
        path.write_text(text, encoding="utf-8")
        assert_allclose(fa("rotate", path, "--print", "loadings").table, fa_cli.rotate(bare).loadings)


def test_the_structure_of_an_oblique_result_is_refused(fa, folder):
    fa("rotate", folder / "structure.csv").refused(1, "structure of correlated factors")


def test_factor_correlations_are_matched_by_name():
    pattern = pd.DataFrame(cases.O3_LOADINGS, columns=list("abc"))
    shuffled = pd.DataFrame(cases.O3_PHI, list("abc"), list("abc")).loc[list("cab"), list("cab")]
    found = fa_cli.rotate(pattern, factor_correlations=shuffled).loadings.to_numpy()
    assert_allclose(found @ found.T, HIDDEN_O3 @ HIDDEN_O3.T, atol=1e-10)


def test_ways_to_leave_a_cell_of_the_target_free(fa, tmp_path):
    pd.DataFrame(cases.K, columns=["F1", "F2"]).to_csv(tmp_path / "k.csv", index=False)
    target = pd.DataFrame({"F1": [None, None, None, 0, 0, None], "F2": [0, 0, None, None, None, 0]})
    expected = fa_cli.rotate(cases.K, rotation="target", target=target).loadings

    def rotated(mark):
        target.to_csv(tmp_path / "t.csv", index=False, na_rep=mark)
        return fa("rotate", tmp_path / "k.csv", "--rotation=target", "--target", tmp_path / "t.csv", "--print=loadings")

    for mark in ("", "NA", "?", "*"):
        assert_allclose(rotated(mark).table, expected, atol=1e-8)
    rotated("999").refused(1, "999", "free cell")


def test_a_last_variable_may_be_called_alpha():
    bands = pd.DataFrame(cases.K, ["gamma", "beta", "delta", "theta", "mu", "alpha"], ["F1", "F2"])
    assert list(fa_cli.rotate(bands).loadings.index) == list(bands.index)


def test_a_target_without_numbers_is_refused():
    loadings = pd.DataFrame([[0.7, 0.1], [0.6, 0.2], [0.1, 0.8]], index=list("abc"))
    with pytest.raises(DataError, match="3 rows and 0 columns of numbers"):
        fa_cli.rotate(loadings, rotation="target", target=pd.DataFrame("high", loadings.index, ["F1", "F2"]))
