"""The table in docs/servers.md. A server's column comes from its reports, one for each kind of model."""

import re
from pathlib import Path
from typing import Any

from ci.generated import BEGIN, END, table
from ci.processes import ROOT

PAGE = ROOT / "docs/servers.md"
# In the order of the columns. A field is the version that the server reports, or that of a package which it pins.
TITLES = {
    "triton": "Triton {reported}",
    "triton_frontends": "Triton's front ends {tritonfrontend} on core {reported}",
    "mlserver": "MLServer {reported}",
    "kserve": "KServe {reported}",
    "dynamo": "Dynamo {ai-dynamo-runtime}",
    "torchserve": "TorchServe {reported}",
}
BROKEN = {"failed", "warned", "known-failure"}


def cell(rules: tuple[Any, ...]) -> str:
    """The verdicts of each report on one rule. Wire forms are named only where they differ."""
    verdicts = [(wire, verdict) for rule in rules for wire, verdict in rule["wires"].items()]
    checked = {wire for wire, verdict in verdicts if verdict != "skipped"}
    broken = {wire for wire, verdict in verdicts if verdict in BROKEN}
    if not broken:
        return "ok" if checked else "not checked"
    return "**broken**" if broken == checked else f"**broken** on {', '.join(sorted(broken))}"


def title(name: str, report: Any) -> str:
    requirements = (Path(__file__).with_name(name) / "requirements.txt").read_text(encoding="utf-8")
    versions = dict(re.findall(r"^(\S+)==(\S+)", requirements, re.MULTILINE))
    if reported := re.search(r"version '(.*?)'", report["notes"][0]):
        versions["reported"] = reported[1]
    return TITLES[name].format_map(versions)


def column(name: str, reports: list[Any]) -> dict[str, str]:
    """A server's cells by the first cell of their row, the heading included."""
    by_rule = zip(*(report["rules"] for report in reports), strict=True)
    return {"Rule": title(name, reports[0])} | {f"`{rules[0]['id']}`": cell(rules) for rules in by_rule}


def published_column(name: str) -> dict[str, str]:
    text = PAGE.read_text(encoding="utf-8").partition(BEGIN)[2].partition(END)[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in text.strip().splitlines())
    start = TITLES[name].partition("{")[0]
    position = next(i for i, heading in enumerate(header) if heading.startswith(start))
    return {row[0]: row[position] for row in [header, *rows]}


def whole_table(reports: dict[str, list[Any]]) -> str:
    """A server that has no reports keeps the column that it has, with "not run" for any new rule."""
    columns = [column(name, reports[name]) if name in reports else published_column(name) for name in TITLES]
    levels = {f"`{rule['id']}`": rule["level"] for rule in next(iter(reports.values()))[0]["rules"]}
    header, *rows = (
        [first, level, *(cells.get(first, "not run") for cells in columns)]
        for first, level in ({"Rule": "Level"} | levels).items()
    )
    return table(header, rows)
