"""Writes the catalogue and the mock's switches into docs/rules.md."""

import re
from typing import NamedTuple

from ci.generated import refresh, table
from ci.processes import ROOT, oipcheck


class Rule(NamedTuple):
    id: str
    level: str
    scope: str
    statement: str
    source: str
    remedy: str


def described(flag: str) -> list[list[str]]:
    result = oipcheck("list", flag, "--verbose")
    result.check_returncode()
    return [line.split("\t") for line in result.stdout.splitlines()]


def catalogue() -> list[Rule]:
    return [Rule(*fields) for fields in described("--rules")]


def as_markdown(text: str) -> str:
    return re.sub(r"([\\`*<|])", r"\\\1", text)


def rule_row(rule: Rule) -> list[str]:
    return [f"`{rule.id}`", rule.level, rule.scope, *map(as_markdown, (rule.statement, rule.remedy, rule.source))]


def switches(flag: str, heading: str) -> str:
    return table([heading, "What the mock does"], [[f"`{name}`", as_markdown(text)] for name, text in described(flag)])


def refresh_page(write: bool) -> str:
    parts = [
        table(["Rule", "Level", "On", "Says", "Remedy", "Source"], [rule_row(rule) for rule in catalogue()]),
        "## Backends\n",
        table(
            ["Rule", "Level", "On", "Says", "Remedy", "Source"],
            [rule_row(Rule(*fields)) for fields in described("--backend-rules")],
        ),
        "## Faults\n",
        switches("--faults", "`--fault`"),
        "## Field faults\n",
        switches("--field-faults", "`--fault`"),
        "## Quirks\n",
        switches("--quirks", "`--quirk`"),
    ]
    return refresh(ROOT / "docs/rules.md", "\n".join(parts), write)


if __name__ == "__main__":
    refresh_page(write=True)
