"""Parts of the manual that a program makes. Each lies between two comments in its page."""

import difflib
from pathlib import Path

BEGIN = "<!-- generated -->\n"
END = "<!-- end of generated -->\n"


def table(header: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def refresh(page: Path, text: str, write: bool) -> str:
    """Returns how the page differs from one with this text, as a diff."""
    old = page.read_text(encoding="utf-8")
    new = f"{old[: old.index(BEGIN)]}{BEGIN}\n{text}\n{old[old.index(END) :]}"
    if write:
        page.write_text(new, encoding="utf-8")
    return "".join(difflib.unified_diff(old.splitlines(True), new.splitlines(True), page.name, page.name, n=0))
