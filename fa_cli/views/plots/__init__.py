"""The plots of a Result. Each painter looks for the tables that it needs, and draws nothing without them."""

import io
import warnings
from dataclasses import dataclass

import matplotlib.style

from fa_cli.schema.results.base import Result
from fa_cli.schema.text import SIGNATURE
from fa_cli.views.plots import gates, intervals, loadings, paths, selection, spectra, stability
from fa_cli.views.plots.style import PARAMETERS, Drawing

_PAINTERS = (
    intervals.caterpillars,
    intervals.score_map,
    spectra.scree,
    spectra.pair_plots,
    selection.factor_count,
    selection.cardinality,
    selection.penalty_path,
    selection.criterion_surface,
    stability.kept_loadings,
    paths.path_diagram,
    gates.agreement,
    gates.drift,
    # Last, since it can be several screens long.
    loadings.heat_map,
)
_PNG_DPI = 200


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    content: bytes


def plots(result: Result, format: str) -> list[Plot]:
    """Every plot of the result, as SVG or PNG. The same result gives the same bytes."""
    with matplotlib.style.context(["default", PARAMETERS]), warnings.catch_warnings():
        # SVG keeps text as text, so the viewer's fonts supply any glyph that matplotlib's lacks.
        if format == "svg":
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        return [_saved(drawing, format) for painter in _PAINTERS for drawing in painter(result)]


def _saved(drawing: Drawing, format: str) -> Plot:
    metadata = {"Software": SIGNATURE} if format == "png" else {"Creator": SIGNATURE, "Date": None}
    content = io.BytesIO()
    drawing.figure.savefig(content, format=format, dpi=_PNG_DPI, metadata=metadata)
    return Plot(drawing.name, drawing.caption, content.getvalue())
