"""What the package raises, and how it warns."""

import difflib
import sys
import warnings
from collections.abc import Iterable
from types import FrameType

# The command's exit codes, for what fails before the library is asked.
USAGE, SCENE, NO_INPUT, DEVICE, CREATE, SETTING = 64, 65, 66, 69, 73, 78


class Error(Exception):
    """A failure. The message gives the cause and the remedy.

    Attributes
    ----------
    code : int
        What the `gpuenh` command would exit with: 64 for wrong arguments, 65 for a damaged or
        unsupported scene or array, 66 for no such input, 69 for a device that is not available,
        73 for an output that exists or cannot be made, 74 for an I/O error, 75 if trying again
        may help, and 78 for a bad setting.
    """

    __module__ = "gpuenh"

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)  # pickle calls the class with both
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class Warning(UserWarning):
    """Something to know about a job that ended well, such as fill that was not declared."""

    __module__ = "gpuenh"


def warn(text: str) -> None:
    """Warns at the line that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(text, Warning, stacklevel=level)


def hint(typed: str, names: Iterable[str]) -> str:
    names = list(names)
    near = difflib.get_close_matches(typed.lower(), names, 1)
    return f"did you mean {near[0]}?" if near else f"choose from {', '.join(names)}"
