"""Data in which the model of `fa spi` is a little wrong, with the truth behind them. For tests and studies."""

import numpy as np
import pandas as pd

from tests.response_data import THRESHOLDS

SCORES = {
    "None": {},
    "None, five-point items": {"cuts": "five-point"},
    "None, ceiling items": {"cuts": "ceiling"},
    "Errors correlate 0.35 within two triplets": {"clusters": [range(3), range(3, 6)]},
    "The same within two halves": {"clusters": [range(5), range(5, 10)]},
    "The same within one block of four": {"clusters": [range(4)]},
    "Sliders, 80 + 25x cut off at 100": {"slider": (80, 25)},
    "A gamma(4) trait under five-point items": {"cuts": "five-point", "gamma": 4},
    "Two halves, five-point items": {"clusters": [range(5), range(5, 10)], "cuts": "five-point"},
    "One pair of errors correlates 0.6": {"clusters": [range(2)], "shared": 0.6},
    "Two factors, and a wording factor across both": {"factors": 2, "items": 16, "clusters": [range(0, 16, 3)]},
    "A fifth of the cells missing": {"missing": 0.2},
    "The same, ceiling items": {"missing": 0.2, "cuts": "ceiling"},
    "Acquiescence of 0.3, every other five-point item reversed": {"acquiescence": 0.3, "cuts": "five-point"},
    "Each error correlates 0.3 with the next, n = 1,000": {"neighbours": 0.3, "rows": 1000},
    "Two factors of six items, each with a triplet": {"factors": 2, "items": 12, "clusters": [range(3), range(6, 9)]},
    "Twenty minor factors, with loadings of SD 0.05": {"minor": 0.05},
    "Sliders, two halves, a tenth of the cells missing": {
        "slider": (80, 25),
        "clusters": [range(5), range(5, 10)],
        "missing": 0.1,
    },
    "Twelve binary items in three testlets, a tenth of the cells missing, n = 500": {
        "rows": 500,
        "items": 12,
        "clusters": [range(4), range(4, 8), range(8, 12)],
        "cuts": "binary",
        "missing": 0.1,
    },
    "Held out: two factors of six ceiling items, each with a pair of errors that correlate 0.5": {
        "factors": 2,
        "items": 12,
        "clusters": [range(2), range(6, 8)],
        "shared": 0.5,
        "cuts": "ceiling",
    },
    "Held out: a mirrored gamma(4) trait, two triplets, five-point items": {
        "gamma": -4,
        "clusters": [range(3), range(3, 6)],
        "cuts": "five-point",
    },
}
GROUPS = {
    "None": {},
    "None, five-point items": {"cuts": "five-point"},
    "None, ceiling items": {"cuts": "ceiling"},
    "None, eight groups of 15": {"sizes": (15,) * 8, "gap": 0.9},
    "A group is 0.8 higher on another factor, which correlates 0.5": {"other": 0.8},
    "In one group, an item is often missing when another is low": {"skipping": True},
    "Ceiling items; one group's SD is 1.5 times the others'": {"cuts": "ceiling", "spread": 1.5},
    "Two items are 0.5 higher in one group": {"bias": 0.5},
    "Six more groups of one or two rows, twice as spread": {"small": [1, 2] * 3},
    "Six more groups of five to eight rows, twice as spread": {"small": [5, 6, 8] * 2},
    "Eight groups of 40, binary items; in one, SD 1.5 and two items 0.8 higher": {
        "sizes": (40,) * 8,
        "cuts": "binary",
        "spread": 1.5,
        "bias": 0.8,
    },
    "Held out: five-point items, groups of 60, 200 and 200; in the first, SD 0.6 and two items 0.5 lower": {
        "sizes": (60, 200, 200),
        "cuts": "five-point",
        "spread": 0.6,
        "bias": -0.5,
    },
}


def _answers(values, cuts):
    values = values if cuts is None else 1.0 + np.searchsorted(THRESHOLDS[cuts], values)
    return pd.DataFrame(values, columns=[f"V{item + 1}" for item in range(values.shape[1])])


def score_design(
    rng,
    rows=300,
    items=10,
    factors=1,
    clusters=(),
    shared=0.35,
    cuts=None,
    slider=None,
    gamma=None,
    missing=0.0,
    acquiescence=0.0,
    neighbours=0.0,
    minor=0.0,
):
    """Items that load 0.7 on one of the factors, which correlate 0.4; and those factors."""
    truth = rng.standard_normal((rows, factors))
    if gamma:
        truth = np.sign(gamma) * (rng.gamma(abs(gamma), size=truth.shape) - abs(gamma)) / abs(gamma) ** 0.5
    truth = truth @ np.linalg.cholesky(0.4 + 0.6 * np.eye(factors)).T
    errors = rng.standard_normal((rows, items))
    for item in range(1, items):
        errors[:, item] = neighbours * errors[:, item - 1] + (1 - neighbours**2) ** 0.5 * errors[:, item]
    for members in map(list, clusters):
        errors[:, members] = (1 - shared) ** 0.5 * errors[:, members] + shared**0.5 * rng.standard_normal((rows, 1))
    values = 0.7 * truth[:, np.arange(items) * factors // items] + 0.51**0.5 * errors
    if minor:
        values += rng.standard_normal((rows, 20)) @ rng.normal(0, minor, (20, items))
    if acquiescence:
        yea_saying = acquiescence * rng.standard_normal((rows, 1))
        values = values * (-1) ** np.arange(items) + yea_saying
    if slider:
        values = (slider[0] + slider[1] * values).clip(0, 100).round()
    return _answers(values, cuts).mask(rng.random(values.shape) < missing), truth


def group_design(rng, sizes=(150,) * 4, gap=0.0, other=None, skipping=False, cuts=None, spread=1.0, bias=0.0, small=()):
    """Eight items that load 0.7 on a trait, and the number of factors. The first group is the odd one."""
    group = np.repeat(np.arange(len(sizes) + len(small)), [*sizes, *small])
    rows, odd = len(group), group == 0
    trait = rng.standard_normal(rows) * np.where(odd, spread, 1 + (group >= len(sizes)))
    common = np.tile((trait + gap * odd)[:, None], 8)
    if other is not None:
        common[:, 4:] = (0.5 * trait + 0.75**0.5 * rng.standard_normal(rows) + other * odd)[:, None]
    values = 0.7 * common + 0.51**0.5 * rng.standard_normal((rows, 8))
    values[odd, :2] += bias
    frame = _answers(values, cuts)
    if skipping:
        frame["V2"] = frame["V2"].mask(odd & (values[:, 0] < 0) & (rng.random(rows) < 0.8))
    return frame.assign(group=[f"g{each:02}" for each in group]), 1 + (other is not None)
