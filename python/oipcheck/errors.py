"""The package's exceptions and its warning."""


class OipcheckError(RuntimeError):
    """The program is missing, has ended, or has refused what it was asked."""


class ModelError(OipcheckError):
    """A request to a loaded model has failed. `code` is Triton's name for the error, such as "INVALID_ARG"."""

    def __init__(self, message: str, code: str = "INTERNAL") -> None:
        super().__init__(message)
        self.code = code


class OipcheckWarning(UserWarning):
    """Something is amiss that does not fail the test, as a warning of the program does not fail its run."""
