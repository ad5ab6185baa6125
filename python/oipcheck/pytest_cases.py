"""Makes a pytest test of each case of `oipcheck_fixtures` on each of its wire forms."""

from __future__ import annotations

import fnmatch
import functools
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from .errors import OipcheckError, OipcheckWarning
from .suite import Case, Run, Suite

# These properties carry news from a worker of pytest-xdist to the process that prints the summary.
_STATUS = "oipcheck_status"
_SNAPSHOTS = "oipcheck_snapshots"


class CaseItem(pytest.Item):
    def __init__(self, *, case: Case, plugin: CasesPlugin, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.case = case
        self._plugin = plugin
        self.add_marker("oipcheck")

    def runtest(self) -> None:
        run = self._plugin.run_with(self)
        result = run.results[self.case.id]
        status = result["status"]
        self.user_properties.append((_STATUS, status))
        if status == "skipped":
            # With this, the summary gives the case's place and not this line.
            raise pytest.skip.Exception(result["reason"], _use_item_location=True)
        if status == "known-failure":
            pytest.xfail(result["reason"])
        if status not in ("passed", "warned"):
            self.add_report_section("call", "stderr", run.log)
            pytest.fail(result["text"], pytrace=False)
        notes = list(result.get("caveats", ()))
        if status == "warned":
            notes.append(result["text"])
        if "not_checked" in result:
            notes.append(f"not checked, since only the embedded mock shows it: {', '.join(result['not_checked'])}")
        for note in notes:
            warnings.warn_explicit(note, OipcheckWarning, str(self.path), self.case.line)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self.case.line - 1, self.case.id


class FixtureFile(pytest.File):
    def __init__(self, *, plugin: CasesPlugin, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._plugin = plugin

    def collect(self) -> Iterator[CaseItem]:
        if error := self._plugin.take_error():
            raise self.CollectError(error)
        for case in self._plugin.cases_by_file.get(Path(os.path.abspath(self.path)), ()):
            # An id starts with the folder and the file, which pytest names already.
            yield CaseItem.from_parent(self, name=case.id.split("/", 2)[-1], case=case, plugin=self._plugin)


class CasesPlugin:
    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._error: str | None = None
        self._files_seen: set[Path] = set()
        self._runs: dict[str, Run] = {}
        self._ids_run: set[str] = set()
        self._statuses: set[object] = set()
        self._snapshot_news: list[str] = []
        self._has_no_verdict = False

    @functools.cached_property
    def cases_by_file(self) -> dict[Path, list[Case]]:
        files: dict[Path, list[Case]] = {}
        try:
            for case in self._suite.list_cases():
                files.setdefault(case.file, []).append(case)
        except OipcheckError as error:
            self._error = f"the cases of oipcheck_fixtures cannot be listed:\n{error}"
        return files

    def take_error(self) -> str | None:
        """The program checks all files at once, so only one collector reports its errors."""
        if self.cases_by_file:
            return None
        error, self._error = self._error, None
        return error

    def run_with(self, item: CaseItem) -> Run:
        """Returns a run that has the item's case. The selected cases share runs, so that models load only once."""
        if item.case.id not in self._runs:
            others = [other for other in item.session.items if isinstance(other, CaseItem) and other is not item]
            cases = [other.case for other in others if other.case.id not in self._ids_run]
            # A worker of pytest-xdist cannot know which tests it will get, so it takes one file at a time.
            if hasattr(item.config, "workerinput"):
                cases = [case for case in cases if case.file == item.case.file]
            cases.append(item.case)
            run = self._suite.run(cases)
            self._runs.update(dict.fromkeys(run.results, run))
            self._ids_run.update(run.results)
            if news := re.match(r".*?^\d+ snapshots? written.*?$", run.output, re.DOTALL | re.MULTILINE):
                item.user_properties.append((_SNAPSHOTS, news[0]))
        # A test that is run again gets a new run.
        return self._runs.pop(item.case.id)

    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> FixtureFile | None:
        if file_path.suffix.lower() not in (".yaml", ".yml") and file_path not in self._suite.paths:
            return None
        if not any(file_path.is_relative_to(path) for path in self._suite.paths):
            return None
        self._files_seen.add(file_path)
        return FixtureFile.from_parent(parent, path=file_path, plugin=self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> None:
        """A run of the whole project has every case, even those that lie outside `testpaths`."""
        config = session.config
        if config.getoption("file_or_dir") or config.invocation_params.dir != config.rootpath:
            return
        files = [file for file in self.cases_by_file if file not in self._files_seen]
        if self._error is not None:
            files = self._suite.paths[:1]
        for file in files:
            if not _is_ignored(file, config):
                node_id = os.path.relpath(file, config.rootpath)
                path = config.rootpath / node_id  # --lf knows a file only by this spelling, which may have "..".
                items += session.genitems(FixtureFile.from_parent(session, path=path, nodeid=node_id, plugin=self))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "call":
            return
        for name, value in report.user_properties:
            if name == _STATUS:
                self._statuses.add(value)
            if name == _SNAPSHOTS:
                self._snapshot_news.append(str(value))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        """As for the program, a run in which every case is skipped has checked nothing."""
        if self._statuses == {"skipped"} and session.exitstatus == pytest.ExitCode.OK:
            self._has_no_verdict = not hasattr(session.config, "workerinput")
        if self._has_no_verdict:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._snapshot_news:
            terminalreporter.section("oipcheck snapshots")
            terminalreporter.write_line("\n".join(self._snapshot_news))
        if self._has_no_verdict:
            terminalreporter.write_line("oipcheck: every case was skipped, so the run fails; -rs says why", red=True)


def _is_ignored(file: Path, config: pytest.Config) -> bool:
    if any(file.is_relative_to(os.path.abspath(path)) for path in config.getoption("ignore") or ()):
        return True
    return any(fnmatch.fnmatch(str(file), os.path.abspath(glob)) for glob in config.getoption("ignore_glob") or ())
