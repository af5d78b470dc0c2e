"""What SPSS, Stata, SAS, Excel, Arrow and Matrix Market files know is used, and their oddities are not misread."""

import bz2
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from openpyxl import Workbook
from pyarrow import parquet

import fa_cli
from fa_cli.files.reading import open_array
from fa_cli.schema.settings.input import ColumnOptions
from tests.reading import assert_same, ratings_of, read, refusal, saved

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

ITEMS = ratings_of(300, 6)
SCALE = dict(enumerate(["Ei koskaan", "Harvoin", "Joskus", "Usein", "Aina"], 1))


def labelled(folder, frame, labels, form="sav", **more):
    each = {name: labels for name in frame if name[0] == "q"}
    getattr(pyreadstat, f"write_{form}")(frame, str(folder / "data"), variable_value_labels=each, **more)
    return folder / "data"


@pytest.mark.parametrize("form", ["sav", "dta"])
@pytest.mark.parametrize(
    ("labels", "code", "share"),
    [
        (SCALE | {6: "Don’t know / refused"}, 6, 0.002),
        (SCALE | {0: "N/A"}, 0, 0.002),
        ({1: "Ei koskaan", 5: "Aina", 6: "En osaa sanoa"}, 6, 0.002),
        (SCALE | {6: "En osaa sanoa"}, 6, 0.05),
        (SCALE | {0: "Ei koske minua"}, 0, 0.05),
        ({6: "わからない"}, 6, 0.1),
    ],
)
def test_a_labelled_non_answer_stops(tmp_path, form, labels, code, share):
    is_code = np.random.default_rng(2).random(ITEMS.shape) < share
    path = labelled(tmp_path, ITEMS.mask(is_code, code), labels, form)
    assert f"--na {code} " in refusal(path)
    assert_same(read(path, na=str(code)), ITEMS.mask(is_code))
    for options in ({"not_na": str(code)}, {"as_is": True}):
        assert_same(read(path, **options), ITEMS.mask(is_code, code))


@pytest.mark.parametrize(
    "labels",
    [
        SCALE,
        {1: "Low", 5: "High"},
        {1: "Low", 3: "Middle", 5: "High"},
        {5: "5 or more"},
        SCALE | {3: "Don't know", 9: "Refused"},
    ],
)
def test_labels_of_real_ratings_do_not_stop(tmp_path, labels):
    for seed, rows in enumerate((30, 100, 1000)):
        items = ratings_of(rows, 6, seed=seed)
        items["q2"] = 6 - items.q2
        assert_same(read(labelled(tmp_path, items, labels)), items)


def test_a_code_that_is_a_rating_elsewhere_is_named_by_its_label(tmp_path):
    is_code = np.random.default_rng(2).random(ITEMS.shape) < 0.1
    longer = ratings_of(300, 3, 7).add_prefix("b")
    path = labelled(tmp_path, ITEMS.mask(is_code, 6).join(longer), SCALE | {6: "No opinion"})
    assert '--na "No opinion"' in refusal(path)
    assert_same(read(path, na="no opinion"), ITEMS.mask(is_code).join(longer))


@pytest.mark.parametrize(("width", "slots"), [(3, 1), (20, 3), (255, 32), (300, 38), (600, 76)])
def test_the_weight_of_an_spss_file_is_not_ignored(tmp_path, width, slots):
    frame = ITEMS.assign(wt=[1.0, 2.5] * 150)[["q1", "wt", *ITEMS.columns[1:]]]
    frame.insert(0, "remark", "x" * width)
    content = bytearray(labelled(tmp_path, frame, SCALE).read_bytes())
    assert struct.unpack_from("<i", content, 68)[0] == slots + 7
    struct.pack_into("<i", content, 76, slots + 2)
    path = saved(tmp_path, bytes(content))
    for options in ({}, {"columns": "q*"}):
        result = fa_cli.efa(path, factors=1, **options)
        assert result.settings["weights"] == "wt" and "declared_weight" in [each.code for each in result.notices]
        expected = fa_cli.efa(frame.drop(columns="remark"), factors=1, weights="wt")
        np.testing.assert_allclose(result.loadings, expected.loadings)
        assert "wt as its weights, and this command takes none" in refusal(path, **options)
    for options in ({"exclude": "wt"}, {"as_is": True}):
        assert_same(found := read(path, **options), ITEMS)
        assert "not used" in found.attrs["notices"]["weight_ignored"]


