import numpy as np

from fa_cli.schema.commands.scale import ScaleResult
from fa_cli.schema.errors import counted, listed
from fa_cli.schema.table import Table, as_column
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Page
from fa_cli.views.summary.terms import BOUNDED, PLAIN

_WEAK = 0.3
_MOST_ANSWERS = 12


def describe(result: ScaleResult, page: Page) -> None:
    settings, keys = result.settings, result.fit.scales
    page.heading(f"Item analysis: {counted(len(keys), 'scale')}")
    parts.data_lines(result, page)
    if result.data.kind == "rows":
        if ordinal := ordinal_scales(result):
            reason = ", whose items have few points or a strong skew" * (settings["correlation"] == "auto")
            page.say(f"Omega: Green and Yang's, of the summed answers, for {listed(ordinal)}{reason}", indent=2)
        page.say(f"Scores: the {settings['scores']} of the items, if {answers_needed(result)} are answered", indent=2)
        ends: dict[tuple[float, float], list[str]] = {}
        for key in keys:
            for name, sign, low, high in zip(key.variables, key.signs, key.lowest, key.highest, strict=True):
                ends.setdefault((low, high), []).extend([name] * (sign < 0))
        for (low, high), names in ends.items():
            page.say(
                f"Reversed, on answers from {low:g} to {high:g}: {listed([*dict.fromkeys(names)], 20)}" * bool(names),
                indent=2,
            )
    _reliability(result, page)
    _items(result, page)
    if page.medium == "paper" and "frequencies" in result.tables:
        _frequencies(result.tables["frequencies"].whole(), page)
    if len(keys) > 1:
        _correlations(result, page)


def ordinal_scales(result: ScaleResult) -> list[str]:
    table = result.tables["reliability"].whole()
    return table["scale"][~np.isnan(table["ordinal_omega"])].tolist() if "ordinal_omega" in table else []


def answers_needed(result: ScaleResult) -> str:
    least, shortest = result.settings["min_answered"], min(len(key.variables) for key in result.fit.scales)
    if result.settings["missing"] == "listwise":
        return "all"
    return f"at least {100 * least:g}%" if least < 1 else f"at least {least:g}" + " or all" * (least > shortest)


def _frequencies(table: Table, page: Page) -> None:
    answers, by_item = sorted(set(table["answer"].tolist())), table.groups("variable")
    if 0 < len(answers) <= _MOST_ANSWERS:
        shares = np.array([own["share"] @ np.equal.outer(own["answer"], answers) for own in by_item.values()])
        page.heading("Percentages of Each Answer")
        page.table(
            Table.of_matrix("variable", list(by_item), (f"{each:g}" for each in answers), 100 * shares),
            kind=PLAIN._replace(digits=1),
        )
        page.note("Before any item is reversed.")


def _reliability(result: ScaleResult, page: Page) -> None:
    table, level = result.tables["reliability"].whole(), result.settings["level"]
    page.heading(
        f"Reliability, with {100 * level:g}% intervals", "Reliability and Descriptive Statistics of the Scales"
    )
    limited = [name + limit for name in ("alpha", "omega") for limit in ("", "_lower", "_upper")]
    errors = ("sem", "sem_lower", "sem_upper")[: 3 if page.paper else 1]
    shown = table.select(name for name in ("items", "mean", "sd", *limited, *errors) if name in table)
    names = tuple(name.rpartition("_")[2] for name in shown.names)
    page.table(Table(names, shown.columns, 1), 2, level=level)
    page.note("SEM = standard error of measurement of a score from all the items, by ω where there is one.")
    for name, title in (("omega", "ω"), ("alpha", "α")):
        if page.paper and len(known := table.take(~np.isnan(table[name]))):
            ends = known.take(
                sorted({int(known[name].argmin()), int(known[name].argmax())}, key=known[name].__getitem__)
            )
            named = [f"{page.bounded(value)} ({scale})" for scale, value in zip(ends["scale"], ends[name], strict=True)]
            page.finding(f"{title} {'runs from' if len(named) > 1 else 'is'} {' to '.join(named)}.")


def _items(result: ScaleResult, page: Page) -> None:
    table, scales = result.tables["item_statistics"].whole(), result.tables["reliability"].whole()
    marks = np.where(table["key"] < 0, " (R)", "").astype(object)
    page.texts = {name + mark: text for name, text in page.texts.items() for mark in ("", " (R)")}
    wanted = ("mean", "sd", "item_total", "alpha_without", "floor", "ceiling")
    labels = {"scale": table["scale"], "variable": table["variable"] + marks}
    strongest_first = np.argsort(-table["item_total"].round(8), kind="stable")
    ranked = [strongest_first[table["scale"][strongest_first] == name] for name in scales["scale"]]
    page.heading("Items, strongest first", "Item Statistics")
    page.table(Table.of(labels, {name: table[name] for name in wanted if name in table}), 2, most=60, ranked=ranked)
    page.say(
        "(R) = reversed before these statistics. " * bool(marks.any())
        + f"{'r(it)' if page.paper else 'item_total'} = correlation with the sum of the other items.",
        "dim",
    )
    alphas = scales["alpha"].repeat(scales["items"])
    for which, claim in (
        (table["item_total"] < _WEAK, f"Item-total correlation under {page.bounded(_WEAK)}"),
        (table["alpha_without"] > alphas + 0.005, "Alpha would rise without"),
    ):
        page.finding(
            f"{claim}: {listed([*dict.fromkeys(table['variable'][which])], 20)}." * bool(which.any()), indent=2
        )


def _correlations(result: ScaleResult, page: Page) -> None:
    pairs, scales = result.tables["scale_correlations"].whole(), result.tables["reliability"].whole()
    matrix, above = np.diag(scales["alpha"]), np.triu_indices(len(scales), 1)
    matrix.T[above], matrix[above] = pairs["correlation"], pairs["corrected"]
    page.heading("Correlations between scales", "Correlations Between the Scales")
    numbers = [str(at + 1) for at in range(len(scales))]
    names = as_column([f"{at}. {name}" for at, name in zip(numbers, scales["scale"], strict=True)])
    page.table(Table.of_matrix("scale", names, numbers, matrix), 2, kind=BOUNDED)
    page.say("Below the diagonal: as observed. On it: alpha. Above it: corrected for unreliability, by alpha.", "dim")
