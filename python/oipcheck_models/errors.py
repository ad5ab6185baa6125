"""The two ways in which a model reports a failure: an exception, and an error in a response."""

from __future__ import annotations

import enum


class TritonModelException(Exception):
    """A model raises this to fail, and the functions of this package raise it when they are misused."""


class ErrorCode(enum.Enum):
    UNKNOWN = 0
    INTERNAL = 1
    NOT_FOUND = 2
    INVALID_ARG = 3
    UNAVAILABLE = 4
    UNSUPPORTED = 5
    ALREADY_EXISTS = 6
    CANCELLED = 7


class TritonError:
    """The error of one response. As in Triton, it cannot be raised."""

    UNKNOWN = ErrorCode.UNKNOWN
    INTERNAL = ErrorCode.INTERNAL
    NOT_FOUND = ErrorCode.NOT_FOUND
    INVALID_ARG = ErrorCode.INVALID_ARG
    UNAVAILABLE = ErrorCode.UNAVAILABLE
    UNSUPPORTED = ErrorCode.UNSUPPORTED
    ALREADY_EXISTS = ErrorCode.ALREADY_EXISTS
    CANCELLED = ErrorCode.CANCELLED

    def __init__(self, message: str | bytes, code: ErrorCode = ErrorCode.INTERNAL) -> None:
        require_type("the code of a TritonError", code, ErrorCode)
        self._message = text_of("the message of a TritonError", message)
        self._code = code

    def message(self) -> str:
        return self._message

    def code(self) -> ErrorCode:
        return self._code


def require_type(what: str, value: object, *types: type) -> None:
    """Triton's classes are written in C++ and refuse other types. A model that passes here must pass there."""
    if not isinstance(value, types):
        raise TypeError(f"{what} must be a {types[0].__name__}, not {type(value).__name__}")


def text_of(what: str, value: object) -> str:
    """Wherever Triton takes text, it also takes bytes, such as an element of a BYTES tensor."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    raise TypeError(f"{what} must be a str, not {type(value).__name__}")
