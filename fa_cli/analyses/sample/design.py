"""What weights and clusters take from the precision of an estimate."""

from dataclasses import replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.analyses.sample.census import Census
from fa_cli.analyses.sample.estimate import Estimate
from fa_cli.core.moments.sampling import cluster_effects
from fa_cli.schema.data import Design
from fa_cli.schema.errors import DataError, counted
from fa_cli.schema.results.data import DesignRecord

_HEAVY_WEIGHTS = 5
_FEWEST_CLUSTERS, _FEW_CLUSTERS = 5, 50


def under_design(found: Estimate, census: Census, design: Design, run: Run) -> Estimate:
    assert found.size is not None and found.estimator is not None
    rows, (total, squares) = found.size.rows, census.weights[int(found.estimator.missing != "listwise")]
    size, clusters = found.size._replace(weighting_effect=rows * squares / total**2, mean_weight=total / rows), None
    if size.weighting_effect > _HEAVY_WEIGHTS:
        run.warn(
            "heavy_weights",
            f"A few rows have most of the weight: {rows:,} rows are worth {rows / size.weighting_effect:,.0f}. Tests "
            "and intervals are then rough. Check the column, or trim the weights.",
        )
    if (used := found.estimator.usable(census.some_rows)).clusters is not None:
        clusters = int(np.count_nonzero(np.bincount(used.clusters)))
        fact = f"The rows that count are in {counted(clusters, 'cluster')} of {design.cluster}"
        if clusters < _FEWEST_CLUSTERS:
            raise DataError(f"{fact}, and sampling error cannot be measured from under {_FEWEST_CLUSTERS}.")
        if clusters < _FEW_CLUSTERS:
            run.warn("few_clusters", f"{fact}. With so few, tests reject too often and intervals are too short.")
        on_pairs, on_means = cluster_effects(used.normalized())
        size = size._replace(cluster_effect=on_pairs, cluster_effect_on_means=on_means)
    record = DesignRecord(
        weights=design.weights,
        frequency_weights=design.is_frequency,
        cluster=design.cluster,
        clusters=clusters,
        effect=size.design_effect,
        effect_on_means=size.effect_on_means,
    )
    pairs = None if found.effective_rows is None else found.effective_rows / size.design_effect
    return replace(found, size=size, effective_rows=pairs, design=record)
