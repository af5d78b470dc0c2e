"""How well weighted sums stand for their factors when S is not of the values that they are sums of."""

from dataclasses import replace

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.core.moments.cases import Cases
from fa_cli.core.moments.correlations.estimator import Estimator
from fa_cli.core.moments.correlations.pairwise import pairwise_pearson
from fa_cli.core.moments.scatter import Moments
from fa_cli.core.numerics.arrays import Array
from fa_cli.schema.factors import FactorModel


def with_observed_validity(model: FactorModel, sample: Sample) -> FactorModel:
    """Polychoric and Spearman loadings are those of latent responses and of ranks. Raw values tell less."""
    estimator = sample.estimate.estimator
    if model.scoring is None or estimator is None or estimator.correlation == "pearson":
        return model
    weights = model.scoring.weights
    assert weights is not None
    validity = weights.T @ (_attenuations(sample, estimator)[:, None] * model.structure)
    scoring = replace(model.scoring, validity=validity, score_covariances=_score_covariances(model, sample, weights))
    return replace(model, scoring=scoring)


def _attenuations(sample: Sample, estimator: Estimator) -> Array:
    from fa_cli.core.moments.attenuation import attenuation

    ranks = estimator.correlation == "spearman"
    # Polyserial correlations take a continuous column to be normal as it stands.
    tallies: dict[int, list[tuple[Array, Array]]] = {
        j: [] for j in (range(estimator.size) if ranks else estimator.levels)
    }
    for rows in sample.usable_rows():
        for column, tally in tallies.items():
            has = ~np.isnan(cells := rows.values[:, column])
            distinct, places = np.unique(cells[has], return_inverse=True)
            tally.append((distinct, np.bincount(places, rows.counts[has])))
    shares = np.ones(estimator.size)
    for column, tally in tallies.items():
        values, counts = map(np.concatenate, zip(*tally, strict=True))
        distinct, places = np.unique(values, return_inverse=True)
        shares[column] = attenuation(distinct, np.bincount(places, counts), ranks=ranks)
    return shares


def _score_covariances(model: FactorModel, sample: Sample, weights: Array) -> Array:
    if sample.covariances.is_root:
        rows = Cases.joined(sample.usable_rows())
        return Moments.of(rows.values @ weights, rows.weights).covariances
    pearson = model.pearson_correlations
    if pearson is None:
        pearson = pairwise_pearson(sample.usable_rows(), len(weights)).matrix
    covariances: Array = weights.T @ pearson @ weights
    return covariances
