"""Reading a matrix with its labels, to fit it or to score it."""

from dataclasses import replace
from typing import Any

from fa_cli.analyses.run import Run
from fa_cli.files.reading import open_array
from fa_cli.files.reading.matrices import labels
from fa_cli.files.reading.matrices.sparse import with_chosen_columns
from fa_cli.schema.commands.vsp import VspSettings
from fa_cli.schema.data import LabelledArray
from fa_cli.schema.errors import UsageError


def read_matrix(data: Any, settings: VspSettings, run: Run) -> LabelledArray:
    # --columns and --exclude choose among the new names.
    renamed = settings.column_names is not None
    array = open_array(data, replace(settings, columns=(), exclude=()) if renamed else settings, run.workers)
    array = labels.with_names(array, settings)
    array = with_chosen_columns(array, settings) if renamed else array
    if settings.nodes and not array.listed_by:
        raise UsageError("--nodes is for a list of entries, and this is a matrix. Leave it out.")
    if settings.undirected and settings.nodes == "separate":
        raise UsageError("--undirected needs one set of nodes. Leave out --nodes separate.")
    if array.listed_by:
        array, nodes = labels.with_nodes(array, "shared" if settings.undirected else settings.nodes)
        run.decided(nodes=nodes)
        if nodes == "shared" and settings.undirected is None and labels.is_one_way(array.values):
            run.warn(
                "one_way_links",
                "No link is listed in both directions, so a node is scored only by the links that start from it. "
                "Give --undirected if links have no direction, or else --directed.",
            )
    run.read(array.origin)
    return labels.undirected(array) if settings.undirected else array
