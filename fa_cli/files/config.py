"""Reading YAML: configs, rules and keys."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from fa_cli.files.decoding import as_utf8
from fa_cli.schema.errors import DataError, UsageError, suggestion
from fa_cli.schema.limits import MOST_CONFIG_BYTES
from fa_cli.schema.options import Settings

_NULLS = ("", "~", "null")


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, so that `1e-4` and a column called `no` are converted as flags are."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise yaml.MarkedYAMLError(problem="aliases are not allowed", problem_mark=self.get_mark())
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping: dict[Any, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in mapping:
                problem = "a key must be one name, given once"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            is_null = isinstance(value, yaml.ScalarNode) and value.style is None and value.value in _NULLS
            mapping[key.value] = None if is_null else self.construct_object(value, deep=True)
        return mapping


def read_text(path: Path) -> str:
    """A small file that a person wrote."""
    try:
        with path.open("rb") as file:
            content = file.read(MOST_CONFIG_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MOST_CONFIG_BYTES:
        raise UsageError(f"{path} is over the limit of {MOST_CONFIG_BYTES:,} bytes for such a file.")
    return as_utf8(content, str(path)).decode()


def read_yaml(source: Path | str) -> dict[str, Any]:
    """The top-level mapping of a file, or of text, with every scalar as text or None."""
    name = source if isinstance(source, Path) else f"'{source:.60}'"
    try:
        loaded = yaml.load(read_text(source) if isinstance(source, Path) else source, Loader=_TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{name}{line} is not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError, DataError) as error:
        raise UsageError(f"{name} is not valid YAML.") from error
    if not isinstance(loaded or {}, dict):
        raise UsageError(f"{name} must hold lines of the form 'key: value'.")
    return loaded or {}


def read_config(path: Path, groups: Collection[type[Settings]], inputs: Collection[str]) -> dict[str, Any]:
    """A config's values by key, with its paths made relative to it."""
    options = {name: option for group in groups for name, option in group.options().items()}
    values = {}
    for key, value in read_yaml(path).items():
        if key not in options and key not in inputs:
            raise UsageError(f"{path} has the unknown key '{key}'.{suggestion(key, [*options, *inputs])}")
        if value is None and not (key in options and options[key].null):
            continue
        if key in inputs:
            names = value if isinstance(value, list) else [value]
            if not all(isinstance(name, str) for name in names):
                raise UsageError(f"In {path}, '{key}' must be a path or a list of paths.")
            value = [name if name == "-" else str(_beside(path, name)) for name in names]
        else:
            try:
                value = options[key].convert(value)
            except UsageError as error:
                raise UsageError(f"In {path}, key '{key}': {error}") from error
            if isinstance(value, Path):
                value = _beside(path, value)
        values[key] = value
    return values


def _beside(config: Path, name: str | Path) -> Path:
    # Unlike Path's own method, this leaves a name such as ~draft.csv alone.
    return config.parent / os.path.expanduser(name)  # noqa: PTH111
