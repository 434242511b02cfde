"""The conversion of an exception to a notice. Only UserInputError's own message is displayed."""

import logging
import traceback

from gibbslab.core.errors import UserInputError

INTERNAL_ERROR = "Something went wrong on our side. Your settings are kept; try another value."
OUT_OF_MEMORY = (
    "This needs more memory than this device gives. Choose a smaller size, or less data."
)
_logger = logging.getLogger("gibbslab")


def report_error(error: Exception, view_id: str) -> str:
    """Return the notice for `error`, and log it if it is a bug."""
    if isinstance(error, UserInputError):
        return str(error)[:600]
    if isinstance(error, MemoryError):
        return OUT_OF_MEMORY
    # The exception's message is not logged, because it may quote the visitor's data.
    stack = "".join(traceback.format_tb(error.__traceback__))
    _logger.error("%s in view %s\n%s", type(error).__name__, view_id, stack)
    return INTERNAL_ERROR
