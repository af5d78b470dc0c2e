"""Every example in the README, the docs, configs/ and `--help` runs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fa_cli.cli.commands import COMMANDS
from tests.cli_reference import reference
from tests.data import ROOT, planted

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_SHELL_SYNTAX = re.compile(r"[|<>;&$`]")


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    for name in ("sample_data", "configs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def run_shell(fa, block):
    """Plain `fa` lines run in this process, which saves a start-up each."""
    lines = [line for line in block.replace("\\\n", " ").split("\n") if line.strip() and not line.startswith("#")]
    if all(line.startswith("fa ") and not _SHELL_SYNTAX.search(line.split("  #")[0]) for line in lines):
        for line in lines:
            outcome = fa(*shlex.split(line, comments=True)[1:])
            assert outcome.code == 0, f"{line}\n{outcome.err}"
    else:
        done = subprocess.run(["bash", "-e", "-o", "pipefail", "-c", block], capture_output=True, text=True)
        assert done.returncode == 0, f"{block}\n{done.stderr}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if _BLOCK.search(page.read_text())], ids=lambda page: page.stem
)
def test_the_examples_of_a_page_run_in_order(fa, scratch, page):
    names = {}
    for language, block in _BLOCK.findall(page.read_text()):
        if language == "sh":
            run_shell(fa, block)
        else:
            exec(block, names)


def test_the_examples_in_help_run(fa, scratch):
    run_shell(fa, "fa efa sample_data/bfi.csv -m 5 --columns A1:O5 -o out/approved")
    for command in COMMANDS.values():
        run_shell(fa, "\n".join(command.examples))


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "cli.md").read_text() == reference(), "Run: make reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("config", sorted((ROOT / "configs").glob("*.yaml")), ids=lambda config: config.stem)
def test_each_config_runs(fa, scratch, config):
    command = config.stem.split("-")[0]
    if command == "checks":
        run_shell(fa, f"fa efa sample_data/bfi.csv -m 5 --columns A1:O5 -o fit\nfa check fit --rules {config}")
    elif config.stem in ("spi-coffee", "spi-paper"):
        # Its data do not ship, so planted rows stand in under the same names.
        names = ["Aroma", "Flavor", "Aftertaste", "Acidity", "Body", "Balance", "Uniformity", "Clean.Cup", "Sweetness"]
        rows = pd.DataFrame(planted(np.random.default_rng(0), 200, 9, 1)[0], columns=names)
        rows.assign(**{"Country.of.Origin": [f"c{at % 40}" for at in range(200)]}).to_csv("coffee.csv", index=False)
        run_shell(fa, f"fa spi coffee.csv -c configs/{config.name}")
    else:
        run_shell(fa, f"fa {command} -c configs/{config.name}")
