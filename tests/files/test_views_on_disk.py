"""Reports, plots and JUnit files: an edited one is kept, and a stale one goes."""

import io
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image, PngImagePlugin

import fa_cli
from tests.data import items

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

ROWS = items("holzinger").iloc[:, :4]
RULES = {"converged": True}
WRITERS = {
    "page.html": lambda fit, folder: fa_cli.report(fit, out=folder / "page.html"),
    "report.html": lambda fit, folder: fa_cli.efa(ROWS, factors=1, out=folder, report=True),
    "loadings.svg": lambda fit, folder: fa_cli.report(fit, plots=folder),
    "loadings.png": lambda fit, folder: fa_cli.report(fit, plots=folder, plot_format="png"),
    "checks.xml": lambda fit, folder: fa_cli.check(fit, rules=RULES, junit=folder / "checks.xml"),
}


@pytest.fixture(scope="module")
def fit():
    return fa_cli.mdfa(ROWS, factors=1)


def views(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*.*") if path.suffix not in (".csv", ".json")}


@pytest.mark.parametrize("name", WRITERS)
def test_an_unedited_file_is_replaced_and_an_edited_one_is_not(fit, tmp_path, name, monkeypatch):
    # A JUnit file says how long its check took.
    monkeypatch.setattr("time.perf_counter", lambda: 0.0)
    path = tmp_path / name
    WRITERS[name](fit, tmp_path)
    content = path.read_bytes()
    WRITERS[name](fit, tmp_path)
    assert path.read_bytes() == content and views(tmp_path) == {name}
    if name.endswith("png"):
        Image.open(io.BytesIO(content)).verify()
    elif not name.endswith("html"):
        ElementTree.fromstring(content)
    for edited in (content + b"\n", content[:-200] + b"!" + content[-199:], content[: content.index(b"fa-cli result")]):
        path.write_bytes(edited)
        with pytest.raises(fa_cli.DataError, match="changed since"):
            WRITERS[name](fit, tmp_path)
        assert path.read_bytes() == edited


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_of_the_first_release_is_kept_aside(fit, tmp_path, name):
    if name.endswith("png"):
        (details := PngImagePlugin.PngInfo()).add_text("Software", "Written by fa-cli")
        Image.new("L", (2, 2)).save(tmp_path / name, pnginfo=details)
    else:
        (tmp_path / name).write_text("<a><!--Written by fa-cli-->perhaps edited</a>")
    old = (tmp_path / name).read_bytes()
    (tmp_path / f"{name}.bak").write_text("mine")
    WRITERS[name](fit, tmp_path)
    assert (tmp_path / f"{name}.bak1").read_bytes() == old != (tmp_path / name).read_bytes()
    assert (tmp_path / f"{name}.bak").read_text() == "mine"


def test_a_new_result_takes_away_the_views_of_the_one_that_it_replaces(fit, tmp_path):
    out = tmp_path / "out"
    fa_cli.save(fit, out)
    fa_cli.report(out, out=out / "report.html", plots=out / "plots")
    fa_cli.report(out, out=out / "page.html")
    fa_cli.save(fit, out)
    assert views(out) == {"report.html", "page.html", "plots/loadings.svg"}
    shutil.copytree(out, tmp_path / "copy")
    shutil.move(tmp_path / "copy", out / "copy")
    shutil.copy(out / "page.html", out / "sent.html")
    fa_cli.check(fit, rules=RULES, junit=out / "other.xml")
    fa_cli.efa(ROWS.head(200), factors=1, out=out)
    assert views(out) == {"sent.html", "other.xml", "copy/report.html", "copy/page.html", "copy/plots/loadings.svg"}


def test_plots_of_an_earlier_run_go_unless_the_user_made_them_their_own(fit, tmp_path):
    fa_cli.vsp(ROWS, factors=2, plots=tmp_path)
    shutil.copy(tmp_path / "scree.svg", tmp_path / "figure1.svg")
    (tmp_path / "pairs_Y.svg").write_bytes((tmp_path / "pairs_Y.svg").read_bytes().replace(b"F1", b"Size"))
    (tmp_path / "mine.svg").write_text("<svg/>")
    fa_cli.report(fit, plots=tmp_path, plot_format="png")
    fa_cli.report(fit, plots=tmp_path)
    assert views(tmp_path) == {"figure1.svg", "pairs_Y.svg", "mine.svg", "loadings.png", "loadings.svg"}


def test_only_the_command_line_has_a_default_page(fa, fit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fa_cli.save(fit, "fit")
    report = fa_cli.report("fit")
    assert report.fit["written"] == [] and views(tmp_path) == set()
    assert "<h1>Matrix decomposition" in report.html and "&lt;h1&gt;Matrix decomposition" in report._repr_html_()
    assert fa("report", "fit").code == 0 and views(tmp_path) == {"report.html"}
