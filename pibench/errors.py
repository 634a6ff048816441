"""The failures that users are told about, each with its exit status."""

from collections.abc import Iterable


class PibenchError(Exception):
    """A message for the user, with every problem that was found listed below it."""

    exit_status = 2

    def __init__(self, message: str, problems: Iterable[str] = ()) -> None:
        self.message = message
        self.problems = tuple(problems)
        super().__init__("\n  ".join([message, *self.problems]))


class BadInput(PibenchError):
    """A file, option or model that cannot be used as given."""


class Mismatch(PibenchError):
    """A check found a difference."""

    exit_status = 1


class Incomplete(PibenchError):
    """Planned work is not done yet."""

    exit_status = 1
