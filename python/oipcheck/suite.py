"""Lists and runs the cases of YAML fixtures, by asking `oipcheck run`."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from .errors import OipcheckError
from .program import describe_ending, find_program

_STATUS_OF_A_FAILURE = 1


@dataclasses.dataclass(frozen=True)
class Case:
    """One case on one wire form."""

    id: str
    wire: str
    file: Path
    line: int


@dataclasses.dataclass(frozen=True)
class Run:
    results: dict[str, dict[str, Any]]  # These are the cases of the JSON report, by their ids.
    output: str
    log: str


class Suite:
    def __init__(
        self, folder: Path, paths: Sequence[str], flags: Sequence[str], python: bool, readable: Sequence[str]
    ) -> None:
        """All paths are relative to `folder`. The fixtures may read the files below the folders among `readable`."""
        self.paths = [self._absolute(folder, path) for path in paths]
        self.updates = "--update" in flags
        self._folder = folder
        self._words = ["run", *(f"./{path}" if path.startswith("-") else path for path in paths), *flags]
        if python:
            self._words += ["--python", sys.executable]
        self._words += [f"--allow-files={path}" for path in readable if (folder / path).is_dir()]

    @staticmethod
    def _absolute(folder: Path, path: str) -> Path:
        return Path(os.path.abspath(folder / path))

    def list_cases(self) -> list[Case]:
        process = self._call("--dry-run")
        if process.returncode != 0:
            raise OipcheckError(f"{process.stderr}oipcheck {describe_ending(process.returncode)}")
        entries = [json.loads(line) for line in process.stdout.split("\n") if line]
        return [Case(**{**entry, "file": self._absolute(self._folder, entry["file"])}) for entry in entries]

    def run(self, cases: Sequence[Case]) -> Run:
        """Each of the cases has a result. If the run as a whole goes wrong, at least one of those is a failure."""
        with tempfile.TemporaryDirectory(prefix="oipcheck-") as scratch, self._locked(cases[0].file):
            ids, report_file = Path(scratch, "ids"), Path(scratch, "report.json")
            ids.write_text("".join(f"{case.id}\n" for case in cases), encoding="utf-8")
            process = self._call("--only-cases", str(ids), "--json", str(report_file), "--skip-exit-code", "0")
            report = json.loads(report_file.read_bytes()) if report_file.exists() else {"cases": []}
        reported = {entry["id"]: entry for entry in report["cases"]}
        results = {}
        for case in cases:
            results[case.id] = reported.pop(case.id, None) or _failure(f"{_end(process)}, and has not reported it")
        # What is left are the stale known failures.
        others = [entry["text"] for entry in reported.values() if entry["status"] == "failed"]
        statuses = {result["status"] for result in results.values()}
        expected_status = _STATUS_OF_A_FAILURE if "failed" in statuses else 0
        if others or "error" in report or process.returncode != expected_status:
            _blame(results, "".join(others) + _end(process), keeps_passes="error" in report and not others)
        return Run(results, process.stdout, process.stderr)

    def _call(self, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [str(find_program()), *self._words, *flags]
        return subprocess.run(
            command,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            check=False,
        )

    @contextlib.contextmanager
    def _locked(self, file: Path) -> Iterator[None]:
        """Two workers of pytest-xdist must not record the same snapshot at once."""
        if not self.updates:
            yield
            return
        with file.open("rb") as opened:
            fcntl.flock(opened, fcntl.LOCK_EX)
            yield


def _failure(text: str) -> dict[str, Any]:
    return {"status": "failed", "text": text}


def _end(process: subprocess.CompletedProcess[str]) -> str:
    """Returns the program's last words, and how it has ended."""
    last_lines = process.stderr.splitlines()[-20:]
    return "\n".join([*last_lines, f"oipcheck {describe_ending(process.returncode)}"])


def _blame(results: dict[str, dict[str, Any]], text: str, keeps_passes: bool) -> None:
    """Fails the cases of a run that has gone wrong. Those that passed before it broke off may stay as they are."""
    blamed = [case_id for case_id, result in results.items() if result["status"] in ("skipped", "failed")]
    if not keeps_passes or not blamed:
        blamed = list(results)
    for case_id in blamed:
        own_text = results[case_id].get("text", "")
        results[case_id] = _failure(own_text if text in own_text else own_text + text)
