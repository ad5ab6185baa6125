"""Writes the tables of docs/flags.md from what `oipcheck COMMAND --help` prints."""

import re
from typing import NamedTuple

from ci.generated import refresh, table
from ci.processes import ROOT, oipcheck
from conformance.checks.rules_page import as_markdown

# These have most of their flags in common, which the page lists only once.
CHECKING_COMMANDS = ("run", "conform", "explore", "diff")
# The parser starts every description in this column, on a line of its own if the flag's spelling is too long.
DESCRIPTION_COLUMN = 30


class Flag(NamedTuple):
    spelling: str
    default: str
    description: str


def help_of(*command: str) -> str:
    result = oipcheck(*command, "--help")
    result.check_returncode()
    return result.stdout


def has_known_layout() -> bool:
    """Later versions of CLI11 than Debian 12's show defaults in another way, and wrap their lines."""
    return re.search(r"^  --\S+ [A-Z]+=", help_of("run"), re.MULTILINE) is not None


def entries_in(help_text: str) -> list[tuple[str, str]]:
    """Returns the two columns of each indented entry."""
    entries = []
    for first, second in re.findall(r"^  (\S.*)\n(?: {3,}(.*)\n)?", help_text, re.MULTILINE):
        if second:
            entries.append((first, second))
        else:
            entries.append((first[: DESCRIPTION_COLUMN - 2].rstrip(), first[DESCRIPTION_COLUMN - 2 :]))
    return entries


def parse_flag(usage: str, description: str) -> Flag:
    """`usage` is such as `--device :{sim,cuda}=sim Needs: --library Excludes: --rest`."""
    usage, _, needs = usage.partition(" Excludes: ")[0].partition(" Needs: ")
    usage = usage.removesuffix(" REQUIRED")
    default = ""
    # The sign in OURS=THEIRS belongs to the value's name.
    if found := re.fullmatch(r"(.*)=(?!THEIRS)(\S+)", usage):
        usage, default = found.groups()
    usage = re.sub(r"\w*:\{(.*)\}", lambda choices: choices[1].replace(",", "|"), usage)
    if description.endswith("; repeatable"):
        usage = usage.removesuffix(" ...")
    if needs:
        description += f"; needs {needs}"
    return Flag(usage.replace(",--", ", --"), default, description)


def flags_of(command: str) -> list[Flag]:
    return [parse_flag(*entry) for entry in entries_in(help_of(command)) if entry[0] != "-h,--help"]


def commands() -> list[str]:
    return [name for name, _ in entries_in(help_of()) if not name.startswith("-")]


def as_code(text: str) -> str:
    return "`" + text.replace("|", r"\|") + "`" if text else ""


def section(heading: str, flags: list[Flag]) -> str:
    rows = [[as_code(flag.spelling), as_code(flag.default), as_markdown(flag.description)] for flag in flags]
    return f"## {heading}\n\n{table(['Flag', 'Default', 'Meaning'], rows)}"


def refresh_page(write: bool) -> str:
    flags = {command: flags_of(command) for command in commands()}
    shared = [flag for flag in flags["run"] if all(flag in flags[command] for command in CHECKING_COMMANDS)]
    sections = [section("Shared by run, conform, explore and diff", shared)]
    for command, own in flags.items():
        listed_above = shared if command in CHECKING_COMMANDS else []
        sections.append(section(command, [flag for flag in own if flag not in listed_above]))
    return refresh(ROOT / "docs/flags.md", "\n".join(sections), write)


if __name__ == "__main__":
    refresh_page(write=True)
