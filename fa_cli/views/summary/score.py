from dataclasses import replace

from fa_cli.schema.commands.score import ScoreResult
from fa_cli.schema.errors import counted
from fa_cli.schema.table import as_text
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Page

_ROWS_SHOWN = 10


def describe(result: ScoreResult, page: Page) -> None:
    model, data = result.model, result.data
    assert model.scoring is not None and data.rows_read is not None
    page.heading(f"Scores from a fit of fa {result.fit.source.command} ({model.scoring.method})")
    source = parts.named_rows(data.sources, result.settings)
    page.say(f"Data: {source}, {data.rows_used:,} of {counted(data.rows_read, 'row')} scored")
    page.gap()
    first = result.tables["scores"].whole() if page.whole else next(result.tables["scores"].chunks()).head(_ROWS_SHOWN)
    page.table(replace(first, columns=(as_text(first["id"]), *first.columns[1:])))
    if len(first) < data.rows_read:
        page.say(f"... and {data.rows_read - len(first):,} more (--print scores or -o gives all)", "dim")
    if "intervals" in result.tables:
        level = result.fit.source.settings["level"]
        page.say(f"--print intervals gives {100 * level:g}% intervals that hold for all of these rows at once.", "dim")
    parts.meanings(model, page)