def test_the_weight_of_a_stata_file_is_not_ignored(tmp_path):
    ITEMS.assign(wt=[1.0, 2.5] * 150).to_stata(tmp_path / "a", write_index=False, version=114)
    content = (tmp_path / "a").read_bytes()
    # Characteristics follow the header and the descriptions of the seven columns.
    at, entry = (
        109 + 7 * (1 + 33 + 2 + 49 + 33 + 81) + 2,
        b"_dta".ljust(33, b"\0") + b"_svy_wvar".ljust(33, b"\0") + b"wt\0",
    )
    path = saved(tmp_path, content[:at] + struct.pack("<bi", 1, len(entry)) + entry + content[at:])
    assert "--exclude 'wt'" in refusal(path)
    assert_same(read(path, exclude="wt"), ITEMS)
    unit = entry.replace(b"_svy_wvar", b"_svy_su1\0")
    path = saved(tmp_path, content[:at] + struct.pack("<bi", 1, len(unit)) + unit + content[at:])
    with pytest.raises(fa_cli.DataError, match="2 clusters"):
        fa_cli.efa(path)
    with pytest.raises(fa_cli.DataError, match="do not all declare the same cluster"):
        fa_cli.efa([tmp_path / "a", path], columns="q*")


@pytest.mark.parametrize("form", ["sav", "dta", "xport"])
def test_item_texts_reach_the_report_and_survive_rotation(fa, tmp_path, form):
    texts = {name: f"I <b>like</b> {name}" for name in ITEMS.columns[1:]}
    getattr(pyreadstat, f"write_{form}")(ITEMS, str(tmp_path / "data"), column_labels=texts)
    assert fa("efa", tmp_path / "data", "-m", 2, "-o", tmp_path / "fit").code == 0
    assert fa("rotate", tmp_path / "fit", "-o", tmp_path / "rotated").code == 0
    assert fa_cli.load(tmp_path / "rotated").data.item_texts == texts
    assert fa("report", tmp_path / "rotated", "-o", tmp_path / "page.html").code == 0
    assert (tmp_path / "page.html").read_text().count("I &lt;b&gt;like&lt;/b&gt; q4</td>") == 1


@pytest.mark.parametrize("form", ["sav", "dta", "binary", "string"])
def test_bad_bytes_in_an_unused_column_do_no_harm(tmp_path, form):
    frame, path = ITEMS.assign(remark="abXYcd", site=["Zoë", "Åse"] * 150), tmp_path / "data"
    if form in ("sav", "dta"):
        path.write_bytes(labelled(tmp_path, frame, SCALE, form).read_bytes().replace(b"XY", b"\xff\xc3"))
    else:
        cells = pa.array([b"ab\xff\xc3"] * 300).view(getattr(pa, form)())
        parquet.write_table(pa.table(frame).set_column(6, "remark", cells).replace_schema_metadata(), path)
    found = read(path, carry=["site"])
    assert_same(found.drop(columns="site"), ITEMS)
    assert found.site.tolist()[:2] == ["Zoë", "Åse"]


