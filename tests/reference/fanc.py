"""Remake fanc.csv: every cell of fanc's default grid (2.3.11, seed 1), by benchmarks/peers/fanc.R.

Run `python -m tests.reference.fanc`.
"""

import pandas as pd

from benchmarks.fanc import fanc
from tests.data import FACTORS, REFERENCE

if __name__ == "__main__":
    cells = {(name, oblique): fanc(name, oblique)[1] for name in sorted(FACTORS) for oblique in (True, False)}
    table = pd.concat(cells, names=["data", "oblique", "cell"]).droplevel("cell")
    table.to_csv(REFERENCE / "fanc.csv", float_format="%.10g")
