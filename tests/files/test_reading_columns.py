"""Which columns are analysed, what names the rows, and what counts as missing."""

import pickle
import shlex

import numpy as np
import pandas as pd
import pytest

import fa_cli
from fa_cli.files.reading import match_columns, open_data, read_numbers
from fa_cli.files.reading.cells import BLANK, DECORATED, MISSING, NUMBER, WORD
from fa_cli.schema.errors import UnknownColumn
from fa_cli.schema.settings.input import ColumnOptions
from tests.data import SAMPLES, items
from tests.reading import assert_same, read, refusal, saved

WORDS = ["calm", "tense", "glad", "weary", "alert", "bored", "proud", "shy"]


def ratings(low=1, high=5, rows=200):
    return pd.DataFrame(np.random.default_rng(0).integers(low, high + 1, (rows, len(WORDS))), columns=WORDS)


def pasted(message):
    return shlex.split(message.split("Give --columns ")[1].split(" for the items")[0])[0]


def test_patterns():
    names = ["id", "q1", "q2", "a:b", "Q3 [x]", "z"]
    assert match_columns(["q1:a:b", "Z", "Q? [x]", "q*"], names, "--columns") == ["q1", "q2", "a:b", "z", "Q3 [x]"]
    assert "--columns: there is no column 'Flag'. Did you mean 'Flags'" in refusal(
        SAMPLES / "harman74.csv", columns="Flag"
    )
    assert "no column 'x10'" in refusal(SAMPLES / "holzinger.csv", columns="x1:x10")


@pytest.mark.parametrize(("name", "columns"), [("bfi", "A1:O5"), ("holzinger", "x1:x9")])
def test_demographics_beside_items_stop_a_file_and_its_frame(name, columns):
    path = SAMPLES / f"{name}.csv"
    for source in (path, pd.read_csv(path)):
        assert pasted(refusal(source)) == columns
        assert_same(read(source, columns=columns), items(name))
    assert len(read(path, columns="*").columns) == {"bfi": 28, "holzinger": 13}[name]


def test_a_block_is_also_known_by_its_scale():
    rng = np.random.default_rng(1)
    survey = ratings().rename(columns={"calm": "calm, at ease"})
    survey.insert(1, "years", rng.integers(18, 70, 200))
    survey["smoker"] = rng.integers(0, 2, 200)
    assert_same(read(survey, columns=pasted(refusal(survey))), survey.drop(columns=["years", "smoker"]))
    numbered = survey.set_axis([f"Q{at}" for at in range(10)], axis=1)
    assert pasted(refusal(numbered)) == "Q0,Q2:Q8"
    symptoms = pd.DataFrame(rng.choice(4, (200, 8), p=[0.6, 0.2, 0.1, 0.1]), columns=WORDS)
    assert pasted(refusal(symptoms.assign(smoker=survey["smoker"]))) == "calm:shy"
    marks = (ratings(60, 100) / 10).assign(altitude=rng.uniform(500, 2000, 200))
    assert pasted(refusal(marks)) == "calm:shy"


def test_unlike_measures_and_counts_are_not_stopped():
    rng = np.random.default_rng(2)
    measures = pd.DataFrame(rng.normal(5, 1, (100, 8)) * 10.0 ** np.arange(-4, 4), columns=WORDS)
    counts = pd.DataFrame(rng.poisson(rng.gamma(0.3, 1, (300, 1)) * [*[0.02] * 5, 1, 5, 20]), columns=WORDS)
    for frame in (measures, counts.rename(columns={"calm": "age", "glad": "subject"}), items("judges"), ratings(1, 9)):
        assert_same(read(frame), frame)


@pytest.mark.parametrize("name", ["id", "ID", "subject_id", "ParticipantID", "respondent", ""])
def test_ids_stay_text_and_are_never_factored(tmp_path, name):
    ids = [f"{number:03}" for number in range(7, 7 * 31, 7)]
    frame = read(saved(tmp_path, ratings(rows=30).set_axis(pd.Index(ids, name=name)).to_csv()), columns="*")
    assert list(frame.columns) == WORDS
    assert list(frame.index) == ids