@pytest.mark.parametrize("form", ["bz2", "zstd", "lz4", "feather", "xport", "sas7bdat", "stata 8", "stata 7"])
def test_valid_formats_are_read(tmp_path, form):
    frame, path = ITEMS.mask(np.eye(300, 6, dtype=bool)), tmp_path / "data"
    text = frame.to_csv(index=False).encode()
    if form == "bz2":
        path.write_bytes(bz2.compress(text, 1))
    elif form in ("zstd", "lz4"):
        path.write_bytes(pa.compress(text, form, asbytes=True))
        assert "Cannot read" in refusal(saved(tmp_path, path.read_bytes()[:-40]))
    elif form == "feather":
        frame.to_feather(path)
    elif form.startswith("stata"):
        header = struct.pack("<4bhi", 113 if form == "stata 8" else 110, 2, 1, 0, 6, 300) + bytes(81 + 18)
        names = b"".join(name.encode().ljust(33, b"\0") for name in ITEMS)
        columns = (b"\xff" if form == "stata 8" else b"d") * 6 + names + bytes(14) + b"%9.0g".ljust(12, b"\0") * 6
        path.write_bytes(header + columns + bytes(6 * (33 + 81) + 5) + frame.fillna(2.0**1023).to_numpy().tobytes())
    elif hasattr(pyreadstat, f"write_{form}"):
        getattr(pyreadstat, f"write_{form}")(frame, str(path))
    else:
        pytest.skip("This pyreadstat cannot write the format")
    assert_same(read(path), frame)


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    for at in range(13):
        ITEMS[25 * at : 25 * at + 25].to_parquet(folder / f"part.{at}.parquet", index=False)
    (folder / "_SUCCESS").touch()
    assert_same(read(folder), ITEMS)
    ITEMS.iloc[:, 1:].to_parquet(folder / "part.13.parquet")
    assert "other columns" in refusal(folder)
    sites = ["Köln"] * 100 + ["Oslo"] * 200
    ITEMS.assign(site=sites).to_parquet(tmp_path / "split", partition_cols=["site"])
    found = read(tmp_path / "split", carry=["site"])
    assert_same(found.drop(columns="site"), ITEMS)
    assert found.site.tolist() == sites


@pytest.mark.parametrize(("start", "step", "name"), [(1001, 1, "pid"), (5000, -2, None), (0, 10, "case")])
def test_ids_in_a_parquet_range_index_are_kept(tmp_path, monkeypatch, start, step, name):
    monkeypatch.setattr("fa_cli.files.reading.sources.columnar.BLOCK_CELLS", 1)
    ids = pd.RangeIndex(start, start + 1200 * step, step, name=name)
    ratings_of(1200, 4).set_axis(ids).to_parquet(tmp_path / "data")
    assert read(tmp_path / "data").index.tolist() == [str(each) for each in ids]


def workbook(folder, change, frame=ITEMS, edit=lambda xml: xml):
    book = Workbook()
    for row in [list(frame), *frame.to_numpy().tolist()]:
        book.active.append(row)
    change(book.active)
    book.save(folder / "plain.xlsx")
    with zipfile.ZipFile(folder / "plain.xlsx") as plain, zipfile.ZipFile(folder / "data.xlsx", "w") as edited:
        for name in plain.namelist():
            edited.writestr(name, edit(plain.read(name).replace(b"<v></v>", b"<v />").replace(b"<v/>", b"<v />")))
    return folder / "data.xlsx"


@pytest.mark.parametrize("value", [b"<v />", b"", b"<v>0</v>"])
def test_a_formula_without_a_saved_value_stops(tmp_path, value):
    path = workbook(
        tmp_path, lambda sheet: sheet.cell(280, 3, "=6-A280"), edit=lambda xml: xml.replace(b"<v />", value)
    )
    assert "formula in cell C280" in refusal(path)
    assert_same(read(path, exclude="q3"), ITEMS.drop(columns="q3"))


def test_saved_values_of_formulas_are_read(tmp_path):
    def edit(xml):
        empty = xml.replace(b'<c r="A3"><f>B3</f><v />', b'<c r="A3" t="str"><f>B3</f><v></v>')
        return empty.replace(b"<v />", b"<v>4</v>")

    path = workbook(tmp_path, lambda sheet: (sheet.cell(2, 1, "=2+2"), sheet.cell(3, 1, "=B3")), edit=edit)
    np.testing.assert_array_equal(read(path).q1[:2], [4, np.nan])


@pytest.mark.parametrize(
    ("rows", "count"), [([5], "1 row "), (range(2, 302, 2), "150 rows"), (range(292, 400), "10 rows")]
)
def test_hidden_rows_are_counted(tmp_path, rows, count):
    path = workbook(tmp_path, lambda sheet: [setattr(sheet.row_dimensions[at], "hidden", True) for at in rows])
    assert_same(found := read(path), ITEMS)
    assert count in found.attrs["notices"]["hidden_rows"]


