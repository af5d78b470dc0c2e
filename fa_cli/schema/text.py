"""Users' text on its way to a terminal, a plot or XML."""

import re
from contextvars import ContextVar

UNSEALED_SIGNATURE = "Written by fa-cli"
SIGNATURE = f"{UNSEALED_SIGNATURE} (sealed)"
"""Near the top of each report, plot and JUnit file, so that fa knows which files it may replace."""

FLAG = re.compile(r"(?<![\w/-])(?:--[a-z]+(?:-[a-z]+)*|-[mo])(?![\w-])")
FLAG_LIKE: ContextVar[set[str] | None] = ContextVar("FLAG_LIKE", default=None)
"""During a call from Python, the user's texts that have something like a flag in them."""

_CONTROL = re.compile(
    r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff\xad\u061c\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\ufeff"
    r"\ufff9-\ufffb\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e007f]"
    # Joiners are part of the spelling of Persian, Indic scripts and emoji, but only after one of their characters.
    r"|(?<![^\x00-\u05ff\u200c\u200d])[\u200c\u200d]"
)


def printable(text: object) -> str:
    """The text with control characters spelt out, so that it cannot move a cursor, hide or break a document."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


def noted(texts: list[str]) -> list[str]:
    """The user's own names or labels, after noting those that a rewording of flags would have to leave alone."""
    if (seen := FLAG_LIKE.get()) is not None:
        seen.update(text for text in texts if "-" in text and FLAG.search(text))
    return texts
