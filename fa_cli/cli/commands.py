"""What each command takes on the command line, and its help. Its options come from its settings."""

from typing import NamedTuple

from fa_cli.schema.commands import settings_type
from fa_cli.schema.options import Settings
from fa_cli.schema.settings.common import BatchOptions, StreamOptions
from fa_cli.schema.settings.input import CellOptions


class Argument(NamedTuple):
    """A positional argument. Its name is also its config key."""

    name: str
    help: str
    many: bool = False
    spread: bool = False
    """Each of many values is an argument of its own to the Python function."""
    metavar: str | None = None


DATA = Argument("data", "A table of rows or a correlation matrix; several files are one data set; - is stdin.", True)
_MATRIX_HELP = "A table, a Matrix Market or .npz file, or a row,column,value list; - is stdin."
RESULT = Argument("result", "A result folder, or its result.json.")


class Command(NamedTuple):
    name: str
    arguments: tuple[Argument, ...]
    help: str
    """The first paragraph is the line in the list of commands."""
    examples: tuple[str, ...]

    @property
    def settings(self) -> type[Settings]:
        return settings_type(self.name)

    @property
    def option_groups(self) -> tuple[type[Settings], ...]:
        """Its settings, and what only the command line has."""
        return self.settings, StreamOptions, *[BatchOptions] * issubclass(self.settings, CellOptions)


