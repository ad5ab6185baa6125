"""The table in docs/servers.md. A server's column comes from its reports, one for each kind of model."""

import re
from typing import Any

from ci.generated import BEGIN, END, table
from ci.processes import ROOT

PAGE = ROOT / "docs/servers.md"
TITLES = {"triton": "Triton", "mlserver": "MLServer", "kserve": "KServe"}
BROKEN = {"failed", "warned", "known-failure"}


def cell(rules: tuple[Any, ...]) -> str:
    """The verdicts of each report on one rule. Wire forms are named only where they differ."""
    verdicts = [(wire, verdict) for rule in rules for wire, verdict in rule["wires"].items()]
    checked = {wire for wire, verdict in verdicts if verdict != "skipped"}
    broken = {wire for wire, verdict in verdicts if verdict in BROKEN}
    if not broken:
        return "ok" if checked else "not checked"
    return "**broken**" if broken == checked else f"**broken** on {', '.join(sorted(broken))}"


def column(name: str, reports: list[Any]) -> dict[str, str]:
    """A server's cells by the first cell of their row, the heading included."""
    title = " ".join([TITLES[name], *re.findall(r"version '(.*?)'", reports[0]["notes"][0])])
    by_rule = zip(*(report["rules"] for report in reports), strict=True)
    return {"Rule": title} | {f"`{rules[0]['id']}`": cell(rules) for rules in by_rule}


def published_column(name: str) -> dict[str, str]:
    text = PAGE.read_text(encoding="utf-8").partition(BEGIN)[2].partition(END)[0]
    header, _, *rows = (line.strip("| ").split(" | ") for line in text.strip().splitlines())
    position = next(i for i, title in enumerate(header) if title.startswith(TITLES[name]))
    return {row[0]: row[position] for row in [header, *rows]}


def whole_table(reports: dict[str, list[Any]]) -> str:
    columns = [column(name, its_reports) for name, its_reports in reports.items()]
    levels = {f"`{rule['id']}`": rule["level"] for rule in next(iter(reports.values()))[0]["rules"]}
    header, *rows = (
        [first, level, *(cells[first] for cells in columns)] for first, level in ({"Rule": "Level"} | levels).items()
    )
    return table(header, rows)
