"""What the steps of invariance come to, as records and in words."""

from collections.abc import Sequence

from fa_cli.analyses.confirm.steps import Step, Steps
from fa_cli.core.cfa.invariance import SCALAR, STEPS
from fa_cli.schema.commands.invariance import StepVerdict
from fa_cli.schema.errors import listed
from fa_cli.schema.table import Table

_PARAMETERS = {"thresholds": "thresholds", "metric": "loadings", "scalar": "intercepts", "strict": "residual variances"}
_LEAST_CFI, _MOST_RMSEA = 0.9, 0.08


def verdict_on(step: Step, steps: Steps) -> StepVerdict:
    names = step.confirmed.names
    freed = tuple(names[each.variable] for each in step.freed if each.step == step.number)
    failed = tuple(dict.fromkeys(names[factor] for each in step.unfreed for factor in steps.factors_of(each.variable)))
    outcome = "fails" if failed else "diffuse" if step.p_value < steps.alpha else "partial" if freed else "holds"
    return StepVerdict(step=STEPS[step.number], outcome=outcome, freed=freed, failed_factors=failed)


def incomparable(verdicts: Sequence[StepVerdict], last: int) -> list[str]:
    """The factors that failed a step up to the `last`."""
    return list(
        dict.fromkeys(name for each in verdicts if each.step in STEPS[: last + 1] for name in each.failed_factors)
    )


def in_words(verdicts: Sequence[StepVerdict], table: Table, steps: Steps, unconverged: Sequence[str]) -> str:
    if unconverged:
        return f"There is no verdict, since these steps did not converge: {listed(unconverged)}. Try a simpler model."
    sentences, first = [], steps.bases[0].entries.items + 1
    if table["cfi"][0] < _LEAST_CFI or table["rmsea"][0] > _MOST_RMSEA:
        sentences.append(
            f"Even with nothing held equal the model fits poorly (CFI {table['cfi'][0]:.3f}, RMSEA "
            f"{table['rmsea'][0]:.3f}), so take what follows with caution."
        )
    sentences += ["Binary items need equal residual variances for scalar invariance."] * steps.needs_residuals
    sentences += [_sentence(each, verdicts[:at], steps.min_difference) for at, each in enumerate(verdicts)]
    needed = [each for each in verdicts if STEPS.index(each.step) <= SCALAR]
    if lone := [name for at, name in enumerate(steps.stated.factors, first) if len(steps.indicators(at)) == 1]:
        sentences.append(f"Nothing could be tested for {listed(lone)}, with one indicator.")
    failed = list(dict.fromkeys([*incomparable(verdicts, SCALAR), *lone]))
    if len(failed) == len(steps.stated.factors):
        return " ".join([*sentences, "The groups' means cannot be compared."])
    caution = ", with caution" if any(each.outcome == "diffuse" for each in needed) else ""
    exception = f", except on {listed(failed)}" if failed else ""
    sums = " Sums of all the items cannot." * any(each.freed or each.failed_factors for each in needed)
    return " ".join([*sentences, f"The groups' latent means can be compared{caution}{exception}.{sums}"])


def _sentence(verdict: StepVerdict, earlier: Sequence[StepVerdict], least: float) -> str:
    name, kind = f"{verdict.step.capitalize().removesuffix('s')} invariance", _PARAMETERS[verdict.step]
    if verdict.outcome == "fails":
        return f"{name} fails for {listed(verdict.failed_factors)}: too many {kind} differ."
    # An item that an earlier step freed is out of this one too, except for its residual variance.
    is_partial = bool(verdict.freed) or (verdict.step != "strict" and any(each.freed for each in earlier))
    other = "other " if is_partial else ""
    freed = f"the {kind} of {listed(verdict.freed, 12)} differ, and " if verdict.freed else ""
    if verdict.outcome == "diffuse":
        lead = f": {freed}" if freed else ", but "
        return f"{name} is rejected{lead}no {other}single item's {kind} differ both clearly and by {least:g} or more."
    return f"{name} holds{' in part' if is_partial else ''}: {freed}the {other}{kind} do not differ detectably."
