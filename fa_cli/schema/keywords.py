"""Messages are written with the command line's flags. A Python caller gets them with keywords instead."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

from fa_cli import COMMANDS
from fa_cli.schema.commands import settings_type
from fa_cli.schema.options import Option
from fa_cli.schema.text import FLAG

_QUOTED = r"""(?<!\w)(?:'[^'\n]*'|"[^"\n]*")+(?!\w)"""
_WORD = r"""[^\s'"()]*[^\s'"().,;:]"""
_NUMBER = r"-?(?:inf|\d[\d.]*(?:e[-+]?\d+)?)"


def with_keywords(message: str, users_texts: Iterable[str] = (), renamed: Mapping[str, str] = {}) -> str:
    """`--missing em` becomes `missing="em"`, and `--no-kaiser` `kaiser=False`. Quotes and `users_texts` are kept."""
    if not FLAG.search(message):
        return message
    own = sorted(filter(FLAG.search, users_texts), key=len, reverse=True)
    kept = "|".join([*(rf"(?<![\w-]){re.escape(text)}(?![\w-])" for text in own), _QUOTED])

    def reworded(found: re.Match[str]) -> str:
        if found["kept"] or not (options := _options_by_flag().get(found["flag"])):
            return found[0]
        option, following, rest = options[0], found["following"] or "", found[0].removeprefix(found["flag"])
        name = renamed.get(option.name, option.name)
        if following == "must":
            return name + rest
        if option.kind is bool:
            return f"{name}={found['flag'] == option.flag}{rest}"
        if re.fullmatch(f"{_QUOTED}|{_NUMBER}|[A-Z]+", following):
            return f"{name}={following}"
        # Any other word is the sentence going on, unless it is a choice or a list.
        is_value = re.search("[,:*]", following) or any(following in each.choices for each in options)
        return f'{name}="{following}"' if is_value else f"{name}={rest}"

    following = rf"(?: (?P<following>{_QUOTED}|(?!{FLAG.pattern}){_WORD}))?"
    return re.sub(f"(?P<kept>{kept})|(?P<flag>{FLAG.pattern}){following}", reworded, message)


@cache
def _options_by_flag() -> dict[str, list[Option]]:
    """Of every command, since a message may advise another."""
    found: dict[str, list[Option]] = {}
    for option in (each for command in COMMANDS for each in settings_type(command).options().values()):
        for flag in filter(None, (option.flag, option.short, option.negative and f"--{option.negative}")):
            found.setdefault(flag, []).append(option)
    return found
