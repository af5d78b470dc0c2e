"""Reports in each format, the methods paragraph, and a Result in a notebook."""

import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot

import fa_cli
from fa_cli.views.report.methods import _wording, methods
from tests.data import SAMPLES, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

ROWS, BFI = items("holzinger"), items("bfi")
TEXTS = {
    "x1": "R&D is 100% a_b | c",
    "x2": "<b>x</b> &amp; y < z",
    "x3": r"\input{secret} $1 or $2 #3 ~^",
    "x4": '[a](b) *c* `d` -- "e" www.f.org',
    "x5": "Größe, 中文; α",
}


@pytest.fixture(scope="module")
def fit():
    return fa_cli.efa(ROWS, factors=3, names="Verbal,Visual,Speed", labels=TEXTS)


def written(tmp_path, name, *results, **options):
    fa_cli.report(*results, out=tmp_path / name, **options)
    return (tmp_path / name).read_text()


def tables_in(html):
    """Each as rows of cells, with bold ones between asterisks."""
    html = re.sub(r"</?(b|strong)>", "**", html)
    return [
        [
            [unescape(re.sub("<.*?>", "", cell)) for cell in re.findall(r"(?s)<t[dh]\b.*?>(.*?)</t[dh]>", row)]
            for row in rows
        ]
        for rows in (re.findall(r"(?s)<tr>.*?</tr>", table) for table in re.findall(r"(?s)<table>.*?</table>", html))
    ]


def test_the_loadings_are_sorted_rounded_and_bold_and_texts_stay_text(fit, tmp_path):
    from_markdown = MarkdownIt("commonmark").enable("table").render(written(tmp_path, "a.md", fit))
    header, *rows = tables_in(written(tmp_path, "a.html", fit))[0]
    assert tables_in(from_markdown)[0] == [header, *rows]
    assert header == ["Item", "Wording", "Verbal", "Visual", "Speed", "h²"]
    assert [row[0] for row in rows] == ["x5", "x4", "x6", "x3", "x1", "x2", "x7", "x8", "x9"]
    for name, text, *cells in rows:
        values = [*fit.loadings.loc[name], fit.uniquenesses.loc[name, "communality"]]
        plain = [f"{value:z.2f}".replace("0.", ".") for value in values]
        assert cells == [f"**{cell}**" if abs(float(cell)) >= 0.3 else cell for cell in plain[:3]] + plain[3:]
        assert text == TEXTS.get(name, "")


def test_latex_has_no_command_from_a_text_and_compiles(fit, tmp_path):
    scales = fa_cli.scale(ROWS, keys={"[a] & b": "x1:x3", "*c%": "x4:x9"}, labels=TEXTS)
    text = written(tmp_path, "a.tex", fit, scales)
    assert r"R\&D is 100\% a\_b \textbar{} c" in text and r"\textbackslash{}input\{secret\} \$1" in text
    assert r"\input" not in text and text.count(r"\begin{longtable}") == text.count(r"\caption")
    if shutil.which("pdflatex"):
        done = subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, timeout=120)
        assert done.returncode == 0, done.stdout[-500:]


@pytest.mark.parametrize("name", ["a.md", "a.tex"])
def test_an_edited_file_is_not_replaced(fit, tmp_path, name):
    text = written(tmp_path, name, fit)
    assert written(tmp_path, name, fit) == text
    (tmp_path / name).write_text(text.replace("Verbal", "Words"))
    with pytest.raises(fa_cli.DataError, match="changed since"):
        written(tmp_path, name, fit)


@pytest.mark.parametrize(
    "content",
    [
        "x1,I like it a lot\nx2,I like it a bit\n",
        'Codebook\n\nno;item;scale;text\n1;X1;a;"I like it\na lot"\n2;x2;a;I like it a bit\n',
        "\ufeffx1\tI like it a lot\r\nx2\tI like it a bit\r\n",
    ],
)
def test_labels_come_from_a_codebook_as_people_keep_one(tmp_path, content):
    (tmp_path / "labels.csv").write_text(content, newline="")
    result = fa_cli.scale(ROWS, columns="x1:x3", labels=tmp_path / "labels.csv")
    assert result.data.item_texts == {"x1": "I like it a lot", "x2": "I like it a bit"}


def test_a_typed_text_keeps_its_commas_and_answers_are_not_taken_for_texts(tmp_path):
    for content in (
        "x1,Cold, far\nx2,Warm\n",
        'x1,"Cold, far",1 = no to 6 = yes\nx2,Warm and near to me,1 = no to 6 = yes\n',
    ):
        (tmp_path / "labels.csv").write_text(content)
        assert fa_cli.scale(ROWS, columns="x1:x3", labels=tmp_path / "labels.csv").data.item_texts["x1"] == "Cold, far"


def test_the_folder_of_a_batch_gives_the_report_of_each_run(fa, tmp_path):
    assert fa("scale", SAMPLES / "bfi.csv", "--columns", "N*", "--by", "gender", "-o", tmp_path / "by").code == 0
    text = written(tmp_path, "a.md", tmp_path / "by")
    assert text.count("*Item Statistics*") == text.count("*Percentages of Each Answer*") == 2


