"""How a long job tells its caller where it has got to."""

from collections.abc import Callable

# Called with a step's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


def silent(step: str, done: int, total: int) -> None:
    """For a caller who does not want to know."""
