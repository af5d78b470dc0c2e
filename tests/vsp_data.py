"""Planted matrices for `fa vsp`, for tests and benchmarks."""

import numpy as np

from fa_cli.core.solution.matching import match_factors


def sparse_scores(rng, rows, factors):
    """Half zeros, and unit variance."""
    return np.sqrt(2) * rng.standard_normal((rows, factors)) * (rng.random((rows, factors)) < 0.5)


def heavy_scores(rng, rows, factors):
    """Student's t with 5 degrees of freedom, and unit variance."""
    return rng.standard_t(5, (rows, factors)) / np.sqrt(5 / 3)


def noisy(rng, scores, columns):
    """Chen and Xu's A = ZY' + W, with Y and W standard normal."""
    return scores @ rng.standard_normal((scores.shape[1], columns)) + rng.standard_normal((len(scores), columns))


def binary(rng, rows, columns, spread=1.0, intercept=0.0, link="logit"):
    """0/1 data, and the three sparse factors behind them. `spread` is the loadings' standard deviation."""
    scores = sparse_scores(rng, rows, 3)
    predictor = intercept + scores @ rng.normal(0, spread, (3, columns))
    noise = rng.logistic(size=predictor.shape) if link == "logit" else rng.standard_normal(predictor.shape)
    return (predictor + noise > 0).astype(float), scores


def score_error(found, truth):
    """The mean squared error, once order and signs are matched."""
    found = np.asarray(found)
    matching = match_factors(truth, found)
    return float(((found[:, matching.other] * matching.signs - truth) ** 2).mean())


def topic_counts(rng, documents=300, words=600, topics=4, length=100, spread=0.8, bursts=0):
    """Counts from a topic model with Zipf's word frequencies and lognormal lengths, and each document's topic shares.

    The first `bursts` documents are long, and repeat a few words of their own, as a manual does its option names.
    """
    chances = rng.gamma(0.1, size=(topics, words)) / np.arange(1, words + 1)
    shares = rng.dirichlet([0.1] * topics, documents)
    lengths = length * np.exp(spread * rng.standard_normal((documents, 1)))
    rates = lengths * shares @ (chances / chances.sum(axis=1, keepdims=True))
    for document in range(bursts):
        rates[document, words - 1 - 3 * document - np.arange(3)] += 10 * length
    return rng.poisson(rates).astype(float), shares
