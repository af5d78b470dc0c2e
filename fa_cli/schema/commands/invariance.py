from fa_cli.schema.options import option, with_default
from fa_cli.schema.record import Record
from fa_cli.schema.results.base import Frame
from fa_cli.schema.results.confirmed import ConfirmedFit, ConfirmedResult
from fa_cli.schema.settings.model import ModelOptions


class InvarianceSettings(ModelOptions):
    group_by: str | None = with_default(ModelOptions, "group_by", None, "The column that names each row's group.")
    level: float = with_default(ModelOptions, "level", 0.95, "Coverage of the intervals. Tests are at 1 minus this.")
    min_difference: float = option(
        0.1, "Smallest standardized difference between groups for which an item is freed.", minimum=0
    )


class StepVerdict(Record):
    step: str
    outcome: str
    """`holds`, `partial` (once `freed` are free), `diffuse` (the test fails, but for no one item) or `fails`."""
    freed: tuple[str, ...]
    failed_factors: tuple[str, ...]
    """Those with too many unequal items to be compared."""


class InvarianceFit(ConfirmedFit):
    """The indices and tables are of the model that gives the latent means: the scalar one, with any items freed."""

    verdict: str
    steps: tuple[StepVerdict, ...]


class InvarianceResult(ConfirmedResult):
    fit: InvarianceFit
    steps: Frame
    unequal_parameters: Frame
    latent_means: Frame
