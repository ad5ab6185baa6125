"""oipcheck's pytest plugin: its options, and the fixture `oipcheck_mock`.

pytest loads this in every project of the environment, so all else is imported only where it is used.
"""

from __future__ import annotations

import shlex
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from .errors import OipcheckError

if TYPE_CHECKING:
    from .mock import Mock


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("oipcheck_models", "Repositories, model files and YAML files for oipcheck_mock to serve", type="args")
    parser.addini("oipcheck_python", "Run Python models, in the tests' own environment", type="bool", default=False)
    parser.addini("oipcheck_mock_flags", "More flags of `oipcheck mock`, for oipcheck_mock", type="args")
    parser.addini("oipcheck_fixtures", "YAML files, or folders of them, whose cases are tests", type="args")
    parser.addini("oipcheck_run_flags", "More flags of `oipcheck run`, for those cases", type="args")
    group = parser.getgroup("oipcheck", "the cases of oipcheck_fixtures")
    group.addoption("--oipcheck-rest", metavar="URL", help="Run them against this server's REST address")
    group.addoption("--oipcheck-grpc", metavar="HOST:PORT", help="Run them against this server's gRPC address")
    group.addoption(
        "--oipcheck-update", action="store_true", help="First record the snapshots that are missing or fail"
    )
    group.addoption(
        "--oipcheck-flags", metavar="FLAGS", action="append", help="More flags of `oipcheck run`, in one word"
    )


def _ini_folder(config: pytest.Config) -> Path:
    """The program runs there, so that the paths in all options are relative to the ini file."""
    return config.rootpath if config.inipath is None else config.inipath.parent


def _run_flags(config: pytest.Config) -> list[str]:
    """Returns the flags that the command line gives for `oipcheck run`."""
    flags = []
    for name in ("rest", "grpc"):
        address = config.getoption(f"oipcheck_{name}")
        if address is not None:
            flags += [f"--{name}", address]
    if config.getoption("oipcheck_update"):
        flags.append("--update")
    for words in config.getoption("oipcheck_flags") or ():
        try:
            flags += shlex.split(words)
        except ValueError as error:
            raise pytest.UsageError(f"--oipcheck-flags cannot be split into words: {error}") from None
    return flags


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "oipcheck: a case from a YAML file of oipcheck_fixtures")
    paths, flags = config.getini("oipcheck_fixtures"), _run_flags(config)
    if not paths:
        if flags:
            raise pytest.UsageError("the --oipcheck flags are for the cases of oipcheck_fixtures, which is not set")
        return
    from .pytest_cases import CasesPlugin
    from .suite import Suite

    folder = _ini_folder(config)
    for path in paths:
        if not (folder / path).exists():
            raise pytest.UsageError(f"oipcheck_fixtures names {folder / path}, which does not exist")
    suite = Suite(
        folder,
        paths,
        [*config.getini("oipcheck_run_flags"), *flags],
        python=config.getini("oipcheck_python"),
        readable=config.getini("oipcheck_models"),
    )
    config.pluginmanager.register(CasesPlugin(suite), "oipcheck-cases")


@pytest.fixture(scope="session")
def _oipcheck_server(pytestconfig: pytest.Config) -> Iterator[Mock]:
    from .mock import Mock

    mock = Mock(
        *pytestconfig.getini("oipcheck_models"),
        python=pytestconfig.getini("oipcheck_python"),
        flags=pytestconfig.getini("oipcheck_mock_flags"),
        folder=_ini_folder(pytestconfig),
    )
    try:
        mock.start()
    except OipcheckError as error:
        raise pytest.fail.Exception(f"oipcheck_mock: {error}", pytrace=False) from None
    yield mock
    mock.stop()


@pytest.fixture
def oipcheck_mock(_oipcheck_server: Mock, request: pytest.FixtureRequest) -> Iterator[Mock]:
    """An oipcheck.Mock that serves oipcheck_models. The tests share it, and it is reset before each."""
    mock = _oipcheck_server
    try:
        mock.reset()
    except OipcheckError:
        # An earlier test has left it dead or stuck, which is no fault of this one.
        mock.stop()
        mock.start()
    request.node.oipcheck_mock = mock
    yield mock
    del request.node.oipcheck_mock
    mock.check_alive()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, Any, None]:
    report = (yield).get_result()
    mock = getattr(item, "oipcheck_mock", None)
    if mock is None or not report.failed:
        return
    for title, describe in (("oipcheck journal", mock.journal_text), ("oipcheck log", mock.log)):
        try:
            text = describe()
        except OipcheckError as error:
            text = str(error)
        if text:
            report.sections.append((title, text))
