"""The line that says how a solution was rotated."""

from fa_cli.model.result import Result
from fa_cli.views.summary.page import Page


def rotation_line(result: Result, page: Page) -> None:
    page.say(f"Rotation: {result.fit['rotation']['name']}", indent=2)
