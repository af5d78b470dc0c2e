"""--where and --half, against the same rows chosen by pandas."""

import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.files.reading import open_data
from fa_cli.files.reading.rows import spool
from fa_cli.schema.settings.input import ColumnOptions
from tests.data import SAMPLES, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

ITEMS = [f"x{number}" for number in range(1, 10)]


@pytest.fixture(scope="module")
def people():
    rng, rows = np.random.default_rng(0), items("holzinger")
    return rows.assign(
        age=np.where(rng.random(301) < 0.1, np.nan, rng.integers(12, 70, 301)),
        wave=rng.integers(1, 4, 301),
        **{"home town": rng.choice(["New York", "Oslo", "O'Fallon"], 301)},
        sent=(pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 1000, 301), "h")),
        consent=rng.random(301) < 0.8,
    )


@pytest.fixture(scope="module")
def survey(people, tmp_path_factory):
    people.to_csv(path := tmp_path_factory.mktemp("survey") / "survey.csv", index=False)
    return path


def read(source, **options):
    return open_data(source, ColumnOptions.of(options))


def numbers(source, **options):
    return np.concatenate([chunk.ids() for chunk in read(source, **options).chunks()]).tolist()


@pytest.mark.parametrize(
    ("where", "wanted"),
    [
        ("age>=18", lambda d: d.age >= 18),
        ("AGE != 30", lambda d: (d.age != 30) & d.age.notna()),
        ("age == NA", lambda d: d.age.isna()),
        ("age != NA", lambda d: d.age.notna()),
        ("wave = 1 or wave == 2.0 and age < 40", lambda d: (d.wave == 1) | ((d.wave == 2) & (d.age < 40))),
        ("(wave == 1 | wave == '2') AND x1 > -1e3 & age<=40", lambda d: (d.wave < 3) & (d.age <= 40)),
        ("`home town` == 'New York' or 'home town' == O'Fallon", lambda d: d["home town"] != "Oslo"),
        ("\"home town\" != 'O''Fallon'", lambda d: d["home town"] != "O'Fallon"),
        ("sent <= 2024-01-20", lambda d: d.sent < "2024-01-21"),
        ("consent == true", lambda d: d.consent),
    ],
)
def test_where_chooses_the_rows_that_pandas_does(people, survey, where, wanted):
    expected = (np.flatnonzero(wanted(people)) + 1).tolist()
    assert 0 < len(expected) < len(people)
    for source in (survey, people):
        assert numbers(source, columns="x1:x9", where=where) == expected


