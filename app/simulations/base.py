"""`gibbslab.Simulation`: the interface that a user's own simulation implements."""

from functools import cached_property
from inspect import getattr_static
from typing import Any

import numpy as np
import param
from numpy.typing import NDArray

from gibbslab.core.errors import UserInputError

_REQUIRED_METHODS = ("create_state", "update_state", "measure_observables")


class Simulation(param.Parameterized):
    """The base class of a user's simulation. Its param parameters become the controls.

    A subclass defines `create_state`, `update_state` and `measure_observables`. A control acts on
    the next step. Declare a parameter with `constant=True` if a new value needs a new state.

    Attributes
    ----------
    equation : str, optional
        LaTeX to display below the figure.
    value_range : (float, float), optional
        The ends of the colour scale, or of the axes of points. By default they follow the frames.

    Examples
    --------
    >>> import gibbslab, numpy as np, param
    >>> class Walk(gibbslab.Simulation):
    ...     count = param.Integer(500, bounds=(1, 5000), constant=True)
    ...     stride = param.Number(1.0, bounds=(0, 2))
    ...
    ...     def create_state(self, rng):
    ...         return np.zeros((self.count, 2))
    ...
    ...     def update_state(self, state, rng):
    ...         return state + self.stride * rng.normal(size=state.shape)
    ...
    ...     def measure_observables(self, state):
    ...         return {"spread": state.var()}
    >>> figure = gibbslab.show(Walk(stride=0.5))
    """

    equation = ""
    value_range: tuple[float, float] | None = None

    def create_state(self, rng: np.random.Generator) -> Any:
        """Create the initial state.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of all random numbers, created from the seed.

        Returns
        -------
        object
            An array, or any object that `render_frame` converts to one.
        """
        raise NotImplementedError

    def update_state(self, state: Any, rng: np.random.Generator) -> Any:
        """Advance the state by one step.

        Parameters
        ----------
        state : object
            The current state, which may be modified in place.
        rng : numpy.random.Generator
            The generator that `create_state` received.

        Returns
        -------
        object
            The next state.
        """
        raise NotImplementedError

    def measure_observables(self, state: Any) -> dict[str, float]:
        """Measure the state, without modifying it.

        Parameters
        ----------
        state : object
            The current state.

        Returns
        -------
        dict
            One real number for each name. The names must be the same at every step.
        """
        raise NotImplementedError

    def render_frame(self, state: Any) -> Any:
        """Convert the state to the array that the figure draws. The default returns it as it is.

        Parameters
        ----------
        state : object
            The current state.

        Returns
        -------
        ndarray
            Integers or booleans of shape (rows, columns) are categories, and floats are numbers on
            a colour scale. Shape (rows, columns, 3) is an RGB picture, from 0 to 1 or to 255.
            Floats of shape (n, 2) or (n, 3) are points. Shape (n,) is a grid with one row.
        """
        return state

    def paint_state(self, state: Any, mask: NDArray[np.bool_], value: Any) -> Any:
        """Apply a brush stroke. Override it if `render_frame` does not return the state itself.

        Parameters
        ----------
        state : object
            The current state.
        mask : ndarray of bool, shape (rows, columns)
            The cells of the frame that the stroke covers.
        value : int or float
            The highest value of the colour scale when painting, and the lowest when erasing.

        Returns
        -------
        object
            The painted state.
        """
        state[mask.reshape(state.shape)] = value
        return state


def list_missing_methods(simulation_class: type[Simulation]) -> list[str]:
    return [n for n in _REQUIRED_METHODS if getattr(simulation_class, n) is getattr(Simulation, n)]


def copy_simulation(simulation: Simulation | type[Simulation], /, **values: Any) -> Simulation:
    """Return a new instance with `values` applied, so that the user's own is never modified.

    It is constructed again, because `__init__` may derive attributes from the parameters.
    """
    simulation_class = simulation if isinstance(simulation, type) else type(simulation)
    name = simulation_class.__name__
    if not issubclass(simulation_class, Simulation):
        raise UserInputError(f"simulation must derive from gibbslab.Simulation; {name} does not")
    if missing := list_missing_methods(simulation_class):
        raise UserInputError(f"{name} must define {' and '.join(missing)}")
    parameters = simulation_class.param.objects(False)
    names = [key for key in parameters if key != "name" and not parameters[key].readonly]
    for key in values.keys() - names:
        raise UserInputError(f"{key} is not a parameter of {name}, which has: {', '.join(names)}")
    try:
        copy = simulation_class(**{key: getattr(simulation, key) for key in names} | values)
    except TypeError as error:
        raise UserInputError(
            f"{name} must be constructible from its parameters as keywords: {error}. Declare "
            "other inputs as parameters too, such as param.Array."
        ) from error
    except ValueError as error:
        raise UserInputError(str(error)) from error
    for key, value in {} if simulation is simulation_class else vars(simulation).items():
        if not isinstance(getattr_static(simulation_class, key, None), cached_property):
            vars(copy).setdefault(key, value)
    return copy