@pytest.mark.parametrize(("labels", "column"), [(["N", "S", "W"], "A"), ([10, 20, 30], "A"), (["Å", "é", "ü"], "G")])
def test_a_merged_label_fills_its_range(tmp_path, labels, column):
    frame = ITEMS.copy()
    frame.insert(ord(column) - ord("A"), "site", np.repeat(labels, 100))
    path = workbook(
        tmp_path, lambda sheet: [sheet.merge_cells(f"{column}{at}:{column}{at + 99}") for at in (2, 102, 202)], frame
    )
    assert read(path, carry=["site"]).site.tolist() == frame.site.astype(str).tolist()


def market(folder, kind, body):
    return open_array(saved(folder, f"%%MatrixMarket matrix {kind}\n% Made by hand\n{body}"), ColumnOptions()).values


@pytest.mark.parametrize("value", ["1.5D+02", "15d1", "1500.D-01", "1.5E2"])
def test_fortran_exponents(tmp_path, value):
    assert market(tmp_path, "coordinate real general", f"2 2 1\n2 1 {value}\n").toarray().tolist() == [[0, 0], [150, 0]]
    assert market(tmp_path, "array real symmetric", f"2 2\n1\n{value}\n-3\n").tolist() == [[1, 150], [150, -3]]


@pytest.mark.parametrize(
    ("kind", "body", "words"),
    [
        ("coordinate real symmetric", "2 2 2\n2 1 2\n1 2 2\n", "both triangles"),
        ("coordinate pattern symmetric", "2 2 2\n2 1\n1 2\n", "both triangles"),
        ("coordinate integer skew-symmetric", "2 2 2\n2 1 2\n1 2 -2\n", "both triangles"),
        ("coordinate real general", "9 9 900000000\n1 1 1\n", "cut short"),
        ("coordinate real general", "2 2 2\n1 1 1\n2 2", "cut short"),
        ("array real general", "30000 30000\n1\n", "cut short"),
        ("coordinate pattern general", "2 2 1\n1 1 7\n", "declares 2 numbers"),
        *(
            ("coordinate real general", f"2 2 1\n1 1 {cell}\n", "not a number")
            for cell in ("1.5+02", "1.234.567", "2x")
        ),
    ],
)
def test_odd_matrix_market_files_stop(tmp_path, kind, body, words):
    assert words in refusal(body, lambda body: market(tmp_path, kind, body))


@pytest.mark.skipif(sys.platform != "linux", reason="Needs a limit on address space")
def test_a_truncated_matrix_is_refused_under_a_memory_cap(tmp_path):
    path = saved(tmp_path, "%%MatrixMarket matrix coordinate real general\n9 9 900000000\n1 1 1\n")
    command = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh", sys.executable, "-m", "fa_cli", "vsp", path, "-m", "1"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1 and "cut short" in done.stderr


@pytest.mark.parametrize("form", ["csv", "parquet", "frame"])
@pytest.mark.parametrize("rows", [60, 6000])
def test_accented_labels_come_out_as_they_went_in(tmp_path, form, rows):
    sites = ["Zoë", "Ångström", "서울"] * (rows // 3)
    frame = ratings_of(rows, 3).add_suffix("é").assign(id=[f"é{at}ñ" for at in range(rows)], site=sites)
    if form != "frame":
        getattr(frame, f"to_{form}")(tmp_path / "data", index=False)
    found = read(frame if form == "frame" else tmp_path / "data", carry=["site"], id="id")
    assert (found.columns[0], found.site.tolist(), found.index.tolist()) == ("q1é", sites, frame.id.tolist())


@pytest.mark.parametrize("seed", range(3))
def test_a_liking_for_the_ends_of_the_scale_is_no_non_answer(tmp_path, seed):
    rng = np.random.default_rng(seed)
    liking = rng.lognormal(0, 0.8, (3000, 1))
    latent = liking * (1 + 0.5 * rng.normal(size=(3000, 1)) + 0.87 * rng.normal(size=(3000, 10)))
    items = pd.DataFrame(1 + np.digitize(latent, [-1.3, -0.4, 0.4, 1.3])).add_prefix("q")
    assert_same(read(labelled(tmp_path, items, SCALE)), items)
