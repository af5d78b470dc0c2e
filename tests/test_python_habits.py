"""What a Python caller expects: positional factors, keywords in messages, and tables from other libraries."""

import ast
import inspect
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fa_cli
from fa_cli.analyses.api import workers_for
from fa_cli.core.numerics.cores import available_cores
from fa_cli.schema.commands import settings_type
from fa_cli.schema.keywords import with_keywords
from fa_cli.schema.text import FLAG
from tests.data import ROOT, SAMPLES, correlations, items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")
PUPILS = items("holzinger")


def test_the_number_of_factors_may_come_second():
    assert fa_cli.efa(PUPILS, 2).fit == fa_cli.efa(data=PUPILS, factors=2).fit
    assert list(inspect.signature(fa_cli.vsp).parameters)[:2] == ["data", "factors"]
    with pytest.raises(TypeError, match="factors"):
        fa_cli.efa(PUPILS, 2, factors=3)


def test_minus_one_job_is_every_core():
    assert workers_for(settings_type("efa").of({"jobs": -1})).jobs == available_cores()
    assert fa_cli.efa(PUPILS, 3, jobs=-1).fit == fa_cli.efa(PUPILS, 3, jobs=1).fit
    with pytest.raises(ValueError, match=r"^jobs must be"):
        fa_cli.efa(PUPILS, 3, jobs=0)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("Use -m 3 or fewer, or --no-standardize.", "Use factors=3 or fewer, or standardize=False."),
        ("(--missing em keeps them; leave --missing out)", '(missing="em" keeps them; leave missing= out)'),
        ("Give --na -99,-98, --not-na -9.5 or --na 'n/a'.", "Give na=\"-99,-98\", not_na=-9.5 or na='n/a'."),
        ("--orthogonal --as-is: the fit's --kaiser", "oblique=False as_is=True: the fit's kaiser=True"),
        ("It has '--seed 2' and q--seed in a/-m, see --nothing.", None),
    ],
)
def test_flags_become_keywords(flags, keywords):
    assert with_keywords(flags) == (keywords or flags)


def test_every_flag_in_a_message_has_a_keyword():
    paths = [path for part in ("analyses", "files") for path in (ROOT / "fa_cli" / part).rglob("*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    flags = {flag for text in texts for flag in FLAG.findall(text)}
    assert len(flags) > 60 and {flag for flag in flags if with_keywords(flag) == flag} <= {"--by", "--each"}


def test_python_gets_keywords_and_the_folder_keeps_flags(tmp_path):
    rows = PUPILS * np.arange(1, 10)
    with pytest.warns(fa_cli.FaWarning, match="leave out standardize=False"):
        result = fa_cli.mdfa(rows, standardize=False)
    fa_cli.save(result, tmp_path)
    assert len(result.notices) > 1 and not any(FLAG.search(each.message) for each in result.notices)
    assert set(fa_cli.load(tmp_path).notices) == set(result.notices)
    assert "--no-standardize" in json.loads((tmp_path / "result.json").read_text())["warnings"][0]["message"]


@pytest.mark.parametrize("name", ["--seed", "-m", "dose -o 3", "it's --no-kaiser"])
def test_the_users_own_text_is_not_reworded(name, tmp_path):
    for cell, message in ((1.0, f"Column {name} is constant. Leave it out with exclude=."), (np.inf, "give na=inf.")):
        with pytest.raises(fa_cli.DataError) as caught:
            fa_cli.efa(PUPILS.assign(**{name: cell}), 3, as_is=True)
        assert str(caught.value).startswith(f"Column {name} ") and str(caught.value).endswith(message)
    with pytest.raises(ValueError) as caught:
        fa_cli.efa(path := tmp_path / f"my {name} file.csv")
    assert str(path) in str(caught.value)


@pytest.mark.parametrize("kind", ["polars", "lazy", "table", "batch", "reader"])
def test_polars_and_arrow_give_what_the_file_gives(kind, tmp_path):
    frame = pl.read_csv(SAMPLES / "bfi.csv", null_values="NA").head(300).select(pl.col("^[AC].$"))
    people = pl.Series([2**60 + at if at else None for at in range(300)])
    frame = frame.with_columns(site=pl.Series(["a", None, "b"] * 100), person=people)
    frame.write_csv(tmp_path / "rows.csv")
    table, words = frame.to_arrow(), ["never", "seldom", "some", "often", "mostly", "always"]
    worded = frame.with_columns(pl.col("^A.$").replace_strict(range(1, 7), words, return_dtype=pl.Enum(words)))
    arrow = {"table": table, "batch": table.combine_chunks().to_batches()[0], "reader": table.to_reader()}
    data = {"polars": worded, "lazy": frame.lazy(), **arrow}[kind]
    ours, theirs = (fa_cli.efa(each, 2, keep="site,person") for each in (data, tmp_path / "rows.csv"))
    pd.testing.assert_frame_equal(ours.scores, theirs.scores.reset_index(drop=True))
    assert ours.scores["site"].isna().sum() == 100


def test_a_fit_to_a_frame_scores_an_array_of_its_width():
    frame = PUPILS.assign(who=[f"p{at}" for at in range(len(PUPILS))])
    for fit in (fa_cli.efa(frame, 3, id="who"), fa_cli.cfa(frame, model="f =~ x9 + x8 + x7\ng =~ x1 + x2 + x3")):
        rows = frame[[name for name in frame if name in fit.model.variables]].to_numpy()
        for given in (rows, rows[: rows.shape[1]], rows[:1].tolist()):
            assert fa_cli.score(fit, given).scores.to_numpy() == pytest.approx(fit.scores.to_numpy()[: len(given)])
        with pytest.raises(fa_cli.DataError, match="The array has 4 columns"):
            fa_cli.score(fit, rows[:, :4])


@pytest.mark.parametrize("array", [PUPILS.to_numpy(), items("bfi").dropna().to_numpy(int), correlations("bfi")[0]])
def test_the_short_cut_for_arrays_changes_nothing(array):
    mine = array.copy()
    quick, general = fa_cli.efa(mine, 3), fa_cli.efa(array, 3, columns="*")
    mine[:] = 0
    assert {**quick.record(), "settings": None} == {**general.record(), "settings": None}
    assert all(quick.table(name).equals(general.table(name)) for name in general.tables)