_COMMANDS = (
    Command(
        "diagnose",
        (DATA,),
        help="Are these data fit for factoring, and how many factors are there?",
        examples=(
            "fa diagnose sample_data/holzinger.csv --columns x1:x9",
            "fa diagnose sample_data/bfi.csv --columns A1:O5 --correlation polychoric --missing pairwise",
            "fa diagnose sample_data/harman74.csv --n-obs 145 --print criteria",
        ),
    ),
    Command(
        "efa",
        (DATA,),
        help="Classical fits: maximum likelihood, minres, principal axis, principal components.",
        examples=(
            "fa efa sample_data/bfi.csv -m 5 --columns A1:O5 -o out/efa",
            "fa efa sample_data/harman74.csv -m 4 --n-obs 145 --method minres --rotation promax",
            "fa efa sample_data/holzinger.csv -m 3 --columns x1:x9 --bootstrap 500 --print loading_intervals",
        ),
    ),
    Command(
        "mdfa",
        (DATA,),
        help="Matrix decomposition factor analysis: loadings, uniquenesses, common and unique scores.",
        examples=(
            "fa mdfa sample_data/holzinger.csv -m 3 --columns x1:x9 -o out/mdfa",
            "fa mdfa sample_data/harman74.csv -m 4 --rotation oblimin --print loadings",
        ),
    ),
    Command(
        "sparse",
        (DATA,),
        help="Which loadings are exactly zero? Cardinality-constrained MDFA, chosen by a criterion.",
        examples=(
            "fa sparse sample_data/holzinger.csv -m 3 --columns x1:x9 -o out/sparse",
            "fa sparse sample_data/harman74.csv -m 4 --cardinality 40 --print loadings",
        ),
    ),
    Command(
        "penalized",
        (DATA,),
        help="Which loadings are exactly zero? Penalized likelihood (MC+) over a grid, chosen by a criterion.",
        examples=(
            "fa penalized sample_data/holzinger.csv -m 3 --columns x1:x9 -o out/penalized",
            "fa penalized sample_data/harman74.csv -m 4 --n-obs 145 --rho 0.05,0.1,0.2 --gamma inf,2 --print path",
        ),
    ),
    Command(
        "rotate",
        (Argument("data", "A table of loadings (- is stdin), a result folder, or its result.json.", metavar="SOURCE"),),
        help="Rotate a table of loadings, or a result with its factor correlations, weights and scores.",
        examples=(
            "fa rotate sample_data/box.csv --rotation geomin",
            "fa rotate sample_data/box.csv --rotation l1 --oblique -o out/l1",
        ),
    ),
    Command(
        "vsp",
        (DATA._replace(help=_MATRIX_HELP, metavar="MATRIX"),),
        help="Vintage sparse PCA: truncated SVD plus rotation of a large, sparse, count or binary matrix.",
        examples=(
            "fa vsp sample_data/bfi.csv -m 5 --columns A1:O5 --standardize",
            "fa vsp sample_data/holzinger.csv -m 3 --columns x1:x9 --standardize --rotation l1 -o out/vsp",
        ),
    ),
    Command(
        "cfa",
        (DATA,),
        help="Does this model fit? Confirmatory factor analysis by ML, MLR or WLSMV, in lavaan's syntax.",
        examples=(
            "fa cfa sample_data/holzinger.csv --model configs/holzinger.lav -o out/cfa",
            "fa cfa sample_data/bfi.csv --model 'N =~ N1 + N2 + N3 + N4 + N5; N1 ~~ N2' --estimator wlsmv",
        ),
    ),
    Command(
        "invariance",
        (Argument("data", "A table of rows; several files are one data set; - is stdin.", True),),
        help="Does a model measure the same thing in every group? Invariance tests, unequal items and latent means.",
        examples=("fa invariance sample_data/holzinger.csv --model configs/holzinger.lav --group-by school",),
    ),
    Command(
        "scale",
        (DATA,),
        help="How good are my scales, and what are people's scores? Alpha, omega, item analysis and percentiles.",
        examples=(
            "fa scale sample_data/bfi.csv --keys sample_data/bfi-keys.yaml -o out/scales",
            "fa scale sample_data/bfi.csv --columns A1:A5 --reverse A1 --scores sum --print scores",
        ),
    ),
    Command(
        "spi",
        (Argument("data", "A table of rows; several files are one data set; - is stdin.", True),),
        help="Which units really differ? Simultaneous prediction intervals for factor scores, differences and ranks.",
        examples=(
            "fa spi -c configs/spi.yaml -o out/spi",
            "fa spi sample_data/holzinger.csv -m 1 --columns x4:x6 --covariates ageyr "
            "--group-by school --compare pairwise",
        ),
    ),
    Command(
        "score",
        (RESULT, Argument("data", "The rows to score; several files are one data set; - is stdin.", many=True)),
        help="Scores for new rows from a saved fit or key.\n\n"
        "It matches columns by name, and uses the fit's means and scales.",
        examples=("fa score out/mdfa sample_data/holzinger.csv --print scores",),
    ),
    Command(
        "compare",
        (Argument("results", "Two or more result folders. The first is the reference.", True, True, "RESULT RESULT"),),
        help="How do these solutions differ?\n\nVariables are matched by name, and factors by congruence and sign.",
        examples=("fa compare out/sparse out/penalized", "fa compare out/sparse out/penalized --print differences"),
    ),
    Command(
        "check",
        (Argument("result", "New rows, to fit as the baseline was, or a result; - is stdin.", True, metavar="DATA"),),
        help="Do new rows or a fit meet the rules, and match a baseline?\n\nExits with 4 if a rule fails.",
        examples=(
            "fa check out/efa --rules configs/checks.yaml",
            "fa check sample_data/bfi.csv --half 2 --baseline out/approved --junit out/checks.xml",
        ),
    ),
    Command(
        "report",
        (Argument("result", "One or more result folders.", many=True, spread=True),),
        help="Tables and a methods paragraph for a paper: one HTML page with the plots, Markdown or LaTeX.",
        examples=(
            "fa report out/mdfa -o out/mdfa.html",
            "fa report out/efa out/cfa -o out/tables.tex",
            "fa report out/mdfa --plots out/plots --plot-format png",
        ),
    ),
)
COMMANDS = {command.name: command for command in _COMMANDS}
STAGES = {
    **dict.fromkeys(("cfa", "invariance"), "Confirm"),
    **dict.fromkeys(("scale", "score", "spi"), "Score"),
    **dict.fromkeys(("compare", "check"), "Watch"),
    "report": "Publish",
}
"""The headings of `fa --help`. The other commands explore."""
