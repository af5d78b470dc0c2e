import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import ndtr, ndtri

from fa_cli.core.moments.cases import Cases
from fa_cli.core.spi.linear import LinearModel
from fa_cli.core.spi.orientation import Orientation
from fa_cli.core.spi.responses.categories import categorized, category_counts
from fa_cli.core.spi.responses.conditional import fit_conditional
from fa_cli.core.spi.responses.items import Answers, ItemLikelihood, Items
from fa_cli.core.spi.responses.latent import fit_latent
from fa_cli.core.spi.responses.normality import _kurtosis_deviates, departures
from fa_cli.core.spi.responses.ordinal import OrdinalModel, replicates
from fa_cli.core.spi.responses.parts import NoisyColumns
from fa_cli.core.spi.responses.posterior import DEVIATES, Posterior, nearest_deviate
from fa_cli.core.spi.responses.probit import fit_probit
from fa_cli.core.spi.responses.resampling import Population
from tests.response_data import THRESHOLDS, simulated


def planted_items(kind, factors, covariates=0):
    """Items with cross-loadings, and answers that include all-lowest and all-highest."""
    rng = np.random.default_rng(1)
    slopes = np.kron(np.eye(factors), np.ones((8 // factors, 1))) + rng.normal(0, 0.25, (8, factors))
    items = Items(np.hstack([slopes, rng.normal(0, 0.4, (8, covariates))]), np.tile(THRESHOLDS[kind], (8, 1)) * 1.4)
    causes = rng.standard_normal((factors + covariates, 5))
    codes = np.searchsorted(items.cuts[0], items.slopes @ causes + rng.standard_normal((8, 5)))
    codes[:, 0], codes[:, 1] = 0, items.cuts.shape[1]
    return items, Answers(codes, causes[factors:])


@pytest.mark.parametrize(("kind", "factors", "covariates"), [("ceiling", 1, 0), ("binary", 2, 0), ("ceiling", 2, 1)])
def test_posterior_quantiles_agree_with_a_fine_grid(kind, factors, covariates):
    items, answers = planted_items(kind, factors, covariates)
    precision = np.linalg.inv(0.4 + 0.6 * np.eye(factors))
    quantiles, _ = Posterior(ItemLikelihood(items, factors), precision).marginals(answers, 3.6)
    axis = np.linspace(-8, 8, 201)
    grid = np.stack(np.meshgrid(*[axis] * factors, indexing="ij"), axis=-1).reshape(-1, factors)
    edges = np.concatenate([[-np.inf], items.cuts[0], [np.inf]])
    for row, codes in enumerate(answers.codes.T):
        means = grid @ items.slopes[:, :factors].T + items.slopes[:, factors:] @ answers.covariates[:, row]
        density = (ndtr(edges[codes + 1] - means) - ndtr(edges[codes] - means)).prod(axis=1)
        marginal = (density * np.exp(-np.vecdot(grid @ precision, grid) / 2)).reshape(len(axis), -1).sum(axis=1)
        deviates = ndtri((marginal.cumsum() / marginal.sum()).clip(1e-15, 1 - 1e-15))
        found = np.interp(quantiles[row, 0], axis + (axis[1] - axis[0]) / 2, deviates)
        np.testing.assert_allclose(found[2:-2], DEVIATES[2:-2], atol=0.06)


def test_limits_move_with_the_parameters_as_a_new_posterior_would():
    items, answers = planted_items("ceiling", 2, 1)
    rng = np.random.default_rng(2)
    moved = Items(*(values + rng.normal(0, 0.02, values.shape) for values in (items.slopes, items.cuts)))
    (before, movement), (after, _) = (
        Posterior(ItemLikelihood(each, 2), np.eye(2)).marginals(answers, 3.6) for each in (items, moved)
    )
    actual = np.moveaxis((after - before)[..., np.isclose(np.abs(DEVIATES), nearest_deviate(3.6))], -1, 0)
    predicted = np.tensordot(moved.parameters() - items.parameters(), movement, 1)
    assert np.linalg.norm(predicted - actual) < 0.2 * np.linalg.norm(actual)


def test_the_steepest_items_still_give_ordered_limits():
    frame, _, loadings = simulated(np.random.default_rng(0), "ceiling", 150)
    loadings[:2] = 0.9975
    model = OrdinalModel(
        fit_latent(Cases(frame.to_numpy() - 1)), Orientation(loadings, np.eye(1)), 1 - loadings[:, 0] ** 2
    )
    response = model.response(0.95, replicates(model.latent, 1, 100, np.random.default_rng(0)))[0]
    lower, upper = response.single_limits(0.95)
    assert ((lower < response.estimates) & (response.estimates < upper)).all()
    assert (response.estimates - 3.6 * response.spread.below < lower).all()


@pytest.fixture(scope="module")
def adjusted():
    frame, _, _ = simulated(np.random.default_rng(3), "ceiling", 400, items=3, covariates=True)
    return frame.iloc[:, :3].to_numpy() - 1, np.column_stack([(frame["age"] - 45) / 15, frame["site"] == "B"])


def test_probit_regression_agrees_with_a_general_optimizer(adjusted):
    codes, covariates = adjusted

    def loss(parameters):
        edges, means = np.concatenate([[-np.inf], parameters[:4], [np.inf]]), covariates @ parameters[4:]
        return -np.log((ndtr(edges[codes[:, 0] + 1] - means) - ndtr(edges[codes[:, 0]] - means)).clip(1e-99)).sum()

    expected = optimize.minimize(loss, [*THRESHOLDS["ceiling"], 0, 0], method="BFGS").x
    np.testing.assert_allclose(fit_probit(codes[:, 0], Cases(covariates)).parameters, expected, atol=1e-4)


def test_probit_regression_reports_separation(adjusted):
    codes, covariates = adjusted
    assert fit_probit(np.where(covariates[:, 1] == 1, 4, codes[:, 0]), Cases(covariates)) is None


def conditional(codes, covariates):
    return fit_conditional([fit_probit(item, Cases(covariates)) for item in codes.T])


def test_conditional_correlation_maximizes_the_likelihood_of_the_rectangles(adjusted):
    codes, covariates = adjusted
    (low, high), (other_low, other_high) = (
        fit_probit(item, Cases(covariates)).limits().clip(-8, 8) for item in codes.T[:2]
    )
    nodes, weights = np.polynomial.legendre.leggauss(60)
    x = low + (high - low) * (nodes[:, None] + 1) / 2

    def loss(rho):
        across = np.subtract(*(ndtr((edge - rho * x) / np.sqrt(1 - rho**2)) for edge in (other_high, other_low)))
        return -np.log(weights @ (stats.norm.pdf(x) * across)).sum()

    expected = optimize.minimize_scalar(loss, bounds=(0, 0.9)).x
    assert conditional(codes, covariates).estimate.correlations[0, 1] == pytest.approx(expected, abs=1e-4)


def test_conditional_reweighting_follows_a_refit_to_repeated_rows(adjusted):
    codes, covariates = adjusted
    repeats = np.random.default_rng(4).integers(3, 6, len(codes))
    fit, refit = conditional(codes, covariates), conditional(codes.repeat(repeats, 0), covariates.repeat(repeats, 0))
    stepped = fit.reweighted(repeats[None])
    for name in ("correlations", "thresholds", "effects"):
        exact, start = getattr(refit.estimate, name), getattr(fit.estimate, name)
        assert np.linalg.norm(getattr(stepped, name)[0] - exact) < 0.2 * np.linalg.norm(exact - start)


def test_categories_need_few_values_that_are_whole_or_repeat():
    rng = np.random.default_rng(0)
    halves, wide = rng.integers(0, 5, 300) / 2, np.r_[np.zeros(280), np.arange(20)]
    assert category_counts(np.column_stack([halves, wide, rng.random(300)])).tolist() == [5, 0, 0]
    assert category_counts(np.column_stack([np.arange(8), rng.random(8)])).tolist() == [8, 0]
    for column in (wide, -wide, rng.random(300)):
        counts = np.bincount(categorized(column)[0])
        assert 2 <= len(counts) <= 12 and counts.all()


def test_denoising_restores_the_tails_that_plain_shrinking_loses():
    rng = np.random.default_rng(5)
    truth = np.column_stack([rng.standard_t(5, 40_000) * np.sqrt(0.6), rng.standard_normal(40_000)])
    seen = truth + rng.normal(0, np.sqrt(0.3), truth.shape)
    wanted, found, shrunk = (
        np.quantile(np.abs(each), 0.999, axis=0)
        for each in (truth, NoisyColumns(seen, np.full(2, 0.3)).denoised(), seen / seen.std(axis=0))
    )
    np.testing.assert_allclose(found, wanted, rtol=0.04)
    assert shrunk[0] < 0.93 * wanted[0]


def true_model(kind, rows, seed=0):
    frame, _, loadings = simulated(np.random.default_rng(seed), kind, rows, 2)
    residuals = (frame - frame.mean()).to_numpy()
    return LinearModel(Orientation(loadings, np.eye(2)), np.full(10, 0.51), np.full((rows, 1), rows**-0.5), residuals)


@pytest.mark.parametrize(("kind", "shared_scale"), [("skewed", False), ("multivariate t5", True)])
def test_simulated_rows_have_the_fitted_covariances_and_the_shape_of_the_data(kind, shared_scale):
    model = true_model(kind, 1000)
    population = Population.of(model)
    assert (population.scales is not None) == shared_scale
    rows = population.simulator(100_000)(np.random.default_rng(0), 1)[1][0]
    np.testing.assert_allclose(np.cov(rows.T), model.loadings @ model.loadings.T + 0.51 * np.eye(10), atol=0.05)
    assert stats.skew(rows).mean() == pytest.approx(stats.skew(model.residuals).mean(), abs=0.25)


def test_kurtosis_deviates_agree_with_scipy():
    columns = np.random.default_rng(0).standard_t(9, (80, 6))
    found = _kurtosis_deviates(stats.kurtosis(columns, fisher=False), 80, 1)
    np.testing.assert_allclose(found, stats.kurtosistest(columns).statistic)


@pytest.mark.parametrize(("kind", "least", "most"), [("Gaussian", 0, 0.09), ("t10", 0.85, 1), ("t5 factors", 0.7, 1)])
def test_the_normality_test_has_its_size_and_power(kind, least, most):
    models = [true_model(kind, 200, seed) for seed in range(100)]
    p_values = np.array(
        [[each.p_value for each in departures(m.residuals, m.loadings, m.uniquenesses)] for m in models]
    )
    assert least <= (p_values.min(axis=1) < 0.05).mean() <= most
