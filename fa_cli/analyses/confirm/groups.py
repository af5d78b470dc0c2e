"""Splitting rows into groups that have the same categories."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.core.numerics.arrays import Array
from fa_cli.files.reading.cells import group_name
from fa_cli.files.reading.columns.codes import refuse_coded_group, refuse_other_spellings
from fa_cli.schema.data import Chunk, Rows
from fa_cli.schema.errors import DataError, UsageError, counted, listed, suggestion
from fa_cli.schema.limits import MOST_GROUPS
from fa_cli.schema.settings.model import ModelOptions


def groups_in(rows: Rows, settings: ModelOptions, run: Run) -> tuple[list[str], list[Array]]:
    """The groups in order of appearance, and for each chunk the number of each row's group, or -1."""
    column, numbers = rows.carried[0], {} if settings.reference is None else {group_name(settings.reference): 0}
    codes, sizes = [], []
    for chunk in rows.chunks():
        cells, times = chunk.carried[0].tolist(), rows.times(chunk)
        for label in filter(None, dict.fromkeys(chunk.carried[0][times > 0].tolist())):
            numbers.setdefault(label, len(numbers))
        if len(numbers) > MOST_GROUPS:
            raise DataError(f"Column {column} has over {MOST_GROUPS} groups, which is the limit. Is it the right one?")
        codes.append(np.array([numbers.get(cell, -1) for cell in cells], dtype=np.int16))
        sizes.append(np.bincount(codes[-1] + 1, times, MOST_GROUPS + 1))
    names, counts = list(numbers), np.sum(sizes, axis=0)[: len(numbers) + 1].astype(int)
    if names and not counts[1]:
        hint = suggestion(names[0], names[1:]) or f" The groups are {listed(names[1:])}."
        raise UsageError(f"--reference: column {column} has no group '{names[0]}'.{hint}")
    refuse_coded_group(column, names, settings)
    refuse_other_spellings(column, names, settings)
    if len(names) < 2:
        raise DataError(f"Column {column} has {counted(len(names), 'group')} in these rows, and two are needed.")
    if small := [
        f"{name} ({size})" for name, size in zip(names, counts[1:], strict=True) if size <= len(rows.variables)
    ]:
        raise DataError(
            f"Each group needs more rows than the model's {len(rows.variables)} items, and these have too few: "
            f"{listed(small)}. Leave them out with --where, or join them."
        )
    if counts[0]:
        run.note("rows_without_group", f"Left out {counted(int(counts[0]), 'row')} with no value in {column}.")
    return names, codes


def rows_of_group(rows: Rows, codes: Sequence[Array], group: int) -> Rows:
    def chunks() -> Iterator[Chunk]:
        for chunk, own in zip(rows.chunks(), codes, strict=True):
            if len(at := np.flatnonzero(own == group)):
                cases = chunk.cases[at]
                yield Chunk(cases.values, partial(np.add, at, 1), (), cases.weights, cases.clusters)

    return replace(rows, chunks=chunks, carried=())


def with_shared_categories(
    rows: Rows, names: Sequence[str], codes: Sequence[Array], levels: dict[int, Array], listwise: bool, run: Run
) -> Rows:
    """A category that some group lacks joins its neighbour in all groups, so that thresholds mean the same in each."""
    counts = {item: np.zeros((len(names), len(own)), dtype=int) for item, own in levels.items()}
    for chunk, groups in zip(rows.chunks(), codes, strict=True):
        present = ~np.isnan(chunk.values) & ((groups >= 0) & (chunk.cases.counts > 0))[:, None]
        present &= present.all(axis=1, keepdims=True) | (not listwise)
        for item, table in counts.items():
            has = present[:, item]
            cells = groups[has].astype(int) * table.shape[1] + np.searchsorted(levels[item], chunk.values[has, item])
            table += np.bincount(cells, minlength=table.size).reshape(table.shape)
    merged, told = {}, []
    for item, table in counts.items():
        if (table.all(axis=0) == table.any(axis=0)).all():
            continue
        edges = [0]
        for stop in range(1, table.shape[1] + 1):
            edges += [stop] * bool(table[:, edges[-1] : stop].any(axis=1).all())
        edges[-1] = table.shape[1]
        if len(edges) < 3:
            lacking = names[int(np.count_nonzero(table, axis=1).argmin())]
            raise DataError(
                f"The answers to {rows.variables[item]} in group {lacking} do not vary, or hardly overlap the other "
                "groups'. Leave that item out of the model, or that group out with --where."
            )
        merged[item] = levels[item].copy()
        for start, stop in pairwise(edges):
            merged[item][start:stop] = levels[item][start + table[:, start:stop].sum(axis=0).argmax()]
            for at in start + np.flatnonzero(~table[:, start:stop].all(axis=0) & table[:, start:stop].any(axis=0)):
                others = " and ".join(f"{value:g}" for value in np.delete(levels[item][start:stop], at - start))
                lacking = listed([names[group] for group in np.flatnonzero(table[:, at] == 0).tolist()], 3)
                told.append(f"{rows.variables[item]} = {levels[item][at]:g} (not in {lacking}) with {others}")
    if not merged:
        return rows
    run.warn(
        "categories_merged", f"Some group lacks a category, so these were merged in all groups: {'; '.join(told)}."
    )

    def chunks() -> Iterator[Chunk]:
        for chunk in rows.chunks():
            values = chunk.values.copy()
            for item, own in merged.items():
                at = np.searchsorted(levels[item], cells := values[:, item]).clip(max=len(own) - 1)
                values[:, item] = np.where(levels[item][at] == cells, own[at], cells)
            yield replace(chunk, values=values)

    return replace(rows, chunks=chunks)
