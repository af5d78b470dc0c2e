"""Reading the rows or the matrix that a command analyses, and the target of its rotation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fa_cli.analyses.run import Run
from fa_cli.files.reading import open_data
from fa_cli.files.reading.sources.frames import frame_of
from fa_cli.schema.data import Chunk, Matrix, NamedRows, Rows, Source
from fa_cli.schema.errors import LostColumns, counted, listed
from fa_cli.schema.settings.input import CellOptions
from fa_cli.schema.settings.rotation import CriterionOptions
from fa_cli.schema.table import Table


def read_data(source: Source, settings: CellOptions, run: Run, carry: Sequence[str] = ()) -> Rows | Matrix:
    data = open_data(source, settings, carry=carry, workers=run.workers)
    run.read(data.origin)
    if isinstance(data, Rows) and data.design:
        run.decided(weights=data.design.weights, cluster=data.design.cluster)
    return data


def named_by_position(source: Source, variables: Sequence[str], run: Run) -> Source:
    """An array has no names of its own, so its columns are a fit's variables, in their order."""
    is_list = isinstance(source, list) and all(isinstance(row, list | tuple | np.ndarray) for row in source[:1])
    if not (is_list or isinstance(source, np.ndarray)) or (values := frame_of(source)).dtype.names:
        return source
    numbered = [f"V{at + 1}" for at in range(values.shape[1])]
    if list(variables) == numbered or set(variables) < set(numbered):
        return source
    if len(numbered) != len(variables):
        raise LostColumns(
            f"The array has {counted(len(numbered), 'column')}, and the fit has {len(variables):,}: "
            f"{listed(variables)}. Give exactly those, in that order, or a DataFrame."
        )
    run.note("columns_by_position", f"The array's columns were taken as {listed(variables)}, in that order.")
    return NamedRows(values, variables)


def read_target(settings: CriterionOptions, run: Run) -> Table | None:
    """The wanted loadings of --rotation target. A result stands for its loadings."""
    if settings.target is None:
        return None
    # Few runs have a target, and these are slow to load.
    from fa_cli.analyses.inputs.saved import open_saved
    from fa_cli.analyses.inputs.side_tables import read_side_table, without_text
    from fa_cli.files.results.reading import is_result

    if is_result(settings.target):
        model = open_saved(settings.target, run).model
        return Table.of_matrix("variable", model.variables, model.factors, model.loadings)
    return without_text(read_side_table(settings.target, run, free=("?", "*")))


def with_columns(data: Rows | Matrix, kept: list[int]) -> Rows | Matrix:
    if len(kept) == len(data.variables):
        return data
    names = tuple(data.variables[at] for at in kept)
    if isinstance(data, Matrix):
        return replace(data, variables=names, values=data.values[np.ix_(kept, kept)])

    def chunks() -> Iterator[Chunk]:
        return (replace(chunk, values=chunk.values[:, kept]) for chunk in data.chunks())

    origin = replace(
        data.origin, left_out=(*data.origin.left_out, *(name for name in data.variables if name not in names))
    )
    ranges = None if data.ranges is None else data.ranges[:, kept]
    return replace(data, variables=names, chunks=chunks, origin=origin, ranges=ranges)