def test_counters_text_and_empty_columns_are_left_out_and_named():
    counter = np.random.default_rng(0).permutation(200) + 1
    frame = read(ratings().assign(n=counter, school_id=counter % 4 + 101, town="Ely", blank=np.nan))
    assert frame.attrs["left_out"] == ("n", "school_id", "town", "blank")
    assert (
        "n (row numbers or ranks); school_id (ids); town (text); blank (empty)"
        in frame.attrs["notices"]["columns_left_out"]
    )
    assert list(frame.index) == list(range(1, 201))


def test_repeats_among_ids_warn_and_among_names_stop(tmp_path):
    frame = read(ratings(rows=20).assign(who=["a", "b"] * 10), id="who")
    assert len(frame) == 20 and "'a' is in 10 rows" in frame.attrs["notices"]["duplicate_ids"]
    twice = saved(tmp_path, ratings().rename(columns={"shy": "calm"}).to_csv(index=False))
    assert "More than one column" in refusal(twice)
    assert list(read(twice, exclude="calm").columns) == WORDS[1:-1]


def test_an_empty_row_keeps_its_place_where_rows_have_no_ids(tmp_path):
    frame = read(saved(tmp_path, "a,b,c\n1,2,3\n,,\n\n2,5,1\nNA,NA,NA\n,,\n"))
    assert frame["a"].isna().tolist() == [False, True, False, True]


def test_carried_columns_are_text_in_one_spelling(tmp_path):
    path = saved(tmp_path, "a;b;site;dose\n1;2,5;Zoë;0,5\n2;1;Zoe\u0308 ;-99\n4;2;NA;1\n")
    frame = read(path, carry=["site", "dose"], na="-99").fillna("?")
    assert frame[["site", "dose"]].to_numpy().tolist() == [["Zoë", "0.5"], ["Zoë", "?"], ["?", "1"]]


def test_a_column_carried_twice_comes_once_as_the_file_spells_it(tmp_path):
    rows = open_data(saved(tmp_path, "a,b,Group\n1,5,x\n4,2,\n3,3,y\n"), ColumnOptions(), carry=["group", "Group"])
    (chunk,) = rows.chunks()
    assert rows.carried == ("Group",) and [column.tolist() for column in chunk.carried] == [["x", None, "y"]]
    assert chunk.ids().tolist() == [1, 2, 3]


def test_an_unknown_column_is_told_in_fields():
    with pytest.raises(UnknownColumn) as caught:
        match_columns(["a:zeta"], ["a", "b"], "--exclude")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.flag, error.column) == ("--exclude", "zeta")
    assert str(error) == f"--exclude: {error.cause}" and error.cause.startswith("there is no column 'zeta'")


def test_only_plain_numbers_are_read_as_numbers():
    cells = [" −1.5e1", "1 000", None, "NA", "45%", "1,250", "1_0", "٣", "1-2"]
    numbers, kinds = read_numbers(np.array(cells, dtype=object))
    np.testing.assert_array_equal(numbers, [-15, 1000, *[np.nan] * 7])
    assert kinds.tolist() == [NUMBER, NUMBER, BLANK, MISSING, DECORATED, DECORATED, WORD, WORD, WORD]


def test_a_model_takes_its_own_columns_from_any_rows(tmp_path):
    path = saved(tmp_path, "age,c,id,b,a\n40,,x1,99,1\n")
    rows = open_data(path, ColumnOptions(), variables=["a", "b", "c"])
    np.testing.assert_array_equal(next(rows.chunks()).values, [[1, 99, np.nan]])


def test_true_and_false_are_numbers_only_among_their_kind(tmp_path):
    binary = ratings() > 3
    assert_same(read(saved(tmp_path, binary.to_csv(index=False).upper())).set_axis(WORDS, axis=1), binary)
    assert_same(read(binary), binary)
    assert "'TRUE' in row 2" in refusal(saved(tmp_path, "a,b\n1,2\nTRUE,3\n4,1\n"))


def test_text_in_a_numeric_column_gives_row_column_and_value():
    frame = ratings().astype(object)
    frame.loc[6, "glad"] = "refused"
    assert "Column glad has 'refused' in row 7 " in refusal(frame)
    assert np.isnan(read(frame, na="refused").loc[7, "glad"])
    assert "'3%'" in refusal(ratings().assign(share="3%"))


