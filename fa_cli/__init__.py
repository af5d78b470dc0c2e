"""Factor analysis. Each command of `fa` is a function here, with the command's options as keywords.

Type checkers and editors read `__init__.pyi`, which `make reference` writes from the same declarations.
"""

from importlib import import_module
from typing import Any

from fa_cli.version import __version__

COMMANDS = (
    *("diagnose", "efa", "mdfa", "sparse", "penalized", "rotate", "vsp", "spi"),
    *("cfa", "invariance", "scale", "score", "compare", "check", "report"),
)

# Loaded on first use, so that `fa --help` and each command pay only for what they need.
_HOMES = {
    **{f"{name.capitalize()}Result": f"fa_cli.schema.commands.{name}" for name in COMMANDS},
    **dict.fromkeys(("FaError", "DataError", "UsageError", "FaWarning"), "fa_cli.schema.errors"),
    "Result": "fa_cli.schema.results.base",
    **dict.fromkeys(("load", "save"), "fa_cli.analyses.api"),
    "summary": "fa_cli.views.summary",
}

__all__ = ["__version__", *COMMANDS, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in COMMANDS:
        return import_module("fa_cli.analyses.api").function_of(name)
    if name not in _HOMES:
        raise AttributeError(f"module 'fa_cli' has no attribute '{name}'")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
