"""The data sets and models of tests/reference/cfa.R, and planted ones."""

import json
from functools import cache

import numpy as np
import pandas as pd

from tests.data import REFERENCE, SAMPLES

THREE = "visual =~ x1 + x2 + x3\ntextual =~ x4 + x5 + x6\nspeed =~ x7 + x8 + x9"
CUTS = {"symmetric": (-1.2, -0.4, 0.4, 1.2), "ceiling": (-1.9, -1.3, -0.7, 0), "binary": (0.3,)}


@cache
def reference():
    return json.loads((REFERENCE / "cfa.json").read_text())


def data_set(name):
    if name == "harman74":
        return SAMPLES / "harman74.csv"
    if name == "mixed_gaps":
        return data_set("mixed").mask(data_set("gaps").isna())
    rows = pd.read_csv(SAMPLES / f"{'holzinger' if name in ('gaps', 'mixed') else name}.csv")
    if name == "gaps":
        row = np.arange(1, 302)
        for j in range(2, 10):
            rows.loc[((row * j + j) % 11 == 0) | ((4 <= j <= 6) & (rows["x1"] < 4) & ((row + j) % 2 == 0)), f"x{j}"] = (
                None
            )
    if name == "mixed":
        for item, cuts in {"x1": [5], "x4": [2.1, 3.1, 4.1], "x5": [3.6, 5.1], "x6": [1.5, 2.5]}.items():
            rows[item] = np.searchsorted(cuts, rows[item])
    return rows


def simple_model(factors, each):
    """In which the factors f1, f2 ... take the items x1, x2 ... in turn."""
    return "\n".join(f"f{k + 1} =~ " + " + ".join(f"x{k * each + j + 1}" for j in range(each)) for k in range(factors))


def planted_rows(
    rng, n, factors=2, each=4, kind="normal", *, loadings=0.7, correlation=0.4, mean=0.0, spread=1.0, shifts=0.0
):
    """Rows of `simple_model`. `kind` is normal, skewed (gamma factors and errors) or a key of CUTS."""
    size = factors * each
    noise = (
        (rng.gamma(4, size=(n, factors + size)) - 4) / 2
        if kind == "skewed"
        else rng.standard_normal((n, factors + size))
    )
    scores = (
        mean + spread * noise[:, :factors] @ np.linalg.cholesky(correlation + (1 - correlation) * np.eye(factors)).T
    )
    values = scores.repeat(each, axis=1) * loadings + noise[:, factors:] * np.sqrt(1 - 0.7**2) + shifts
    if kind == "binary":
        # Items of a test differ in difficulty.
        values += np.resize([0.9, 0.5, 0.1, -0.3], size)
    values = np.searchsorted(CUTS[kind], values) + 1.0 if kind in CUTS else values
    return pd.DataFrame(values, columns=[f"x{j + 1}" for j in range(size)])


def two_groups(rng, n, kind="normal", factors=2, each=4, **second):
    """Groups a and b, which differ by the keywords of `planted_rows`."""
    parts = planted_rows(rng, n, factors, each, kind), planted_rows(rng, n, factors, each, kind, **second)
    return pd.concat([part.assign(group=name) for part, name in zip(parts, "ab", strict=True)], ignore_index=True)


def keyed(table, groups=()):
    """A table of parameters under the names that the stored figures have, with groups by number."""
    numbers = {group.name: at for at, group in enumerate(groups or (), 1)} or {1: 1}
    sides = (
        sorted((lhs, rhs)) if op == "~~" else (lhs, rhs)
        for lhs, op, rhs in table[["lhs", "op", "rhs"]].fillna("").values
    )
    names = zip(sides, table["op"], table["group"].map(numbers), strict=True)
    return table.set_axis([f"{lhs} {op} {rhs} {group}" for (lhs, rhs), op, group in names])


def stored_table(columns):
    parts = (name.split(" ") for name in columns["name"])
    names = [
        " ".join([min(a, b), op, max(a, b), group] if op == "~~" else [a, op, b, group]) for a, op, b, group in parts
    ]
    return pd.DataFrame(columns, index=names).drop(columns="name").astype(float)


def stored_indices(measures):
    """lavaan's measures under our names: the corrected test and robust indices, and else the plain ones."""
    names = {"chisq": "chi_square", "rmsea.ci.lower": "rmsea_lower", "rmsea.ci.upper": "rmsea_upper"}
    found = {}
    for key, value in measures.items():
        stem, _, kind = key.rpartition(".") if key.endswith(("scaled", "robust")) else (key, "", "")
        name = names.get(stem, stem)
        if name in ("df", "srmr", "aic", "bic") or kind == "robust":
            found[name] = value
        else:
            found[f"{kind or 'uncorrected'}.{name}"] = value
    found["chi_square"] = found.get("scaled.chi_square", found["uncorrected.chi_square"])
    return {name: value for name, value in found.items() if value is not None}


def index_of(fit, name):
    part, _, key = name.rpartition(".")
    return (fit[part] if part else fit)[key]