def test_a_missing_code_is_not_analysed(tmp_path):
    pairs = zip([1, 2, 3, 4, 5, 1, 2, 3, 4, 5], [1, 2, 3, 4, -99.0, 2, 1, 4, 3, 5], strict=True)
    path = saved(tmp_path, "x,y\n" + "".join(f"{x},{y}\n" for x, y in pairs))
    assert "--na -99 to treat it as missing, or --not-na -99" in refusal(path)
    assert read(path, na="-99").corr().iloc[0, 1] == pytest.approx(0.871, abs=5e-4)
    assert read(path, not_na="-99").corr().iloc[0, 1] == pytest.approx(-0.440, abs=5e-4)


@pytest.mark.parametrize(
    ("low", "high", "codes"),
    [
        (1, 5, [9]),
        (1, 7, [9]),
        (0, 1, [9]),
        (1, 5, [-1]),
        (1, 5, [98, 99]),
        (0, 100, [999]),
        (0, 100, [-99]),
        (-3, 3, [-9]),
    ],
)
def test_codes_are_caught_on_any_scale(low, high, codes):
    frame = ratings(low, high)
    frame.loc[50 : 49 + len(codes), "glad"] = codes
    assert f"--na {','.join(map(str, codes))} " in refusal(frame)


def test_real_values_are_not_taken_for_codes():
    rng = np.random.default_rng(3)
    counts = pd.DataFrame(rng.negative_binomial(0.3, 0.03, (200, 8)), columns=WORDS).clip(upper=[30, *[500] * 7])
    counts.loc[5, "calm"] = 99
    marks = ratings(70, 90) / 10
    marks.loc[100] = 0
    no_middle = ratings(0, 3).replace({0: -2, 3: -1})
    for frame in (counts, marks, ratings(0, 99), ratings(-3, 3), ratings(0, 1) * 2 - 1, no_middle, ratings(1, 9, 12)):
        assert_same(read(frame), frame)


def test_a_person_is_not_taken_for_a_summary():
    for name in ("Max", "SD", "Sumner"):
        assert len(read(ratings(rows=20).set_axis([*"abcdefghijklmnopqrs", name]))) == 20
    kinds = ratings(rows=20)
    kinds.insert(0, "ability", ["High", "Average"] * 10)
    assert len(read(kinds)) == 20


def test_rounded_means_below_ratings_are_not_a_person():
    frame = read(pd.concat([ratings(), ratings().mean().round(1).add(0.1).to_frame().T], ignore_index=True))
    assert len(frame) == 200 and "totals_skipped" in frame.attrs["notices"]


def test_scores_do_not_slide_onto_other_people(fa, tmp_path):
    people = items("holzinger")[:50].set_axis(pd.Index([f"p{at:02}" for at in range(50)], name="id"))
    people.iloc[[1, 4], 2] = np.nan
    scores, complete = (
        fa("mdfa", saved(tmp_path, frame.to_csv()), "-m", 2, "--missing", "listwise", "--print", "scores").table
        for frame in (people, people.dropna())
    )
    assert list(scores.index) == list(people.index)
    assert scores.dropna().equals(complete)


def test_degenerate_columns_are_named(fa, tmp_path):
    six = items("holzinger").iloc[:, :6]
    fa("mdfa", saved(tmp_path, six.assign(x7=six.sum(axis=1)).to_csv()), "-m", 1).refused(1, "x1", "x6", "x7")
    six.loc[0, "x1"], six["x2"] = np.nan, [2, *[1] * 300]
    fa("mdfa", saved(tmp_path, six.to_csv()), "-m", 1).refused(1, "x2", "constant")


def test_a_total_among_the_data_stops():
    frame = ratings(rows=20).rename(index="p{}".format)
    assert "row 11 " in refusal(pd.concat([frame[:10], frame[:10].sum().to_frame("North Total").T, frame[10:]]))


@pytest.mark.parametrize("name", ["Unnamed: 0", "...1", "index", "X", "SEQN"])
def test_saved_row_numbers_of_a_subset_are_not_a_variable(tmp_path, name):
    rng = np.random.default_rng(0)
    measures = pd.DataFrame(rng.normal(size=(60, len(WORDS))).round(2), columns=WORDS)
    frame = measures.assign(**{name: rng.permutation(900)[:60]})[[name, *WORDS]]
    for index in (False, True):
        assert_same(read(saved(tmp_path, frame.to_csv(index=index))), measures)


def test_a_measure_may_be_called_index():
    assert "index" in read(ratings().rename(columns={"shy": "index"}))


