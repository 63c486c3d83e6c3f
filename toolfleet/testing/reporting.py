"""Test results as text for people, and as JUnit XML."""

import re
from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from toolfleet.terminal.text import counted, indented, safe
from toolfleet.testing.crashes import FATES, Finding
from toolfleet.testing.suite import Verdict

_MOST_PLACES = 3
_NOT_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")


def label(verdict: Verdict) -> str:
    return "ERROR" if verdict.played.is_invalid else "FAIL" if verdict.faults else "ok"


def verdict_text(verdict: Verdict) -> str:
    case = verdict.played.case
    headline = f"{label(verdict):<5} {case.name}"
    return f"{headline} ({case.test.where})\n{_below(verdict.faults)}" if verdict.faults else headline


def summary_text(verdicts: Sequence[Verdict], seconds: float) -> str:
    counts = Counter(map(label, verdicts))
    words = {"ok": "passed", "FAIL": "failed", "ERROR": "could not run"}
    return ", ".join(f"{counts[key]} {word}" for key, word in words.items() if counts[key]) + f" in {seconds:.1f}s"


def finding_text(finding: Finding) -> str:
    fate = finding.fate.upper() if finding.fate == "repeated" else finding.fate
    return f'{fate}: tool "{finding.tool}" ({finding.where})\n{indented(_finding_body(finding))}'


def crash_summary_text(findings: Sequence[Finding]) -> str:
    counts = {fate: sum(len(each.places) for each in findings if each.fate == fate) for fate in FATES}
    parts = ", ".join(f"{count} {fate}" for fate, count in counts.items() if count)
    return f"Crash test of {counted(sum(counts.values()), 'call')}" + (f": {parts}" if parts else "")


def junit(project: str, verdicts: Sequence[Verdict], findings: Sequence[Finding], seconds: float) -> bytes:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name=project)
    for verdict in verdicts:
        played, case = verdict.played, verdict.played.case
        element = _case(suite, f"{project}.{case.workflow}", case.test.id, case.test.where, played.seconds)
        if verdict.faults:
            _note(element, "error" if played.is_invalid else "failure", "\n".join(verdict.faults))
    for finding in findings:
        element = _case(suite, f"{project}.crash", f"{finding.tool} is {finding.fate}", finding.where, 0.0)
        _note(element, "failure" if finding.fate == "repeated" else "system-out", _finding_body(finding))
    counts = {"tests": "testcase", "failures": "testcase/failure", "errors": "testcase/error"}
    for element in (root, suite):
        element.attrib |= {name: str(len(suite.findall(path))) for name, path in counts.items()}
        element.set("time", f"{seconds:.3f}")
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _below(faults: Sequence[str]) -> str:
    return indented(indented(indented("\n".join(faults))))


def _finding_body(finding: Finding) -> str:
    more = len(finding.places) - _MOST_PLACES
    places = "; ".join(finding.places[:_MOST_PLACES]) + (f"; and {more} more" if more > 0 else "")
    return f"{finding.message}\nSeen in {places}."


def _case(suite: Element, group: str, name: str, where: str, seconds: float) -> Element:
    file, _, line = where.rpartition(":")
    keys = {"classname": group, "name": name, "file": file, "line": line, "time": f"{seconds:.3f}"}
    return SubElement(suite, "testcase", {key: _xml(value) for key, value in keys.items()})


def _note(case: Element, tag: str, text: str) -> None:
    text = _xml(text)
    SubElement(case, tag, {} if tag == "system-out" else {"message": text.partition("\n")[0]}).text = text


def _xml(text: str) -> str:
    """XML has no way to write some characters at all."""
    return _NOT_XML.sub("\ufffd", safe(text))
