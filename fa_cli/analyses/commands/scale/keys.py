"""What --keys states, the items that it names, and the ends about which they are reversed."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fa_cli.analyses.inputs.data import read_data, with_columns
from fa_cli.analyses.inputs.saved import Saved, open_saved, warn_if_unconverged, with_codes_of
from fa_cli.analyses.run import Run
from fa_cli.core.solution.reliability import LEAST_LOADING
from fa_cli.files.columns import match_columns
from fa_cli.files.results.reading import is_result
from fa_cli.schema.commands.scale import ScaleSettings
from fa_cli.schema.data import Matrix, Rows, Source
from fa_cli.schema.errors import BadValue, DataError, UnknownColumn, listed
from fa_cli.schema.results.fit import Key

_EXAMPLE = "as in 'Agreeable: [-A1, A2:A5]'"


def read_keys_and_items(
    data: Source, settings: ScaleSettings, run: Run
) -> tuple[Rows | Matrix, list[Key], ScaleSettings]:
    """Keys from a result bring its codes, and any ends that it has. Others have no ends yet."""
    if len(settings.range) not in (0, 2) or list(settings.range) != sorted(set(settings.range)):
        raise BadValue("range", "must be the lowest and the highest possible answer, such as 1,5.")
    if settings.min_answered > 1 and settings.min_answered % 1:
        raise BadValue("min_answered", "must be a whole number of items, or a share under 1.")
    known: dict[str, Key] = {}
    if is_result(settings.keys):
        assert settings.keys is not None
        saved = open_saved(settings.keys, run, or_keys=True)
        stated, earlier = _of_result(saved, run), saved.origin.settings
        settings = replace(with_codes_of(settings, earlier), range=settings.range or tuple(earlier.get("range", ())))
        run.settings, known = settings, {key.name: key for key in saved.result.fit.scales or ()}
    else:
        stated = _stated(settings)
    wanted = tuple(_bare(pattern) for patterns in stated.values() for pattern in patterns)
    try:
        found = read_data(data, replace(settings, columns=settings.columns or wanted), run)
    except UnknownColumn as error:
        if error.flag == "--columns" and not settings.columns:
            raise UnknownColumn("--keys", error.column, error.cause) from None
        raise
    turned = match_columns(settings.reverse, found.variables, "--reverse")
    keys = [_key(name, own, found.variables, turned, settings) for name, own in (stated or {"scale": ["*"]}).items()]
    keys = [
        known[key.name] if key.name in known and replace(known[key.name], lowest=(), highest=()) == key else key
        for key in keys
    ]
    run.decided(keys=json.dumps({key.name: _patterns(key.variables, key.signs) for key in keys}, ensure_ascii=False))
    used = {item for key in keys for item in key.variables}
    if unused := [name for name in found.variables if name not in used]:
        run.note("columns_left_out", f"In no scale: {listed(unused)}.")
    return with_columns(found, [at for at, name in enumerate(found.variables) if name in used]), keys, settings


def _stated(settings: ScaleSettings) -> dict[str, Sequence[str]]:
    given: object = settings.keys
    if given is None:
        return {}
    if isinstance(given, str | Path):
        from fa_cli.files.config import read_yaml

        given = read_yaml(given)
    if not isinstance(given, Mapping) or not given:
        raise BadValue("keys", f"must name each scale and list its items, {_EXAMPLE}.")
    stated = {}
    for name, items in given.items():
        is_flat = isinstance(items, Iterable) and not isinstance(items, Mapping)
        if not is_flat or not len(items) or any(not isinstance(item, str | int) for item in items):
            raise BadValue("keys", f"must give {name} a list of items, {_EXAMPLE}.")
        stated[str(name).strip()] = settings.options()["columns"].convert(items)
    if len({name.casefold() for name in stated} - {"", "id"}) < len(given):
        raise BadValue("keys", "must give the scales names that differ from each other, and from id.")
    return stated


def _of_result(saved: Saved, run: Run) -> dict[str, Sequence[str]]:
    """A fit's factors as scales: the items that a model states, or each item's main factor."""
    if scales := saved.result.fit.scales:
        return {key.name: _patterns(key.variables, key.signs) for key in scales}
    warn_if_unconverged(saved, run)
    model, loadings = saved.model, saved.model.standardized_loadings
    from fa_cli.analyses.confirm.quality import members_of
    from fa_cli.core.bifactor import factor_keys
    from fa_cli.schema.factors import rotated_general

    if saved.origin.command in ("cfa", "invariance"):
        keys = np.sign(loadings) * members_of(loadings, model.factor_correlations)
    else:
        general = rotated_general(model, saved.result.settings.get("rotation"))
        keys = factor_keys(loadings, general)
    if not keys.any():
        raise DataError(f"No loading of {saved.name} reaches {LEAST_LOADING}, so it has no scales.")
    if unused := [name for name, own in zip(model.variables, keys, strict=True) if not own.any()]:
        run.note("items_unkeyed", f"In no scale, for having no loading of {LEAST_LOADING} or more: {listed(unused)}.")
    keys = keys * np.where(np.isin(model.variables, saved.reversed_items), -1, 1)[:, None]
    if turned := [name for name, total in zip(model.factors, keys.sum(axis=0), strict=True) if total < 0]:
        run.warn(
            "mostly_reversed",
            f"In {saved.name}, most items load negatively on {listed(turned)}, so a high score means low answers to "
            "them. If that is not what the name says, turn the factor round there, or write the key.",
        )
    return {name: _patterns(model.variables, own) for name, own in zip(model.factors, keys.T, strict=True) if own.any()}


def _patterns(items: Sequence[str], signs: Iterable[int]) -> list[str]:
    """A plus keeps a name that starts with a sign from being read as one."""
    pairs = zip(items, signs, strict=True)
    return [("-" if sign < 0 else "+" * item.startswith(("+", "-"))) + item for item, sign in pairs if sign]


def _bare(pattern: str) -> str:
    return pattern[1:].strip() if pattern.startswith(("+", "-")) else pattern


def _key(
    name: str, patterns: Sequence[str], variables: Sequence[str], turned: list[str], settings: ScaleSettings
) -> Key:
    """An item that any pattern reverses is reversed, so that `[A1:A5, -A1]` does what it says."""
    excluded = set(map(str.casefold, settings.exclude))
    patterns = [pattern for pattern in patterns if _bare(pattern).casefold() not in excluded]
    turned = turned + match_columns([_bare(each) for each in patterns if each.startswith("-")], variables, "--keys")
    signs = {item: -1 if item in turned else 1 for item in match_columns([*map(_bare, patterns)], variables, "--keys")}
    if not signs:
        raise BadValue("exclude", f"leaves the scale {name} without items.")
    return Key(name=name, variables=tuple(signs), signs=tuple(signs.values()), lowest=(), highest=())
