"""The verdicts of `fa check` as JUnit XML, which CI services show as tests."""

from collections.abc import Sequence
from xml.etree import ElementTree

from fa_cli.schema.commands.check import Suite
from fa_cli.schema.text import SIGNATURE, printable
from fa_cli.views.summary.check import against_limit


def junit_xml(suites: Sequence[Suite]) -> bytes:
    root = ElementTree.Element("testsuites", _totals(suites))
    root.append(ElementTree.Comment(SIGNATURE))
    for each in suites:
        name = printable(f"fa check {each.name}")
        suite = ElementTree.SubElement(root, "testsuite", _totals([each]), name=name)
        # The rules share one reading and one fit, so they share the time.
        time = f"{each.seconds / len(each.verdicts):.3f}"
        for verdict in each.verdicts:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(verdict.rule), time=time)
            message = printable("; ".join(filter(None, [against_limit(verdict), verdict.detail.replace("\n", " ")])))
            if verdict.passed:
                ElementTree.SubElement(case, "system-out").text = message
            else:
                ElementTree.SubElement(case, "failure", message=message).text = message
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _totals(suites: Sequence[Suite]) -> dict[str, str]:
    passed = [verdict.passed for each in suites for verdict in each.verdicts]
    time = f"{sum(each.seconds for each in suites):.3f}"
    return {"tests": str(len(passed)), "failures": str(passed.count(False)), "errors": "0", "time": time}
