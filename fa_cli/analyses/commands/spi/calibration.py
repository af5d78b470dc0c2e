"""Each family's critical value, by the method asked for and by the cheaper ones."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from fa_cli.analyses.commands.spi.questions import Family, count_draws
from fa_cli.analyses.run import Run
from fa_cli.core.spi.critical import CriticalValue, Simulation, bonferroni, fewest_draws, simulate
from fa_cli.core.spi.families import all_scores, swing
from fa_cli.core.spi.predictions import Response, Sampler
from fa_cli.schema.commands.spi import CalibrationRecord, FamilyRecord, RefitCounts, SpiSettings

SWING = "swing"
"""A statistic of every simulation, beside those of the families."""
_FEWEST_SIDE_DRAWS = 200
"""For refits that set none of the fit's own intervals."""
_FEWEST_FOR_COMPARISON, _CELLS_FOR_COMPARISON = 100, 1_250_000
"""Of the draws behind a Monte Carlo value that is only shown beside the bootstrap's."""


@dataclass(frozen=True)
class Calibration:
    bootstrap: Simulation
    """Made under every method, since only refits show whether the fit can support intervals."""
    monte_carlo: Simulation | None
    families: Mapping[str, Family]
    record: CalibrationRecord

    @property
    def critical_values(self) -> dict[str, float]:
        """Infinite ones come back from the record as NaN."""
        return {name: family.critical_value for name, family in self.record.families.items()}

    def raised(self, family: str) -> tuple[float, float]:
        """The critical value at 0.95 with the parameters taken as known, and with refits."""
        known = bonferroni(0.95, self.families[family].tails)
        if self.monte_carlo is not None:
            # Heavy tails raise it rightly.
            known = max(known, self.monte_carlo.critical_value(family, 0.95).value)
        return known, self.bootstrap.critical_value(family, 0.95).value


def critical_value_of_rows(response: Response, settings: SpiSettings, run: Run) -> float:
    """For the scores of single rows, beside a fit whose own intervals are for groups."""
    draws, cells = max(_FEWEST_SIDE_DRAWS, fewest_draws(settings.level)), response.cells_per_draw
    made = simulate(response.bootstrap, {"scores": all_scores}, draws, cells, run.rng("rows"), run.workers)
    return made.critical_value("scores", settings.level).value


def calibrate(response: Response, families: Mapping[str, Family], settings: SpiSettings, run: Run) -> Calibration:
    def simulated(sampler: Sampler, draws: int, label: str) -> Simulation:
        statistics = {name: family.statistic for name, family in families.items()}
        statistics[SWING] = partial(swing, response.spread)
        return simulate(sampler, statistics, draws, response.cells_per_draw, run.rng(label), run.workers, label)

    method, level = settings.method, settings.level
    draws = None if method == "bonferroni" else count_draws(settings, response.default_draws)
    run.decided(draws=draws)
    simulations: dict[str, Simulation] = {}
    if draws and method == "bootstrap":
        simulations[method] = bootstrap = simulated(response.bootstrap, draws, "Bootstrap")
        affordable = max(_FEWEST_FOR_COMPARISON, fewest_draws(level), _CELLS_FOR_COMPARISON // response.cells_per_draw)
        fixed_draws = min(draws, affordable)
    else:
        bootstrap = simulated(response.bootstrap, _FEWEST_SIDE_DRAWS, "Checking")
        fixed_draws = draws or 0
    if fixed_draws:
        simulations["monte-carlo"] = simulated(response.monte_carlo, fixed_draws, "Monte Carlo")

    records = {}
    for name, family in families.items():
        found = {each: simulation.critical_value(name, level) for each, simulation in simulations.items()}
        if name != "best":
            # With one or two statements, chance could put a simultaneous interval inside the one-at-a-time one.
            least = bonferroni(level, 2)
            found = {each: replace(value, value=max(value.value, least)) for each, value in found.items()}
        found["bonferroni"] = CriticalValue(bonferroni(level, family.tails), 0.0)
        values = {each: critical.value for each, critical in found.items()}
        records[name] = FamilyRecord(
            statements=family.statements,
            critical_value=values[method],
            monte_carlo_error=found[method].monte_carlo_error,
            bootstrap=values.get("bootstrap"),
            monte_carlo=values.get("monte-carlo"),
            bonferroni=values["bonferroni"],
        )
    refits = RefitCounts(draws=bootstrap.draws, floored=bootstrap.floored, failed=bootstrap.failed)
    record = CalibrationRecord(
        method=method,
        level=level,
        critical_value=records["scores"].critical_value,
        monte_carlo_error=records["scores"].monte_carlo_error,
        draws=draws,
        refits=None if settings.group_by else refits,
        families=records,
    )
    return Calibration(bootstrap, simulations.get("monte-carlo"), families, record)
