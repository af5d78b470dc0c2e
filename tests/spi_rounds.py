"""One simulated data set put through `fa spi`, and whether its statements hold. For tests and studies."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import fa_cli

METHODS = ("bootstrap", "monte_carlo", "bonferroni")
_CONFIG = yaml.safe_load((Path(__file__).parents[1] / "configs" / "spi-paper.yaml").read_text())
PAPER = {name: value for name, value in _CONFIG.items() if name not in ("columns", "factors", "average_by")}
"""The paper's method, without what is said of its data."""


def quiet_spi(data, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", fa_cli.FaWarning)
        return fa_cli.spi(data, **{"jobs": 1, **options})


def blocks(*columns):
    """Loadings in which each variable has one factor."""
    sizes = [len(column) for column in columns]
    return np.repeat(np.eye(len(sizes)), sizes, axis=0) * np.concatenate(columns)[:, None]


def gaussian_frame(rng, n, loadings, covariates=None):
    """Variables V1, V2, ... of unit variance beside any covariates, and the uncorrelated factors behind them."""
    p, m = loadings.shape
    factors = rng.standard_normal((n, m))
    values = factors @ loadings.T + rng.standard_normal((n, p)) * np.sqrt(1 - (loadings**2).sum(axis=1))
    if covariates is not None:
        values += covariates.to_numpy() @ rng.standard_normal((covariates.shape[1], p))
    return pd.concat([pd.DataFrame(values, columns=[f"V{j + 1}" for j in range(p)]), covariates], axis=1), factors


def true_scores(result, factors, loadings):
    """The true factors in the orientation that the result's intervals are for."""
    if anchors := result.settings["anchors"]:
        turn, triangle = np.linalg.qr(loadings[[result.model.variables.index(name) for name in anchors]].T)
        return factors @ turn * np.where(np.diag(triangle) < 0, -1, 1)
    root = np.linalg.cholesky(result.model.factor_correlations)
    left, _, right = np.linalg.svd(loadings.T @ result.model.loadings @ root)
    return factors @ left @ right @ root.T


def covers(table, truth):
    return bool(((table["lower"] - 1e-12 <= truth) & (truth <= table["upper"] + 1e-12)).all())


def statements_hold(result, truth):
    """For each family in the result, whether all of it is true. `truth` has a column a factor, and ids as its index."""
    intervals, ranks, merit = result.intervals.dropna(), result.ranks, truth.iloc[:, 0]
    places = merit.rank(ascending=False)[ranks.index]
    held = {
        "scores": covers(intervals, truth.loc[intervals.index.unique()].to_numpy().ravel()),
        "ranks": bool(places.between(ranks["rank_lower"], ranks["rank_upper"]).all()),
    }
    if comparison := result.fit["comparison"]:
        table = result.comparisons
        others = merit.max() if comparison["kind"] == "best" else merit[table["versus"]].to_numpy()
        held[comparison["kind"]] = covers(table, merit[table.index].to_numpy() - others)
        if comparison["kind"] == "best":
            held["best set"] = merit.idxmax() in result.best.index
    return held


def family_round(rng, n, loadings, comparisons=(None,), covariates=None, **options):
    """Whether each family holds; or None if the fit is refused."""
    frame, factors = gaussian_frame(rng, n, loadings, covariates)
    names = [] if covariates is None else list(covariates)
    options |= {"factors": loadings.shape[1], "covariates": names, "seed": rng.integers(2**31)}
    held = {}
    for compare in comparisons:
        try:
            result = quiet_spi(frame, compare=compare, direction="high", **options)
        except fa_cli.DataError as error:
            assert "cannot support intervals" in str(error)
            return None
        truth = pd.DataFrame(true_scores(result, factors, loadings), index=result.intervals.index.unique())
        held = statements_hold(result, truth) | held
    return held


def table_one(rng, n, explained, rounds, draws=500):
    """Coverage, mean length and mean variance of width by method, in the design of Wang, Tanaka and Hui's Table 1."""
    covariates = pd.DataFrame(rng.standard_normal((n, 2)), columns=["a", "b"])
    widths, covered = [], []
    for seed in range(rounds):
        frame, factors = gaussian_frame(rng, n, np.full((20, 1), explained**0.5), covariates)
        result = quiet_spi(frame, factors=1, covariates=["a", "b"], draws=draws, seed=seed, **PAPER)
        table, values = result.intervals, result.fit["families"]["scores"]
        without_leverage = np.full(n, 1.96 * result.determinacy["prediction_error"].iloc[0])
        simultaneous = [values[method] * table["se"] for method in METHODS]
        halves = np.array([*simultaneous, table["cpi_upper"] - table["estimate"], without_leverage])
        widths.append(2 * halves)
        covered.append((np.abs(table["estimate"].to_numpy() - factors[:, 0]) <= halves).all(axis=1))
    columns = {
        "coverage": np.mean(covered, axis=0),
        "length": np.mean(widths, axis=(0, 2)),
        "variance": np.var(widths, axis=0, ddof=1).mean(axis=1),
    }
    return pd.DataFrame(columns, index=[*METHODS, "cpi", "cpi without leverage"])


def group_round(rng, sizes, means, spreads=1.0, noise="normal", confounded=False, **options):
    """Whether each family holds for the groups' true mean factor, and how many pairs were found to differ."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    n, means = len(groups), means - np.average(means, weights=sizes)
    deviations = {
        "normal": lambda: rng.standard_normal(n),
        "t5": lambda: rng.standard_t(5, n) * 0.6**0.5,
        "skewed": lambda: rng.standard_exponential(n) - 1,
    }[noise]()
    factor = means[groups] + deviations * np.broadcast_to(spreads, len(sizes))[groups]
    frame = pd.DataFrame(0.7 * factor[:, None] + 0.51**0.5 * rng.standard_normal((n, 8)), columns=list("ABCDEFGH"))
    if confounded:
        age = rng.standard_normal(n) + 2 * means[groups]
        frame, options = frame.add(age, axis=0).assign(age=age), options | {"covariates": "age"}
    frame["group"] = [f"g{group}" for group in groups]
    held = {}
    for compare in ("pairwise", "best"):
        result = quiet_spi(frame, factors=1, group_by="group", compare=compare, seed=rng.integers(2**31), **options)
        # A unit of the true factor, in the printed scores.
        unit = 0.7 * (result.weights["F1"] / result.model.scales).sum()
        truth = pd.DataFrame(unit * means, index=[f"g{group}" for group in range(len(sizes))]).loc[result.ranks.index]
        held = statements_hold(result, truth) | held
    return held | {"pairs found": result.fit["ranking"]["pairs_differing"] / result.fit["ranking"]["pairs"]}
