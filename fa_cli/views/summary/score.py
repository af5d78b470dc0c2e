from dataclasses import replace

from fa_cli.schema.commands.score import ScoreResult
from fa_cli.schema.errors import counted
from fa_cli.schema.table import as_text
from fa_cli.views.summary import parts
from fa_cli.views.summary.page import Page
from fa_cli.views.summary.terms import PLAIN

_ROWS_SHOWN = 10


def describe(result: ScoreResult, page: Page) -> None:
    data, scales = result.data, result.fit.scales
    assert data.rows_read is not None
    if scales:
        page.heading(f"Scale scores by a saved key ({result.fit.source.settings['scores']})")
    else:
        assert result.model.scoring is not None
        page.heading(f"Scores from a fit of fa {result.fit.source.command} ({result.model.scoring.method})")
    source = parts.named_rows(data.sources, result.settings)
    page.say(f"Data: {source}, {data.rows_used:,} of {counted(data.rows_read, 'row')} scored")
    page.heading("Scores")
    first = result.tables["scores"].whole() if page.whole else next(result.tables["scores"].chunks()).head(_ROWS_SHOWN)
    page.table(replace(first, columns=(as_text(first["id"]), *first.columns[1:])), kind=PLAIN)
    if len(first) < data.rows_read:
        page.hint(f"... and {data.rows_read - len(first):,} more (--print scores or -o gives all)")
        page.note(f"The first {len(first)} of {data.rows_read:,} rows.")
    if "intervals" in result.tables:
        level = result.fit.source.settings["level"]
        page.hint(f"--print intervals gives {100 * level:g}% intervals that hold for all of these rows at once.")
    if not scales:
        parts.meanings(result.model, page)
