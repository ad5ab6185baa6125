"""The log, which is oipcheck's standard error. Each line says which model it comes from."""

from __future__ import annotations

import enum
import sys
import traceback
from pathlib import Path

from .errors import require_type

_OWN_FOLDER = str(Path(__file__).parent)


class LogLevel(enum.Enum):
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"
    VERBOSE = "verbose"


class Logger:
    INFO = LogLevel.INFO
    WARNING = LogLevel.WARNING
    ERROR = LogLevel.ERROR
    VERBOSE = LogLevel.VERBOSE

    _model_name = ""

    @staticmethod
    def log(message: str | bytes, level: LogLevel = LogLevel.INFO) -> None:
        require_type("a message for the log", message, str, bytes)
        require_type("the level of a message", level, LogLevel)
        # Triton too leaves these out unless it is asked for them.
        if level is LogLevel.VERBOSE:
            return
        text = message if isinstance(message, str) else message.decode(errors="replace")
        lines = [f"{Logger._model_name}: {level.value}: {_printable(line)}\n" for line in text.split("\n")]
        sys.stderr.write("".join(lines))

    @staticmethod
    def log_info(message: str) -> None:
        Logger.log(message, LogLevel.INFO)

    @staticmethod
    def log_warn(message: str) -> None:
        Logger.log(message, LogLevel.WARNING)

    @staticmethod
    def log_error(message: str) -> None:
        Logger.log(message, LogLevel.ERROR)

    @staticmethod
    def log_verbose(message: str) -> None:
        Logger.log(message, LogLevel.VERBOSE)


def _printable(line: str) -> str:
    """A message may hold a client's text, which must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)


def log_exception(function: str, error: BaseException) -> str:
    """Logs the traceback, and returns one line for the caller."""
    report = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in report.stack if not frame.filename.startswith((_OWN_FOLDER, "<frozen "))]
    report.stack[:] = frames
    Logger.log_error("".join(report.format()).rstrip())
    summary = f"{function} raised {type(error).__name__}: {error}"
    if not frames:
        return summary
    # The first frame is the model's, and the last may be deep in a library.
    own_frames = [frame for frame in frames if frame.filename == frames[0].filename]
    return f"{summary} ({Path(own_frames[-1].filename).name}:{own_frames[-1].lineno})"
