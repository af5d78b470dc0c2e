"""The Typer signature that derives from a command's declaration."""

from inspect import Parameter, Signature, get_annotations
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from fa_cli.cli.commands import STAGES, Argument, Command
from fa_cli.schema.options import Option

_PANELS = ("Model", "Data", "File", "Output")
_METAVARS = {int: "N", float: "X", Path: "FILE", str: "TEXT"}


class _TextCommand(TyperCommand):
    """Hands on the parsed text as it is. Typer's own conversion loads pydantic, a tenth of a small run."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given, extra, _ = self.make_parser(ctx).parse_args(list(args))
        if extra or "help" in given or ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        ctx.params.update({name: list(value) if isinstance(value, tuple) else value for name, value in given.items()})
        return []


def register(app: typer.Typer, command: Command) -> None:
    def callback(**given: Any) -> None:
        # Imported late, so that --help loads no analysis.
        from fa_cli.cli.invoke import invoke

        raise typer.Exit(invoke(command, given))

    config = typer.Option("--config", "-c", metavar="FILE", help="YAML file of options. Flags win over it.")
    parameters = [
        *map(_argument, command.arguments),
        _parameter("config", str, config),
        *map(_flag, ordered_options(command)),
    ]
    callback.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    callback.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    examples = "\n\n".join(["Examples:", *command.examples])
    stage = STAGES.get(command.name, "Explore")
    app.command(command.name, cls=_TextCommand, help=command.help, epilog=examples, rich_help_panel=stage)(callback)


def _parameter(name: str, kind: Any, declaration: Any) -> Parameter:
    # Every default is None, which tells a flag that was not given from one that was.
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, declaration])


def _argument(given: Argument) -> Parameter:
    metavar = given.metavar or given.name.upper()
    declaration = typer.Argument(help=given.help, metavar=metavar, show_default=False)
    return _parameter(given.name, list[str] if given.many else str, declaration)


def _flag(option: Option) -> Parameter:
    """Values stay text here: `Option.convert` is the one conversion for flags, keys and keywords."""
    declaration = typer.Option(
        *flag_names(option),
        help=flag_help(option),
        metavar=value_name(option),
        rich_help_panel=option.group,
        show_default=False,
        autocompletion=(lambda: list(option.choices)) if option.choices else None,
    )
    return _parameter(option.name, bool if option.kind is bool else list[str] if option.is_list else str, declaration)


def ordered_options(command: Command) -> list[Option]:
    """By panel, with -m first and then the command's own options."""
    options = [option for group in command.option_groups for option in group.options().values()]
    own = get_annotations(command.settings)
    return sorted(options, key=lambda each: (_PANELS.index(each.group), each.name != "factors", each.name not in own))


def flag_names(option: Option) -> list[str]:
    return [f"{option.flag}/--{option.negative}" if option.negative else option.flag, *filter(None, [option.short])]


def value_name(option: Option) -> str | None:
    return option.metavar or ("LIST" if option.is_list else "NAME" if option.choices else _METAVARS.get(option.kind))


def flag_help(option: Option) -> str:
    text = option.help
    if option.choices:
        text += f" ({' | '.join(option.choices)})"
    if option.kind is bool and option.negative and option.default is not None:
        text += f" Default: {option.flag if option.default else '--' + option.negative}."
    elif option.kind is not bool and option.default not in (None, ()):
        text += f" Default: {','.join(map(str, option.default)) if option.is_list else option.default}."
    return text
