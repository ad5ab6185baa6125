"""oipcheck for Python tests: a mock of Triton and other inference servers, and a loader for Triton's Python models."""

import importlib
from typing import TYPE_CHECKING

from .errors import ModelError, OipcheckError, OipcheckWarning

__all__ = [
    "LoadedModel",
    "Mock",
    "ModelCall",
    "ModelError",
    "OipcheckError",
    "OipcheckWarning",
    "Outcome",
    "Request",
    "load_model",
]

if TYPE_CHECKING:
    from .journal import Outcome, Request
    from .loaded_model import LoadedModel, ModelCall, load_model
    from .mock import Mock
else:
    # pytest imports this package in every project where it is installed, so the parts wait until they are used.
    _MODULES = {
        "LoadedModel": "loaded_model",
        "Mock": "mock",
        "ModelCall": "loaded_model",
        "Outcome": "journal",
        "Request": "journal",
        "load_model": "loaded_model",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'oipcheck' has no attribute {name!r}")
        return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)

    def __dir__():
        return sorted({*globals(), *__all__})
