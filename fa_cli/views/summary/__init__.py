"""The summary of a Result. Each command has a module here with `describe(result, page)`."""

import sys
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from rich.console import Console
from rich.text import Text

from fa_cli.schema.errors import Notice
from fa_cli.schema.results.base import Result
from fa_cli.schema.text import printable
from fa_cli.views.summary.page import Page
from fa_cli.views.summary.terminal import lines_of

_WIDEST = 110


class Summary(str):
    """Text that a prompt or a notebook shows as it is."""

    def __repr__(self) -> str:
        return str(self)


def compose(result: Result, page: Page) -> Page:
    page.texts = result.data.get("item_texts") or {}
    import_module(f"fa_cli.views.summary.{result.command}").describe(result, page)
    return page


def summary(result: Result, *, width: int = 80, whole: bool = False) -> str:
    """The summary that the command prints, as plain text. `whole` leaves no rows out of long tables."""
    return Summary("\n".join(line.plain for line in lines_of(compose(result, Page(whole=whole, width=width)))))


def print_summary(result: Result, *, whole: bool, written_to: Path | None) -> None:
    console = Console()
    page = compose(result, Page(whole=whole, width=min(console.width, _WIDEST) if console.is_terminal else 80))
    if written_to is not None:
        page.gap()
        page.say(f"Written to {written_to}")
    sys.stdout.write(_rendered(console, lines_of(page)))


def print_notices(notices: Iterable[Notice]) -> None:
    lines = [
        Text.assemble(
            (f"{notice.level.capitalize()}: ", "yellow bold" if notice.level == "warning" else "dim"),
            printable(notice.message),
        )
        for notice in sorted(notices, key=lambda notice: notice.level)
    ]
    if lines:
        sys.stderr.write(_rendered(Console(stderr=True), lines))


def _rendered(console: Console, lines: list[Text]) -> str:
    if not console.is_terminal:
        return "".join(line.plain + "\n" for line in lines)
    with console.capture() as capture:
        console.print(Text("\n").join(lines), soft_wrap=True)
    return capture.get()
