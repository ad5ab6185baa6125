"""Imports a model.py as Triton does, and tells whether a copy of the process is then as good as a new import."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import random
import sys
import types
import warnings
from pathlib import Path
from typing import Any


class ModelModule:
    def __init__(self, file: Path) -> None:
        self.folder = str(file.parent)
        self.module: Any = None
        self.model_class: Any = None
        # Triton imports the version's folder as a package, which makes relative imports work.
        self.package_name = file.parent.name if file.parent.name.isdigit() else "1"
        self._file = file
        self._seeded_state: tuple[Any, ...] | None = None

    def run(self) -> None:
        package = types.ModuleType(self.package_name)
        package.__path__ = [self.folder]
        sys.modules[package.__name__] = package
        sys.path += [self.folder, str(self._file.parent.parent)]
        sys.dont_write_bytecode = True
        spec = importlib.util.spec_from_file_location(f"{package.__name__}.{self._file.stem}", self._file)
        if spec is None or spec.loader is None:
            raise ImportError(f"the name of {self._file.name} must end in .py")
        module = self.module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        state_before = random.getstate()
        spec.loader.exec_module(module)
        if random.getstate() != state_before:
            self._seeded_state = random.getstate()
        self.model_class = module.TritonPythonModel

    def restore_random_state(self) -> None:
        """Python draws a new seed in a forked process, even if the module has chosen one."""
        if self._seeded_state is not None:
            random.setstate(self._seeded_state)


_imported: list[ModelModule] = []


def import_model(file: str) -> ModelModule:
    module = ModelModule(Path(file))
    make_current(module)
    module.run()
    return module


def make_current(module: ModelModule) -> None:
    _imported[:] = [module]


def imported() -> ModelModule:
    return _imported[0]


def restore_after_fork() -> None:
    for module in _imported:
        module.restore_random_state()


def open_descriptor_count() -> int:
    return len(os.listdir("/proc/self/fd"))


def has_other_threads() -> bool:
    """A copy of the process would lack them. Those of NumPy's BLAS do not count, since a fork ends them."""
    with warnings.catch_warnings(), contextlib.suppress(ChildProcessError):
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
        if child == 0:
            os._exit(0)
        os.waitpid(child, 0)
    return len(os.listdir("/proc/self/task")) > 1
