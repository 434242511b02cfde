"""The exception type for invalid input."""


class UserInputError(ValueError):
    """An argument, setting, link or file is invalid.

    The message names the input and the constraint that it violates. The app displays it as a
    notice; it logs every other exception as a bug.

    Examples
    --------
    >>> from gibbslab.core import UserInputError, gibbs_weights
    >>> try:
    ...     gibbs_weights([0, 1], beta=-1)
    ... except UserInputError as error:
    ...     print(error)
    beta must be a number of 0 or more, not -1
    """
