"""The methods paragraph of a result. Each sentence is chosen by what the result records, from those in methods.yaml."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import yaml

from fa_cli.schema.errors import counted, listed
from fa_cli.schema.results.base import Result
from fa_cli.schema.text import printable
from fa_cli.views.summary.parts import has_general_factor, rotation_name
from fa_cli.views.summary.scale import answers_needed, ordinal_scales

Said = Iterator[tuple[str, Mapping[str, Any]]]
"""The key of each sentence, with what fills it in. A key that has no sentence says nothing."""


@cache
def _wording() -> dict[str, dict[str, str]]:
    return dict(yaml.safe_load(files(__package__).joinpath("methods.yaml").read_text(encoding="utf-8")))


def methods(result: Result) -> tuple[str, set[str]]:
    """The paragraph, and the works that it cites. Empty for a result that only compares or checks others."""
    wording = _wording()
    said = [(wording["sentences"][key], facts) for key, facts in _keys(result) if key in wording["sentences"]]
    cited = {work for work in wording["references"] for sentence, _ in said if work in sentence}
    sentences = [sentence.format(**facts) for sentence, facts in said]
    return printable(" ".join([*sentences, f"The analysis used fa {result.fa_version}."]) * bool(said)), cited


def references(cited: set[str]) -> list[str]:
    return sorted((_wording()["references"][work] for work in cited), key=str.casefold)


def _keys(result: Result) -> Said:
    fit, source = result.fit, result.fit.source
    if result.command == "score":
        assert source is not None
        yield "score", {"rows": counted(result.data["rows_used"], "row"), "command": source.command}
        return
    command, settings = (source.command, source.settings) if source else (result.command, result.settings)
    if command in ("compare", "check", "batch"):
        return
    facts = {**settings, **result.data, **fit}
    facts |= {"factors": counted(fit.factors or 0, "component" if settings.get("method") == "pca" else "factor")}
    facts |= {"level": f"{100 * settings.get('level', 0):g}%", "criterion": settings.get("criterion", "").upper()}
    yield from _data(result.data, command, settings)
    if "estimator" in fit:
        yield f"cfa.{fit['estimator']}", facts
    else:
        yield f"efa.{settings['method']}" if command == "efa" else command, facts
    yield "count" * bool(fit.factors_reason), {"reason": fit.factors_reason}
    if (own := _OWN.get(command)) and source is None:
        yield from ((key, {**facts, **more}) for key, more in own(result))
    if (rotation := getattr(fit, "rotation", None)) is not None and rotation.found is not None:
        key = f"rotation.{rotation.name}"
        how = re.sub(r" \((.*)\)", r", \1", rotation_name(rotation)).removeprefix(f"{rotation.name}, ")
        yield key if key in _wording()["sentences"] else "rotation", {"name": rotation.name, "how": how}
    if draws := fit.get("bootstrap"):
        yield f"bootstrap.{draws['resampled']}", {**draws, "level": f"{100 * draws['level']:g}%"}
        yield "bootstrap.selection" * ("loading_stability" in result.tables), {}
    if (indices := fit.indices) is not None and indices.df and indices.test.chi_square and source is None:
        yield f"test.{indices.correction or 'plain' * ('estimator' in fit) or 'bartlett'}", {}
        yield "test.refit" * bool(indices.test_of_refit or command == "sparse"), {}
        if indices.correction and indices.test != indices.scaled:
            yield "test.robust.ordinal" if indices.correction == "mean-and-variance" else "test.robust", {}
    if has_general_factor(result):
        yield "schmid_leiman" * ("schmid_leiman" in result.tables), {}
        yield "bifactor", {}
    if result.model is not None and result.model.scoring is not None and "scores" in result.tables and command != "spi":
        yield f"scores.{result.model.scoring.method}", {}


def _data(data: Mapping[str, Any], command: str, settings: Mapping[str, Any]) -> Said:
    variables, design = counted(data["variables"], "variable"), data.get("design") or {}
    if data["kind"] != "rows" or command == "vsp":
        size = f" from {counted(data['n_obs'], 'case')}" if data.get("n_obs") else ""
        kind = "vsp" if command == "vsp" else data["kind"]
        yield f"data.{kind}", {"variables": variables, "size": size, "rows": counted(data.get("rows_used") or 0, "row")}
        return
    yield (
        "data.rows",
        {
            "variables": variables,
            "cases": counted(data["rows_used"], "group mean" if settings.get("average_by") else "case"),
        },
    )
    yield from ((f"data.{name}", settings) for name in ("where", "half") if settings.get(name))
    if settings.get("reverse") and command != "scale":
        yield "data.reverse", {"items": listed(settings["reverse"], 30)}
    yield "data.weights" * bool(design.get("weights")) + ".frequency" * bool(design.get("frequency_weights")), design
    yield "data.cluster" * bool(design.get("cluster")), design
    if "estimator" not in settings and command not in ("spi", "scale"):
        yield f"matrix.{settings['correlation'] if settings.get('standardize', True) else 'covariances'}", {}
    yield "matrix.polyserial" * bool(data.get("continuous")), {}
    yield "matrix.smoothed" * bool(data.get("smoothing") and "estimator" not in settings), {}
    if incomplete := data["rows_used"] - data.get("rows_complete", data["rows_used"]):
        way = "fiml" if "estimator" in settings and settings["missing"] == "em" else settings["missing"]
        yield f"missing.{way}", {"cases": counted(incomplete, "case")}
    is_counted = design.get("frequency_weights") or settings.get("average_by")
    if not is_counted and (dropped := data["rows_read"] - data["rows_used"]):
        yield (
            "missing.weightless" if design.get("weights") else "missing.listwise",
            {"cases": counted(dropped, "more case")},
        )


def _selection(result: Any) -> Said:
    """Of `sparse` and `penalized`."""
    settings, fit = result.settings, result.fit
    if result.command == "sparse":
        yield "sparse.given" if settings["cardinality"] else "sparse.chosen", {}
    else:
        yield f"penalty.{settings['penalty']}", {"gamma": f"{float(fit.gamma):.3g}"}
        yield "penalty.chosen" * (fit.cells > 1), {}
    yield ("oblique" if settings["oblique"] else "orthogonal") * (fit.factors > 1), {}


def _confirmed(result: Any) -> Said:
    if groups := result.fit.groups:
        sizes = listed([f"{group.name} (n = {group.rows:,})" for group in groups], 12)
        yield "groups", {"count": len(groups), "sizes": sizes, "column": result.settings["group_by"]}
    if result.command == "invariance":
        steps = result.fit.steps
        yield f"steps.{result.fit.estimator}", {"steps": ", ".join(["configural", *(step.step for step in steps)])}
        yield "steps.thresholds" * any(step.step == "thresholds" for step in steps), {}
        if freed := [*dict.fromkeys(item for step in steps for item in step.freed)]:
            yield "steps.partial", {"items": listed(freed, 30)}


def _intervals(result: Any) -> Said:
    fit, settings = result.fit, result.settings
    yield f"spi.{fit.response}", {}
    yield f"spi.{fit.calibration.method.replace('_', '-')}", {}
    yield "spi.covariates" * bool(settings["covariates"]), {"covariates": listed(settings["covariates"], 30)}
    yield "spi.groups" * bool(settings["group_by"]), {}
    yield "spi.shared" * bool(fit.shared_errors), {}


def _scales(result: Any) -> Said:
    settings, keys, table = result.settings, result.fit.scales, result.tables["reliability"].whole()
    if turned := [name for key in keys for name, sign in zip(key.variables, key.signs, strict=True) if sign < 0]:
        yield "data.reverse", {"items": listed([*dict.fromkeys(turned)], 30)}
    ordinal = ordinal_scales(result)
    if linear := [key.name for key in keys if len(key.variables) > 2 and key.name not in ordinal]:
        yield "omega.pearson", {"scales": "each scale" if len(linear) == len(keys) else listed(linear, 30)}
    if ordinal:
        yield "omega.polychoric", {"scales": "each scale" if len(ordinal) == len(keys) else listed(ordinal, 30)}
    if (table["alpha_lower"] < 1).any():
        yield f"limits.{result.data.kind}", {}
    if result.data.kind == "rows":
        yield f"scale.{settings['scores']}", {"least": answers_needed(result)}


def _diagnosis(result: Any) -> Said:
    yield "kmo" * (result.fit.adequacy.kmo is not None), {}
    if parallel := result.fit.retention.parallel:
        yield "parallel", parallel
    yield "map", {}


def _preparation(result: Any) -> Said:
    settings = result.settings
    yield f"vsp.{settings.get('transform')}", {}
    yield from (
        (f"vsp.{step}", {}) for step in ("scale", "standardize", "center", "link", "regularization") if settings[step]
    )


_OWN = {
    **{"sparse": _selection, "penalized": _selection, "cfa": _confirmed, "invariance": _confirmed},
    **{"spi": _intervals, "scale": _scales, "diagnose": _diagnosis, "vsp": _preparation},
}
