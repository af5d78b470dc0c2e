"""How well a model fits: the indices that every command shares."""

import numpy as np

from fa_cli.analyses.sample.sample import Sample
from fa_cli.analyses.sample.variance import for_testing
from fa_cli.analyses.solution.model_test import ModelTest, borrowed_test, model_test
from fa_cli.core.likelihood import information_criterion, objective
from fa_cli.core.moments.sampling import Influences
from fa_cli.core.numerics.arrays import Array
from fa_cli.core.numerics.workers import Workers
from fa_cli.core.solution.indices import standardized_residual
from fa_cli.schema.factors import FactorModel
from fa_cli.schema.results.fit import FitIndices


def fit_indices(
    sample: Sample,
    model: FactorModel,
    parameters: int,
    workers: Workers,
    *,
    maximum: bool = True,
    weights: Array | None = None,
    like: FitIndices | None = None,
    influences: Influences | None = None,
    value: float | None = None,
) -> FitIndices:
    """The test of the model with this many free `parameters`, and SRMR, BIC and AIC at its estimates.

    `maximum` says whether the estimates maximize the likelihood. If not, the test of rows is that of a refit which
    does, or with `weights` that of WLSMV. That of a matrix is taken at the estimates, as other programs take it.
    `like` is a similar fit to the same S, whose correction is borrowed for approximate indices.
    `influences` replace those of the sample's rows, where S was estimated in some other way.
    `value` is F at the estimates, if the fit has it already. Each index is None where it is not valid.
    """
    assert model.uniquenesses is not None
    count, rows = len(sample.variables), sample.criterion_rows
    freedom = count * (count + 1) // 2 - parameters
    bic = aic = None
    if rows is not None:
        if value is None:
            unique = np.maximum(model.uniquenesses, 1e-6 * sample.variances)
            stacks = model.loadings[None], unique[None], model.factor_correlations[None]
            value = float(objective(sample.covariances, *stacks)[0])
        bic, aic = (float(information_criterion(name, value, rows, parameters)) for name in ("bic", "aic"))
    # Only complete rows, or a matrix, can give an S that is singular for good.
    testable = sample.estimate.invertible or sample.estimate.effective_rows is not None
    refit, found = not maximum and weights is None and sample.rows is not None, ModelTest()
    if testable and freedom >= 0 and rows is not None and sample.rows_used > count:
        tested = sample if weights is not None else for_testing(sample)
        refit |= tested is not sample
        if like is not None and like.correction and like.scaling_factor and freedom > 0:
            found = borrowed_test(tested, model, freedom, like.correction, like.scaling_factor, refit=refit)
        else:
            found = model_test(tested, model, freedom, workers, refit=refit, weights=weights, influences=influences)
    return FitIndices(
        parameters=parameters,
        df=freedom,
        srmr=srmr(sample, model),
        bic=bic,
        aic=aic,
        at_maximum_likelihood=maximum,
        test_of_refit=refit,
        **found._asdict(),
    )


def srmr(sample: Sample, model: FactorModel) -> float | None:
    covariances = model.covariances if sample.covariances.is_root else sample.matrix
    return None if covariances is None else standardized_residual(covariances, model.implied_covariances)
