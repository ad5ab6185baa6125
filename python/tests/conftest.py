import os
import subprocess
import sys
import textwrap
import xml.etree.ElementTree as ElementTree
from importlib import metadata

import pytest

DEADLINE_SECONDS = 120
MODEL_HEAD = "import numpy as np\nimport triton_python_backend_utils as pb_utils\n"
ONE_NUMBER = """
input { name: "IN" data_type: TYPE_INT32 dims: 1 }
output { name: "OUT" data_type: TYPE_INT32 dims: 1 }
"""


def has_entry_point():
    return any(point.value == "oipcheck.pytest_plugin" for d in metadata.distributions() for point in d.entry_points)


class Project:
    """A user's folder, in which Python and pytest run as processes of their own."""

    def __init__(self, folder, plugin_flags):
        self.folder = folder
        self.plugin_flags = plugin_flags
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        for name in {"PYTHONPATH", "OIPCHECK"} & set(os.environ):
            self.environment[name] = os.pathsep.join(map(os.path.abspath, os.environ[name].split(os.pathsep)))

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def write_model(self, name, code, config=ONE_NUMBER):
        self.write(f"models/{name}/1/model.py", MODEL_HEAD + textwrap.dedent(code))
        return self.write(f"models/{name}/config.pbtxt", f'backend: "python"\n{config}').parent

    def write_ini(self, **options):
        self.write("pytest.ini", "[pytest]\n" + "".join(f"{name} = {value}\n" for name, value in options.items()))

    def python(self, *arguments, cwd=".", stdin=""):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.folder / cwd,
            env=self.environment,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=DEADLINE_SECONDS,
            check=False,
        )

    def pytest(self, *arguments, cwd="."):
        """The result's `outcomes` has "passed", "failure", "error" or "skipped" for the name of each test."""
        report = self.folder / "junit.xml"
        report.unlink(missing_ok=True)
        result = self.python("-m", "pytest", *self.plugin_flags, f"--junitxml={report}", *arguments, cwd=cwd)
        result.outcomes = {}
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
            result.outcomes[case.get("name")] = tags[0] if tags else "passed"
        print(result.stdout)
        return result


@pytest.fixture(scope="session")
def plugin_flags():
    return [] if has_entry_point() else ["-p", "oipcheck.pytest_plugin"]


@pytest.fixture
def project(tmp_path, plugin_flags):
    return Project(tmp_path, plugin_flags)
