import re

import numpy as np
import pandas as pd
import pytest

import fa_cli
from tests.data import SAMPLES, items, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

HOLZINGER = items("holzinger")


@pytest.mark.parametrize(
    ("command", "options", "expected"),
    [
        ("diagnose", {}, {"scree", "factor_count"}),
        ("sparse", {"factors": 3}, {"loadings", "cardinality"}),
        ("penalized", {"factors": 3}, {"loadings", "penalty_path", "criterion_surface"}),
        ("spi", {"factors": 2, "method": "bonferroni"}, {"loadings", "intervals_F1", "intervals_F2", "score_map"}),
        ("vsp", {"factors": 3}, {"loadings", "scree", "pairs_Z", "pairs_Y"}),
    ],
)
def test_each_command_has_its_plots(tmp_path, command, options, expected):
    getattr(fa_cli, command)(HOLZINGER, **options, plots=tmp_path)
    assert {path.stem for path in tmp_path.glob("*.svg")} == expected


def test_a_report_is_the_same_from_the_fit_and_from_its_folder_and_shows_warnings(fa, tmp_path):
    assert fa("mdfa", SAMPLES / "harman74.csv", "-m", 7, "-o", tmp_path / "fit", "--report").code == 0
    assert fa("report", tmp_path / "fit", "-o", tmp_path / "page.html").code == 0
    page = (tmp_path / "page.html").read_text()
    assert page == (tmp_path / "fit" / "report.html").read_text()
    assert re.search('class="warning">.*Heywood case', page)


def test_only_files_that_fa_wrote_are_replaced(fa, tmp_path):
    fa_cli.mdfa(HOLZINGER, factors=3, out=tmp_path / "fit")
    outputs = ("-o", tmp_path / "page.html", "--plots", tmp_path, "--plot-format", "png")
    for _ in range(2):
        assert fa("report", tmp_path / "fit", *outputs).code == 0
    assert (tmp_path / "loadings.png").read_bytes().startswith(b"\x89PNG")
    (tmp_path / "page.html").write_text("mine")
    fa("report", tmp_path / "fit", *outputs).refused(1, "not written by fa")
    fa("report", tmp_path / "fit", "-o", tmp_path / "fit" / "scores.csv").refused(1, "is an input")
    assert (tmp_path / "page.html").read_text() == "mine"


def test_a_report_on_100_000_rows_stays_small(tmp_path):
    rows = pd.DataFrame(planted(np.random.default_rng(0), 100_000, 8, 2)[0])
    fa_cli.report(fa_cli.spi(rows, factors=2, method="bonferroni", response="normal"), out=tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 5e6