@pytest.mark.parametrize("codes", [(7,), (7, 8), (7, 8, 9)])
def test_codes_that_start_at_seven(codes):
    frame = ratings()
    frame.iloc[: 2 * len(codes)] = np.repeat(codes, 2)[:, None] + 0 * frame.iloc[: 2 * len(codes)]
    assert f"--na {','.join(map(str, codes))} " in refusal(frame)
    assert_same(read(ratings(high=7, rows=12)), ratings(high=7, rows=12))


def test_a_background_question_in_full_is_not_an_item():
    assert "but not What is your gender?" in refusal(ratings().assign(**{"What is your gender?": ratings(1, 3).calm}))


def test_a_slip_in_an_item_shows_in_its_range():
    frame = ratings().set_axis([f"q{at}" for at in range(len(WORDS))], axis=1)
    frame.loc[3, "q2"] = 55
    assert "but not q2 (1 to 55)" in refusal(frame)


def test_a_short_question_beside_a_grid_of_items_is_not_one():
    grid = ratings().set_axis([f"Q1_{at}" for at in range(len(WORDS))], axis=1)
    assert pasted(refusal(grid.assign(Q2=ratings(1, 3).calm))) == "Q1_0:Q1_7"
    assert "Q2" in read(grid.assign(Q2=ratings(2, 5).calm))


def test_the_whole_of_an_appended_description_is_skipped(tmp_path):
    frame = ratings(rows=50)
    assert_same(read(saved(tmp_path, pd.concat([frame, frame.describe()]).to_csv())), frame)


def test_an_ordinary_last_row_under_long_tails_is_no_mean():
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(0, 3.5, (10_000, len(WORDS))), columns=WORDS)
    assert_same(read(frame), frame)


def test_skewed_measurements_are_no_block():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.lognormal(size=(200, len(WORDS))), columns=WORDS).assign(pH=rng.normal(7, 0.3, 200))
    assert_same(read(frame), frame)


@pytest.mark.parametrize("name", ["party_id", "ID", "subject", "status", "timestamp", "income"])
def test_a_name_alone_removes_no_item(tmp_path, name):
    rng = np.random.default_rng(0)
    counts = pd.DataFrame(rng.poisson(rng.uniform(1, 4, 8), (400, 8)), columns=WORDS)
    for table in (ratings(), ratings(0, 100), counts, ratings(rows=2000).sort_values("calm")):
        table = table.rename(columns={"calm": name})
        assert_same(read(saved(tmp_path, table.assign(StartDate="May", EndDate="May").to_csv(index=False))), table)


def test_a_column_lost_against_a_likely_wish_is_a_warning():
    def level(**columns):
        (notice,) = open_data(ratings().assign(**columns), ColumnOptions()).origin.notices[:1]
        return notice.level

    order = np.random.default_rng(0).permutation(200)
    assert level(town="Ely") == level(subject_id=order, case=order) == "note"
    assert level(rank=order) == level(school_id=order % 30 + 100) == level(why=["ill"] * 199 + [3]) == "warning"


def test_a_later_file_s_extra_columns_are_reported(tmp_path):
    first, second = saved(tmp_path, ratings().to_csv(index=False)), ratings().assign(keen=ratings().calm, town="Ely")
    (notice,) = open_data([first, saved(tmp_path, second.to_csv(index=False), "b.csv")], ColumnOptions()).origin.notices
    assert notice.level == "warning" and "keen, town of" in notice.message


def test_text_is_told_by_the_whole_column(tmp_path):
    frame = ratings(rows=2000).astype(object)
    late = frame.assign(shy=frame.shy.mask(frame.index < 400, "not asked"))
    for source in (late, saved(tmp_path, late.to_csv(index=False))):
        assert "Column shy has 'not asked' in row 1 " in refusal(source)
        assert read(source, na="not asked").shy.count() == 1600
    early = frame.assign(shy=frame.shy.mask(frame.index > 400, "a word"))
    assert list(read(early)) == WORDS[:-1]


