import io
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from fa_cli.cli.app import run
from tests.data import ROOT


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    @property
    def table(self):
        assert self.code == 0, self.err
        return pd.read_csv(io.StringIO(self.out), index_col=0)

    def refused(self, code, *words):
        """Assert a short, clean error with this exit code and these words."""
        assert self.code == code, self.err or self.out
        assert self.out == "" or list(json.loads(self.out)) == ["error"]
        assert self.err.startswith("Error: ") and len(self.err.strip().split("\n")) <= 2, self.err
        for word in words:
            assert word in self.err, self.err


def command_line(*arguments, stdin=b""):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True), io.StringIO()
    earlier, sys.stdin = sys.stdin, io.TextIOWrapper(io.BytesIO(stdin))
    try:
        with redirect_stdout(out), redirect_stderr(err):
            code = run([str(argument) for argument in arguments])
    finally:
        sys.stdin = earlier
    return Outcome(code, out.buffer.getvalue().decode(), err.getvalue())


@pytest.fixture(scope="session")
def fa():
    """Run `fa` in this process: `fa("mdfa", path, "-m", 3, "--json").json`."""
    return command_line


@pytest.fixture(autouse=True)
def from_the_project_root(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    import scipy.linalg  # noqa: F401  (loaded first, so that its own BLAS is limited too)

    with threadpool_limits(1):
        yield
