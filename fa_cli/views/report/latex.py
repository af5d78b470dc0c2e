"""A report as a LaTeX document. Each table can be copied into another that loads booktabs, longtable and array."""

import re
import unicodedata
from collections.abc import Iterable, Iterator

from fa_cli.schema.text import SIGNATURE
from fa_cli.version import __version__
from fa_cli.views.report import LINE, LONGEST_UNWRAPPED, Exhibit, Report
from fa_cli.views.summary.page import Grid
from fa_cli.views.summary.terminal import column_widths

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=1in]{geometry}
\usepackage{iftex,array,booktabs,longtable}
\makeatletter
\def\LT@makecaption#1#2#3{\LT@mcol\LT@cols{@{}l@{}}{\rlap{\parbox[t]{\textwidth}{%
  \normalsize\textbf{Table \thetable}\par\textit{#3}\strut\vspace{1ex}}}}}
\ifPDFTeX
  \usepackage[T1]{fontenc}
  \IfFileExists{lmodern.sty}{\usepackage{lmodern}}{}
  % pdfLaTeX has only Latin and Greek letters here, and marks any other. For those, use LuaLaTeX and \setmainfont.
  \def\UTFviii@undefined@err#1{[?]}
  \def\TextSymbolUnavailable#1{[?]}
\else
  \usepackage{fontspec}
\fi
\makeatother
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\tabcolsep}{4pt}
\setlength{\LTleft}{0pt}
\setlength{\LTright}{0pt}
\setlength{\LTpost}{0pt}
\raggedright
\begin{document}"""
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi _ "
    "pi rho _ sigma tau upsilon phi chi psi omega"
)
_ESCAPES = str.maketrans(
    {
        **{char: "\\" + char for char in "&%$#_{}"},
        # After a line break, these would be read as its options.
        **{char: "{" + char + "}" for char in "[]*"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\textquotedbl{}", "`": r"\textasciigrave{}"},
        **{"²": r"\textsuperscript{2}", "≥": r"$\geq$", "≤": r"$\leq$", "∞": r"$\infty$", "−": "$-$"},
        **{chr(ord("α") + at): f"$\\{name}$" for at, name in enumerate(_GREEK.split()) if name != "_"},
        **{"Δ": r"$\Delta$", "Λ": r"$\Lambda$", "Σ": r"$\Sigma$", "Φ": r"$\Phi$", "Ψ": r"$\Psi$", "Ω": r"$\Omega$"},
    }
)
_PIECE = re.compile(r"\S{22}(?=\S{4})|([-,'])(?=\1)")
"""What a break may follow, so that a long name wraps, and two hyphens stay two."""
_MINUS = re.compile(r"(?:^|(?<=[ \[}]))-(?=\.?\d)")


def render(report: Report) -> str:
    ending = f"Made with fa {__version__}.", "\\end{document}\n% "
    return "\n\n".join([f"% {SIGNATURE}\n{_PREAMBLE}", *filter(None, _paragraphs(report)), *ending])


def _paragraphs(report: Report) -> Iterator[str]:
    for section in report.sections:
        yield rf"\section*{{{_text(section.title)}}}"
        yield _list(_text(each.text, each.style) for each in section.findings)
        yield from (rf"\textbf{{Warning:}} {_text(warning)}" for warning in section.warnings)
        for block in section.body:
            if isinstance(block, Exhibit):
                yield "\n".join(_table(block, part, is_first=not at) for at, part in enumerate(block.parts))
                yield rf"\nopagebreak{{\small\textit{{Note.}} {_text(block.note)}\par}}" * bool(block.note)
            else:
                yield rf"\subsubsection*{{{_text(block.text)}}}" if block.role == "heading" else _text(block.text)
        if section.method or section.facts:
            yield from (rf"\subsection*{{{'Method' if section.method else 'Data'}}}", _text(section.method))
            yield _list(map(_text, section.facts))
    yield r"\section*{References}" * bool(report.references)
    for reference in report.references:
        yield r"\hangindent=2em " + "".join(
            _text(own, "italic" * (at % 2)) for at, own in enumerate(reference.split("*"))
        )


def _text(text: str, style: str = "") -> str:
    # The text has no control characters, so one can mark the breaks until the rest is escaped.
    marked = _PIECE.sub("\\g<0>\0", unicodedata.normalize("NFC", text))
    escaped = marked.translate(_ESCAPES).replace("\0", r"\hspace{0pt}")
    return rf"\textbf{{{escaped}}}" if "bold" in style else rf"\textit{{{escaped}}}" if "italic" in style else escaped


def _list(items: Iterable[str]) -> str:
    lines = [rf"\item {item}" for item in items]
    return "\n".join([r"\begin{itemize}\setlength{\itemsep}{0pt}", *lines, r"\end{itemize}"]) * bool(lines)


def _table(exhibit: Exhibit, grid: Grid, *, is_first: bool) -> str:
    widths = column_widths(grid)
    long = sum(width for width in widths if width > LONGEST_UNWRAPPED)
    room = max(LINE + long - sum(width + 2 for width in widths), LONGEST_UNWRAPPED) / (LINE + 5)
    columns = [
        rf">{{\raggedright\arraybackslash}}p{{{min(room * width / long, width / (LINE - 10)):.2f}\linewidth}}"
        if width > LONGEST_UNWRAPPED
        else "rl"[at < grid.labels]
        for at, width in enumerate(widths)
    ]

    def line(row: list[tuple[str, str]], end: str) -> str:
        cells = [_text(*cell) if at < grid.labels else _MINUS.sub("$-$", _text(*cell)) for at, cell in enumerate(row)]
        whole = (
            " & ".join(cells) if len(row) == len(widths) else rf"\multicolumn{{{len(widths)}}}{{@{{}}l}}{{{cells[0]}}}"
        )
        return f"{whole} {end}"

    # A short table stays on one page, and a long one keeps some rows with its head.
    ends = [
        r"\\*" if len(grid.rows) < 30 or at < 2 or at > len(grid.rows) - 3 else r"\\" for at in range(len(grid.rows))
    ]
    head = [r"\toprule", line(grid.header, r"\\*"), r"\midrule"]
    return "\n".join(
        [
            r"{\small" + r"\addtocounter{table}{-1}" * (not is_first),
            rf"\begin{{longtable}}{{@{{\extracolsep{{\fill}}}}{''.join(columns)}@{{}}}}",
            rf"\caption{{{_text(exhibit.title)}{' (continued)' * (not is_first)}}} \\*",
            *(*head, r"\endfirsthead", *head, r"\endhead"),
            *map(line, grid.rows, ends),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )
