"""Describes an exception in a user's code by the user's own line."""

import re
import traceback
from pathlib import Path

from gibbslab.core import errors
from gibbslab.core.errors import UserInputError

_MAX_MESSAGE_LENGTH = 400
_LIBRARY_PATHS = (
    str(Path(traceback.__file__).parent),
    str(Path(__file__).parents[1]),
    str(Path(errors.__file__).parent),
    "<frozen",
)


def is_library_file(filename: str) -> bool:
    return filename.startswith(_LIBRARY_PATHS) or bool(re.search("(site|dist)-packages", filename))


def describe_exception(error: BaseException) -> str:
    """Return the message, and the innermost line outside libraries, without its directory."""
    is_own = isinstance(error, UserInputError)
    message = error.msg if isinstance(error, SyntaxError) else str(error)
    message = message.strip()[:_MAX_MESSAGE_LENGTH]
    text = message if is_own else f"{type(error).__name__}: {message}".removesuffix(": ")
    if isinstance(error, SyntaxError) and error.filename:
        location = f"{Path(error.filename).name}, line {error.lineno}"
        return f"{text}\n{location}:\n{(error.text or '').strip()}"
    frames = traceback.extract_tb(error.__traceback__)
    for frame in reversed(frames):
        if not is_library_file(frame.filename):
            path = Path(frame.filename)
            source = "the cell" if path.stem.isdecimal() else path.name  # as ipykernel names it
            return f"{text}\n{source}, line {frame.lineno}, in {frame.name}:\n{frame.line}"
    return text
