"""How a column of a result is headed and rounded in a paper."""

from typing import NamedTuple


class Heading(NamedTuple):
    title: str
    is_bounded: bool = False
    """Whether it cannot pass 1."""
    digits: int = 2
    is_symbol: bool = False
    """A Latin letter that stands for a statistic is set in italics."""
    salient: float = float("inf")
    """The size from which a figure is in bold."""


BOUNDED, PLAIN = Heading("", is_bounded=True), Heading("")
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
    **{name: name.capitalize() for name in ("correlation", "determinacy", "standardized", "corrected", "kept")},
}
_SYMBOLS = {"mean": "M", "sd": "SD", "se": "SE", "standardized_se": "SE", "sem": "SEM", "scored": "n", "answered": "n"}
_TERMS = {
    **{name: Heading(title, True) for name, title in _BOUNDED.items()},
    **{name: Heading(title, is_symbol=True) for name, title in _SYMBOLS.items()},
    **{name: Heading(name.upper(), True, 3) for name in ("cfi", "tli", "rmsea", "srmr")},
    **{name: Heading(name.upper()) for name in ("mi", "epc", "aic", "bic", "ebic", "ric")},
    **{name: Heading(f"{name.capitalize()} %") for name in ("floor", "ceiling", "cumulative")},
    **{
        "proportion": Heading("Variance %"),
        "variable": Heading("Item"),
        "standardized_epc": Heading("Standardized EPC"),
    },
    **{"loading_se": Heading("SE", True, is_symbol=True), "p_value": Heading("p", is_symbol=True), "id": Heading("ID")},
    "loading": Heading("Loading", True, salient=0.3),
    **{"chi_square": Heading("χ²"), "difference": Heading("Δχ²"), "cfi_change": Heading("ΔCFI", True, 3)},
    **{"df": Heading("df", digits=0, is_symbol=True), "difference_df": Heading("Δdf", digits=0)},
}


def term_of(name: str) -> Heading:
    return _TERMS.get(name) or Heading(name.replace("_", " ").capitalize())