@pytest.mark.parametrize(("low", "points", "rate"), [(1, 7, 0.55), (1, 9, 0.45), (0, 200, 0.35), (0, 200, 0.06)])
def test_the_tail_of_a_block_is_no_code(low, points, rate):
    steps = np.minimum(np.random.default_rng(0).geometric(rate, (60, len(WORDS))), points) - 1
    frame = pd.DataFrame(low + steps, columns=WORDS)
    top = {7: 7, 9: 9}.get(points, 9 if rate > 0.1 else 99)
    frame["calm"] = [top, *np.minimum(frame.calm[1:], top // 2 + 1)]
    assert_same(read(frame), frame)
    frame.loc[:1, "calm"] = 999
    assert "--na 999" in refusal(frame)


@pytest.mark.parametrize("label", ["NA", "null", "n/a"])
def test_a_group_that_looks_missing_is_named_and_can_be_kept(tmp_path, label):
    frame = ratings().assign(region=[label, "EU", "APAC", "EU"] * 50)
    path = saved(tmp_path, frame.to_csv(index=False))
    assert f"--not-na '{label}'" in read(path, carry=["region"]).attrs["notices"]["group_left_out"]
    for source, options in ((path, {"not_na": label}), (path, {"as_is": True}), (frame, {})):
        assert read(source, carry=["region"], **options).region.tolist() == frame.region.tolist()


@pytest.mark.parametrize("groups", [[1, 2, -99], ["north", "south", -99], [10, 20, 999]])
def test_a_code_is_no_group(fa, tmp_path, groups):
    path = saved(tmp_path, items("holzinger")[:300].assign(site=groups * 100).to_csv(index=False))
    fa("spi", path, "-m", 1, "--group-by", "site").refused(1, f"--na {groups[-1]} ")


@pytest.mark.parametrize(("value", "rows"), [(99, 1), (9, 60), (-99, 300)])
def test_scoring_never_stops_within_the_range_of_the_fit(value, rows):
    array = items("holzinger").to_numpy().round().clip(1, 5)
    array[0, 0] = value
    fit = fa_cli.efa(array, factors=1, correlation="pearson")
    frame = pd.DataFrame(array[:rows], columns=fit.model.variables)
    np.testing.assert_allclose(fa_cli.score(fit, frame).scores, fit.scores[:rows])
    with pytest.raises(fa_cli.DataError, match="na=9999"):
        fa_cli.score(fit, frame.replace(value, 9999))


def test_components_can_be_taken_of_rows_with_a_constant_sum():
    values = items("holzinger").to_numpy() + np.random.default_rng(0).uniform(0, 0.01, (301, 9))
    ranks = values.argsort(axis=1).argsort(axis=1) + 1.0
    for rows in (ranks, values / values.sum(axis=1, keepdims=True), values - values.mean(axis=1, keepdims=True)):
        sizes, vectors = np.linalg.eigh(np.corrcoef(rows.T))
        for source in (rows, np.cov(rows.T)):
            fit = fa_cli.efa(source, factors=1, method="pca", correlation="pearson")
            np.testing.assert_allclose(abs(fit.model.loadings[:, 0]), abs(vectors[:, -1]) * sizes[-1] ** 0.5, atol=1e-6)
        with pytest.raises(fa_cli.DataError, match="constant sum"):
            fa_cli.efa(rows, factors=1)
    with pytest.raises(fa_cli.DataError, match="is one a total"):
        fa_cli.efa(np.column_stack([values, values.sum(axis=1)]), factors=1, method="pca")


@pytest.mark.parametrize("forms", [[[0], [1]], [[0, 1], [1, 2], [0, 2]], [[0, 1], [2, 3]]])
def test_items_never_asked_together_are_not_to_be_dropped(forms):
    rows = items("holzinger").to_numpy().copy()
    for at, left_out in enumerate(forms):
        rows[at :: len(forms), left_out] = np.nan
    with pytest.raises(fa_cli.DataError, match="no row has both") as caught:
        fa_cli.efa(rows, factors=1, missing="pairwise")
    assert "--exclude" not in str(caught.value)


@pytest.mark.parametrize("points", [(4, 6, 8), (0, 2, 4, 6, 8), (0, 3, 6, 9), (1, 3, 5, 7), (0, 33, 66, 99)])
def test_a_scale_may_have_steps_above_one(points):
    frame = pd.DataFrame(np.random.default_rng(0).choice(points, (40, 4)), columns=WORDS[:4])
    assert_same(read(frame), frame)


@pytest.mark.parametrize(("points", "code"), [((1, 5), 9), ((1, 2, 3, 4, 5), -1), (range(11), -9)])
def test_one_code_among_few_rows_stops(points, code):
    frame = pd.DataFrame(np.random.default_rng(0).choice(points, (35, 6)), columns=WORDS[:6])
    frame.iloc[7, 1] = code
    assert f"--na {code} " in refusal(frame)