@pytest.mark.parametrize(
    ("where", "code", "words"),
    [
        ("__import__('os').getcwd() == 1", 2, "needs one of =="),
        ("18 <= age < 65", 2, "needs a number"),
        ("age > 18 wave == 1", 2, "'and' or 'or' at 'wave'"),
        ("(age > 18", 2, "closing bracket"),
        ("age == 'open", 2, "a value"),
        ("", 2, "a column"),
        ("(" * 500 + "age > 1" + ")" * 500, 2, "brackets"),
        ("agee > 18", 2, "Did you mean 'age'"),
        ("'home town' > 3", 1, "no number"),
        ("'home town' == oslo", 1, "never has 'oslo'. It has 'New York', 'O'Fallon', 'Oslo'"),
        ("age > 100", 1, "No row"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(fa, survey, where, code, words):
    fa("efa", survey, "--columns", "x1:x9", "--where", where).refused(code, words)


def test_what_is_left_out_is_announced(people, survey):
    notices = read(survey, columns="x1:x9", where="age >= 18 and 'home town' != Olso").origin.notices
    messages = {notice.code: notice.message for notice in notices}
    assert f"Took {(people.age >= 18).sum()} of 301 rows" in messages["rows_selected"]
    assert f"{people.age.isna().sum()} lack a cell" in messages["rows_selected"]
    assert "'Olso'" in messages["value_not_found"]


def test_other_spellings_of_a_value_get_a_warning(people):
    rows = people.assign(site=["OSLO", "Oslo.", "Rome", *["Oslo"] * 298])
    (warning,) = (
        each for each in read(rows, columns="x1:x9", where="site == Oslo").origin.notices if each.level != "note"
    )
    assert warning.code == "other_spellings" and "'OSLO', 'Oslo.', which" in warning.message


def test_a_missing_code_does_not_pass_for_a_large_value(people):
    coded = people.assign(age=people.age.fillna(999))
    with pytest.raises(fa_cli.DataError, match="--na 999"):
        read(coded, columns="x1:x9", where="age >= 18")
    adults = (np.flatnonzero(people.age >= 18) + 1).tolist()
    assert numbers(coded, columns="x1:x9", where="age >= 18", na="999") == adults
    assert numbers(coded, columns="x1:x9", where="age >= 18 and age < 200") == adults


@pytest.mark.parametrize("names", [ITEMS, list("abcdefghi")])
def test_a_compared_column_is_a_variable_only_if_it_is_an_item(people, names):
    ratings = people[ITEMS].rank(pct=True).mul(5).apply(np.ceil).set_axis(names, axis=1)
    rows = ratings.assign(age=people.age, batch=np.arange(301) % 5 + 1, site=["pilot", *[1, 2, 3] * 100])
    where = f"age > 17 and batch == 2 and site != pilot and {names[0]} > 1"
    assert read(rows, where=where).variables == tuple(names)
    assert read(rows, where=where, columns=[*names, "age"]).variables == (*names, "age")


def test_halves_are_complementary_and_depend_on_place_and_seed_alone(people, survey, tmp_path):
    first, second = (numbers(survey, columns="x1:x9", half=half) for half in (1, 2))
    assert sorted(first + second) == list(range(1, 302)) and abs(len(first) - len(second)) == 1
    assert 55 < sum(number % 2 for number in first) < 95
    people[:101].to_csv(top := tmp_path / "top.csv", index=False)
    people[101:].to_csv(rest := tmp_path / "rest.csv", index=False)
    assert numbers([top, rest], columns="x4:x6", half=1) == numbers(people[ITEMS].to_numpy(), half=1) == first
    assert numbers(top, columns="x1:x9", half=1) == [number for number in first if number <= 101]
    both = numbers(survey, columns="x1:x9", half=1, where="wave == 2")
    assert both == [number for number in first if people.wave[number - 1] == 2]
    assert numbers(survey, columns="x1:x9", half=1, seed=1) != first


def test_a_row_that_only_some_columns_skip_does_not_shift_the_halves(people):
    rows = people[ITEMS].assign(id=[f"p{at}" for at in range(301)])
    rows.loc[4, ["id", "x1", "x2", "x3"]] = None
    few, every = (set(numbers(rows, columns=columns, half=1)) - {""} for columns in ("x1:x3", "x1:x9"))
    assert few == every


def test_a_selection_streams_and_equals_a_file_of_those_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 1)
    rng = np.random.default_rng(1)
    rows = (
        pd.DataFrame(planted(rng, 120_000, 6, 1)[0].round(2)).add_prefix("q").assign(site=rng.integers(0, 9, 120_000))
    )
    rows.to_csv(tmp_path / "rows.csv", index=False)
    result = fa_cli.efa(tmp_path / "rows.csv", factors=1, where="site < 7", half=2)
    chosen = rows.iloc[result.scores.index - 1]
    assert chosen.site.max() == 6 and len(chosen) == pytest.approx((rows.site < 7).sum() / 2, rel=0.01)
    plain = fa_cli.efa(chosen, factors=1, exclude="site")
    assert np.array_equal(result.loadings, plain.loadings) and np.array_equal(result.scores, plain.scores)
    assert np.array_equal(result.model.ranges, plain.model.ranges)


@pytest.mark.parametrize("name", ["efa", "mdfa", "spi", "vsp", "score"])
def test_scores_keep_the_index_of_a_frame(people, name):
    rows = people[[*ITEMS, "wave"]].set_axis(np.random.default_rng(2).permutation(301) + 1000)
    first, options = ([fa_cli.efa(rows[ITEMS], factors=1)], {}) if name == "score" else ([], {"factors": 1})
    options |= {"draws": 100, "response": "normal", "force": True} if name == "spi" else {}
    scores = getattr(fa_cli, name)(*first, rows, where="wave == 2", **options).scores
    pd.testing.assert_frame_equal(scores, getattr(fa_cli, name)(*first, rows[rows.wave == 2][ITEMS], **options).scores)


def test_a_total_is_found_among_all_the_rows_before_some_are_chosen(people):
    rows = people[[*ITEMS, "age"]]
    scores = fa_cli.efa(pd.concat([rows, rows.mean().to_frame().T], ignore_index=True), factors=1, where="age > 30")
    assert list(scores.scores.index) == list(rows.index[rows.age > 30])


def test_the_checksum_tells_the_rows(survey):
    def checksum(**options):
        return read(survey, columns="x1:x9", **options).origin.checksum()

    assert checksum(where="wave > 0") == checksum()
    assert checksum(where="wave < 2") == checksum(where="wave == 1")
    assert len({checksum(), checksum(half=1), checksum(half=2), checksum(half=1, seed=1)}) == 4


def test_what_has_no_rows_or_other_halves_is_refused(fa, survey, tmp_path):
    fa("efa", SAMPLES / "harman74.csv", "-m", 2, "--half", 1).refused(2, "--half", "matrix")
    (entries := tmp_path / "entries.csv").write_text("doc,term,count\na,x,1\na,y,2\nb,x,3\nc,z,1\n")
    fa("vsp", entries, "-m", 1, "--half", 1).refused(2, "--half")
    fa_cli.efa(survey, columns="x1:x9", factors=3, half=1, seed=5, out=tmp_path / "fit")
    fa("score", tmp_path / "fit", survey, "--half", 2).refused(2, "--seed 5")
    assert "survey.csv (half 2)" in fa("score", tmp_path / "fit", survey, "--half", 2, "--seed", 5).out
