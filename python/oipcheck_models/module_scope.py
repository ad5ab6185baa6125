"""Keeps the modules of one model.py apart from those of the tests, and of other models, in the same process."""

from __future__ import annotations

import contextlib
import site
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from . import api
from .launcher import API_NAMES


def _top_name(module_name: str) -> str:
    return module_name.partition(".")[0]


def _is_installed(name: str) -> bool:
    standard = sysconfig.get_path("stdlib")
    folders = [standard, f"{standard}/lib-dynload", *site.getsitepackages(), site.getusersitepackages()]
    return name in sys.builtin_module_names or PathFinder.find_spec(name, folders) is not None


class ModuleScope:
    """While it is entered, the model's modules are in sys.modules, and any others of the same names are not."""

    def __init__(self, file: Path, package_name: str) -> None:
        self._model_folder = file.parent.parent
        self._folders = [str(file.parent), str(self._model_folder)]
        self._modules: dict[str, ModuleType] = dict.fromkeys(API_NAMES, api)
        self._top_names = {package_name, *API_NAMES, *self._importable_names()}
        self._added_paths: list[str] = []
        self._is_entered = False

    def _importable_names(self) -> Iterator[str]:
        for folder in self._folders:
            for name in {_top_name(entry.name) for entry in Path(folder).iterdir()}:
                # A module that the tests have imported from here stays shared, so that they can patch it.
                if not name.isidentifier() or self._lies_in_the_model(name):
                    continue
                # Triton puts the model's folders last in sys.path, so an installed module wins.
                if PathFinder.find_spec(name, self._folders) is not None and not _is_installed(name):
                    yield name

    def _lies_in_the_model(self, name: str) -> bool:
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        return isinstance(file, str) and Path(file).is_relative_to(self._model_folder)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        """As an entry of sys.meta_path, this prefers the model's `utils.py` to one beside the tests."""
        if name not in self._top_names:
            return None
        return PathFinder.find_spec(name, self._folders)

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        if self._is_entered:
            yield
            return
        hidden = self._take_modules()
        names_before, path_before, wrote_no_bytecode = set(sys.modules), list(sys.path), sys.dont_write_bytecode
        sys.modules.update(self._modules)
        sys.path += self._added_paths
        sys.meta_path.insert(0, self)
        sys.dont_write_bytecode = self._is_entered = True
        try:
            yield
        finally:
            self._is_entered = False
            sys.dont_write_bytecode = wrote_no_bytecode
            sys.meta_path.remove(self)
            self._added_paths = [entry for entry in sys.path if entry not in path_before]
            sys.path[:] = path_before
            # The model may have put a folder of its own on the path.
            new_names = set(sys.modules) - names_before
            self._top_names.update(name for name in new_names if "." not in name and self._lies_in_the_model(name))
            self._modules = self._take_modules()
            sys.modules.update(hidden)

    def _take_modules(self) -> dict[str, ModuleType]:
        return {name: sys.modules.pop(name) for name in list(sys.modules) if _top_name(name) in self._top_names}
