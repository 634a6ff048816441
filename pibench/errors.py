"""The failures that users are told about, each with its exit status."""

from collections.abc import Iterable

from pibench.wording import escaped, some


class PibenchError(Exception):
    """A message for the user. `problems` has all that were found; the text lists the first of them."""

    exit_status = 2

    def __init__(self, message: str, problems: Iterable[str] = ()) -> None:
        self.message = message
        self.problems = tuple(problems)
        super().__init__(message, self.problems)

    def __str__(self) -> str:
        """Names come from strangers' files too, so none may bring a control character to the terminal."""
        return "\n  ".join([escaped(self.message), *some(self.problems)])

    def lines(self) -> list[str]:
        """For listing this error among the problems of another."""
        return [f"{self.message} {problem}" for problem in self.problems] or [self.message]


class BadInput(PibenchError):
    """A file, option or model that cannot be used as given."""


class Unwritable(BadInput):
    """A full disk, or a folder that is read-only. It says nothing about what was being checked."""


class Mismatch(PibenchError):
    """A check found a difference."""

    exit_status = 1


class Incomplete(PibenchError):
    """Planned work is not done yet."""

    exit_status = 1
