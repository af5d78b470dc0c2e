"""The `data` section of result.json: what was read, and how S was estimated from it."""

from collections.abc import Mapping

from fa_cli.schema.record import Inline, Omitted, Record


class Smoothing(Record):
    """What it took to make the estimated correlations positive definite."""

    least_eigenvalue: float
    largest_change: float
    rms_change: float


class EstimateRecord(Record):
    """Of polychoric, pairwise and EM estimates."""

    rows_complete: int
    fewest_rows_of_a_pair: int
    continuous: Omitted[tuple[str, ...]] = None
    """Columns whose correlations with ordinal items are polyserial."""
    corrected_pairs: Omitted[int] = None
    """Polychoric pairs whose empty cells were given half a row."""
    em_iterations: Omitted[int] = None
    em_regularized: Omitted[bool] = None
    smoothing: Omitted[Smoothing] = None


class DesignRecord(Record):
    """How the rows were sampled."""

    weights: str | None
    frequency_weights: bool
    cluster: str | None
    clusters: int | None
    effect: float
    """The rows used, over the independent rows that they are worth."""
    effect_on_means: float


class DataRecord(Record):
    kind: str
    """`rows`, `matrix` or `loadings`."""
    sources: tuple[str, ...]
    checksum: str
    variables: int
    columns_left_out: Omitted[tuple[str, ...]] = None
    item_texts: Omitted[Mapping[str, str]] = None
    answers: Omitted[Mapping[str, tuple[str, ...]]] = None
    """For each variable that was in words, those numbered 1, 2 and so on."""
    n_obs: int | None = None
    """The rows that a typical entry of S is worth."""
    normal_theory: Omitted[bool] = None
    """Whether S is a Pearson matrix of complete rows."""
    correlation_reason: Omitted[str] = None
    """Why this kind of correlation suits the data. None where another would have been chosen."""
    rows_read: int | None = None
    rows_used: int | None = None
    """With frequency weights, their sum."""
    design: Omitted[DesignRecord] = None
    estimate: Inline[EstimateRecord | None] = None
    unstandardized: Omitted[bool] = None
    """Whether a table of loadings is of covariances."""
