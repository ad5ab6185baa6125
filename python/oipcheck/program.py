"""Finds the oipcheck program, and the Python code that lies beside it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import signal
import sys
from pathlib import Path
from types import ModuleType

from .errors import OipcheckError

_COMPANION = "oipcheck_models"


def find_program() -> Path:
    """Returns the program that the variable OIPCHECK names, or else the one that was installed with this package."""
    named = os.environ.get("OIPCHECK")
    if not named:
        return _installed_program()
    if not _is_a_program(Path(named)):
        raise OipcheckError(f"the variable OIPCHECK is {named!r}, which is not the path of a program")
    return Path(named).absolute()


def _is_a_program(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


@functools.cache
def _installed_program() -> Path:
    from importlib import metadata

    # Another copy of the package may be installed too, and its program may be of another version.
    folder = Path(__file__).absolute().parent.parent
    for distribution in metadata.distributions(name="oipcheck", path=[str(folder)]):
        recorded = [str(file) for file in distribution.files or () if file.parts[-2:] == ("bin", "oipcheck")]
        # `pip install --target` moves the program into the folder, and leaves its old place in the record.
        for path in ["bin/oipcheck", *recorded]:
            if _is_a_program(folder / path):
                return (folder / path).resolve()
    raise OipcheckError(
        f"the package in {folder} has no oipcheck program; install its wheel, or set OIPCHECK to the program's path"
    )


def import_companion(name: str) -> ModuleType:
    """Imports a module of the code that runs Python models. It must be the program's own copy, since they talk."""
    if _COMPANION not in sys.modules:
        file = find_program().resolve().parent.parent / "libexec/oipcheck/python" / _COMPANION / "__init__.py"
        spec = importlib.util.spec_from_file_location(_COMPANION, file)
        if not file.is_file() or spec is None or spec.loader is None:
            raise OipcheckError(f"the program's installation is incomplete: there is no {file}")
        package = sys.modules[_COMPANION] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(package)
    return importlib.import_module(f"{_COMPANION}.{name}")


def describe_ending(status: int) -> str:
    """Puts a subprocess's return code into words."""
    if status >= 0:
        return f"exited with status {status}"
    return f"died of signal {-status} ({signal.strsignal(-status)})"
