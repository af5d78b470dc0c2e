"""How a column of a result is headed and rounded in a paper."""

from typing import NamedTuple


class Term(NamedTuple):
    title: str
    is_bounded: bool = False
    """Whether it cannot pass 1."""
    digits: int = 2
    is_symbol: bool = False
    """A Latin letter that stands for a statistic is set in italics."""
    salient: float = float("inf")
    """The size from which a figure is in bold."""


BOUNDED, PLAIN = Term("", is_bounded=True), Term("")
_BOUNDED = {
    **{"alpha": "α", "standardized_alpha": "Standardized α", "ordinal_alpha": "Ordinal α"},
    **{
        "omega": "ω",
        "ordinal_omega": "Ordinal ω",
        "omega_hierarchical": "ω hierarchical",
        "omega_general": "ω general",
    },
    **{"item_total": "r(it)", "alpha_without": "α if dropped", "average_correlation": "Average r"},
    **{name: name.upper() for name in ("ave", "ecv", "kmo", "smc")},
    **{name: name.capitalize() for name in ("correlation", "determinacy", "standardized", "corrected")},
}
_SYMBOLS = {"mean": "M", "sd": "SD", "se": "SE", "standardized_se": "SE", "sem": "SEM", "scored": "n", "answered": "n"}
_TERMS = {
    **{name: Term(title, True) for name, title in _BOUNDED.items()},
    **{name: Term(title, is_symbol=True) for name, title in _SYMBOLS.items()},
    **{name: Term(name.upper(), True, 3) for name in ("cfi", "tli", "rmsea", "srmr")},
    **{name: Term(name.upper()) for name in ("mi", "epc", "aic", "bic", "ebic", "ric")},
    **{name: Term(f"{name.capitalize()} %") for name in ("floor", "ceiling", "cumulative")},
    **{"proportion": Term("Variance %"), "variable": Term("Item"), "standardized_epc": Term("Standardized EPC")},
    **{"loading_se": Term("SE", True, is_symbol=True), "p_value": Term("p", is_symbol=True), "id": Term("ID")},
    "loading": Term("Loading", True, salient=0.3),
    **{"chi_square": Term("χ²"), "difference": Term("Δχ²"), "cfi_change": Term("ΔCFI", True, 3)},
    **{"df": Term("df", digits=0, is_symbol=True), "difference_df": Term("Δdf", digits=0)},
}


def term_of(name: str) -> Term:
    return _TERMS.get(name) or Term(name.replace("_", " ").capitalize())
