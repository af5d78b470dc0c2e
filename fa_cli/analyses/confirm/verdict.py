"""What the steps of invariance come to, as records and in words."""

from collections.abc import Sequence

from fa_cli.analyses.confirm.steps import Step, Steps
from fa_cli.core.cfa.invariance import STEPS
from fa_cli.schema.commands.invariance import StepVerdict
from fa_cli.schema.errors import listed
from fa_cli.schema.table import Table

_PARAMETERS = {"thresholds": "thresholds", "metric": "loadings", "scalar": "intercepts", "strict": "residual variances"}
_LEAST_CFI, _MOST_RMSEA = 0.9, 0.08


def verdict_on(step: Step, steps: Steps) -> StepVerdict:
    names = [*steps.observed.variables, "", *steps.stated.factors]
    freed = tuple(names[each.variable] for each in step.freed if each.step == step.number)
    failed = tuple(dict.fromkeys(names[factor] for each in step.unfreed for factor in steps.factors_of(each.variable)))
    outcome = "fails" if failed else "approximate" if step.p_value < steps.alpha else "partial" if freed else "holds"
    return StepVerdict(step=STEPS[step.number], outcome=outcome, freed=freed, failed_factors=failed)


def in_words(verdicts: Sequence[StepVerdict], table: Table, steps: Steps) -> str:
    sentences = []
    if table["cfi"][0] < _LEAST_CFI or table["rmsea"][0] > _MOST_RMSEA:
        sentences.append(
            f"Even with nothing held equal the model fits poorly (CFI {table['cfi'][0]:.3f}, RMSEA "
            f"{table['rmsea'][0]:.3f}), so take what follows with caution."
        )
    for verdict in verdicts:
        name, kind, freed = (
            verdict.step.capitalize().removesuffix("s"),
            _PARAMETERS[verdict.step],
            listed(verdict.freed, 12),
        )
        rest = "other " * any(
            each.freed
            for each in verdicts[: verdicts.index(verdict) + 1]
            if verdict.step != "strict" or each is verdict
        )
        differing = f"the {kind} of {freed} differ, and " * bool(freed)
        if verdict.outcome == "fails":
            sentences.append(f"{name} invariance fails for {listed(verdict.failed_factors)}: too many {kind} differ.")
        elif verdict.outcome == "approximate":
            sentences.append(
                f"{name} invariance is rejected by the test, though it holds approximately: {differing}no "
                f"{rest}item's {kind} differ clearly and by {steps.min_difference:g} or more."
            )
        else:
            extent = "holds in part" if rest else "holds"
            sentences.append(f"{name} invariance {extent}: {differing}the {rest}{kind} do not differ detectably.")
    needed = [each for each in verdicts if STEPS.index(each.step) <= steps.step_of_means]
    failed = list(dict.fromkeys(factor for each in needed for factor in each.failed_factors))
    if len(failed) == len(steps.stated.factors):
        return " ".join([*sentences, "The groups' means cannot be compared."])
    which = f", except on {listed(failed)}" * bool(failed)
    sums = " Sums of all the items cannot." * any(each.freed or each.failed_factors for each in needed)
    return " ".join([*sentences, f"The groups' latent means can be compared{which}.{sums}"])
