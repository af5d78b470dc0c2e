"""Seeded property tests, on every command that reads rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import fa_cli
from tests.data import planted
from tests.test_contract import FITTERS, READERS, flags

pytestmark = pytest.mark.filterwarnings("ignore::fa_cli.FaWarning")


def seeded(examples):
    return settings(max_examples=examples, deadline=None, derandomize=True, database=None, phases=[Phase.generate])


@pytest.mark.parametrize("name", [*FITTERS, "vsp"])
@seeded(3)
@given(st.integers(0, 10_000))
def test_row_order_column_order_and_units_change_nothing(name, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(planted(rng, 200, 10, 2)[0], index=[f"r{at}" for at in range(200)]).add_prefix("q")
    other = rows.iloc[rng.permutation(200), rng.permutation(10)]
    if name != "vsp":
        units = 10.0 ** rng.integers(-6, 7, 10)
        other = (other + rng.uniform(-1e3, 1e3, 10)) * units
    first, second = (getattr(fa_cli, name)(each, **READERS[name] | {"factors": 2}) for each in (rows, other))
    np.testing.assert_allclose(second.loadings.loc[rows.columns], first.loadings, atol=1e-4)
    np.testing.assert_allclose(second.scores.loc[rows.index], first.scores, atol=1e-3)


_CELLS = st.one_of(
    *[st.integers(0, 4).map(str), st.floats(-3, 3, width=16).map(str)] * 20, st.sampled_from(["", "NA", "1e200", "x"])
)
_TABLES = st.integers(1, 6).flatmap(
    lambda width: st.lists(st.lists(_CELLS, min_size=width, max_size=width), min_size=1, max_size=14)
)


@pytest.mark.parametrize("name", [*READERS, "rotate"])
@seeded(25)
@given(_TABLES, st.integers(1, 2))
def test_any_small_table_gives_a_result_or_a_clean_error(fa, name, table, factors):
    text = "\n".join(map(",".join, [[f"q{at}" for at in range(len(table[0]))], *table]))
    options = READERS.get(name, {}) | ({"factors": factors} if name not in ("diagnose", "rotate") else {})
    outcome = fa(name, "-", *flags(options), "-v", stdin=text.encode())
    if outcome.code in (0, 3):
        assert "nan" not in outcome.out.lower().split()
    else:
        assert outcome.code in (1, 2), outcome.err
        outcome.refused(outcome.code)
