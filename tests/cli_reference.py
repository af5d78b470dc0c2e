"""The text of docs/cli.md, from the same declarations as `--help`. `make reference` writes it."""

from fa_cli.cli.commands import COMMANDS
from fa_cli.cli.flags import flag_help, flag_names, ordered_options, value_name

INTRODUCTION = """# Command reference

Made by `make reference`. Each option is also a key of a `-c/--config` file and, apart from `--print`, `--json`,
`--quiet`, `--verbose`, `--each` and `--by`, a keyword of the Python function, with underscores for hyphens.
A LIST is separated by commas. `fa COMMAND --help` also has examples.
"""


def row(option):
    names = ", ".join(reversed(flag_names(option)))
    usage = names if option.kind is bool else f"{names} {value_name(option)}"
    meaning = flag_help(option).replace("|", "/").replace("*", "\\*")
    return f"| `{usage}` | {meaning} |"


def reference():
    commands = COMMANDS.values()
    rows = {command.name: {option.flag: row(option) for option in ordered_options(command)} for command in commands}
    everywhere = [line for lines in rows.values() for line in lines.values()]
    shared = {flag: line for lines in rows.values() for flag, line in lines.items() if everywhere.count(line) >= 5}
    header = ["| Option | Meaning |", "|---|---|"]
    page = [INTRODUCTION, "## Shared options", "", *header, *shared.values()]
    for command in commands:
        own = [line for flag, line in rows[command.name].items() if shared.get(flag) != line]
        taken = [f"`{flag}`" for flag, line in rows[command.name].items() if shared.get(flag) == line]
        page += ["", f"## fa {command.name}", "", command.help, ""]
        page += [f"- `{given.metavar or given.name.upper()}`: {given.help}" for given in command.arguments]
        page += ["", *header, *own] if own else []
        page += ["", f"Shared options: {', '.join(taken)}."]
    return "\n".join(page) + "\n"


if __name__ == "__main__":
    print(reference(), end="")