def test_several_results_share_one_file_and_a_table_of_their_fit(fa, fit, tmp_path):
    fit.save(tmp_path / "three")
    fa_cli.efa(ROWS, factors=2, out=tmp_path / "two")
    folders = tmp_path / "three", tmp_path / "two"
    assert fa("report", *folders, "-o", tmp_path / "a.md", "--plots", tmp_path / "plots").code == 0
    text = (tmp_path / "a.md").read_text()
    numbers = [int(each) for each in re.findall(r"\*\*Table (\d+)", text)]
    assert numbers == list(range(1, len(numbers) + 1)) and text.count("# References") == 1
    assert f"| three | {fit.fit['chi_square']:.2f} | 12 |" in text and (tmp_path / "plots/two/loadings.svg").exists()
    fa("report", *folders, "-o", tmp_path / "a.docx").refused(2, "paste into Word")
    (tmp_path / "other.csv").write_text("q1,Words\n")
    fa("report", *folders, "--labels", tmp_path / "other.csv").refused(2, "names such as x1")


@pytest.mark.parametrize(
    ("command", "data", "options", "said", "unsaid"),
    [
        ("efa", BFI, {}, ["2,800 cases", "in 364 cases", "EM", "5 factors", "chosen from", "oblimin"], ["bootstrap"]),
        (
            "efa",
            BFI,
            {"factors": 2, "missing": "listwise", "correlation": "polychoric", "method": "minres", "rotation": "none"},
            ["2,436 cases", "364 more cases", "Polychoric", "minimizing", "posterior"],
            ["Pearson", "EM", "rotated", "chosen from"],
        ),
        ("efa", ROWS, {"factors": 2, "method": "pca"}, ["2 components"], ["χ²", "Factor scores", "general"]),
        ("mdfa", SAMPLES / "harman74.csv", {"factors": 4}, ["matrix of 24", "varimax"], ["χ²", "cases", "scores"]),
        ("sparse", ROWS, {"factors": 3, "cardinality": 12, "oblique": False}, ["set to 12", "uncorrelated"], ["RIC"]),
        ("cfa", BFI, {"model": "N =~ N1 + N2 + N3 + N4", "estimator": "mlr"}, ["MLR", "full-inf", "Yuan"], ["rotat"]),
        ("scale", BFI, {"keys": "E: [-E1, E3]", "scores": "sum"}, ["were E1", "prorated", "pairwise"], ["ω"]),
    ],
)
def test_the_method_says_what_was_done_and_nothing_else(command, data, options, said, unsaid):
    paragraph, cited = methods(getattr(fa_cli, command)(data, **options))
    assert (
        [words for words in said if words not in paragraph] == [words for words in unsaid if words in paragraph] == []
    )
    assert len(cited) == len(re.findall(r", \d{4}[;)]", paragraph)) and "{" not in paragraph


def test_every_work_is_cited_and_has_its_own_authors_and_year():
    sentences = " ".join(_wording()["sentences"].values())
    for work, reference in _wording()["references"].items():
        authors, year = work.replace(" et al.", "").split(", ")
        assert work in sentences and f"({year})" in reference and all(own in reference for own in authors.split(" & "))


def test_a_shortened_list_keeps_each_factors_weakest_items():
    rows = pd.DataFrame(planted(np.random.default_rng(0), 500, 90, 3, crossed=0)[0]).add_prefix("q")
    rows["q7"] += 3 * np.random.default_rng(1).standard_normal(500)
    keys = {f"f{k}": list(rows)[30 * k : 30 * k + 30] for k in range(3)}
    model = "\n".join(f"{name} =~ {' + '.join(own)}" for name, own in keys.items())
    for result in (fa_cli.efa(rows, factors=3), fa_cli.scale(rows, keys=keys), fa_cli.cfa(rows, model=model)):
        assert re.search(r"\bq7 +-?0\.| q7 +-?\d", result.summary()) and result.summary().count("more (-v") == 3


def test_a_result_shows_itself_in_a_notebook_and_draws_on_given_axes(fit):
    html = fit._repr_html_()
    assert tables_in(html)[0][0][:3] == ["Item", "Wording", "Verbal"] and "<b>x</b>" not in html and "<body" not in html
    assert repr(fit.summary()) == fa_cli.summary(fit)
    figure, (left, right) = pyplot.subplots(1, 2)
    assert fit.plot("scree", left) is left and fit.plot(ax=right) is right and pyplot.get_fignums() == [figure.number]
    np.testing.assert_allclose(left.lines[0].get_ydata(), fit.eigenvalues["correlation_eigenvalue"])
    assert fit.plot("loadings").figure is pyplot.gcf() is not figure
    with pytest.raises(fa_cli.UsageError, match="It has: scree, loadings"):
        fit.plot("path")
    with pytest.raises(fa_cli.UsageError, match="several panels"):
        fa_cli.diagnose(ROWS).plot("factor_count", left)
    pyplot.close("all")
