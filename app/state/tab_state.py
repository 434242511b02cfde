"""A tab's settings, as one immutable value."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Self

import param

from gibbslab.core.errors import UserInputError

from .parameters import Choice, DataRequirement, Setting


class State(param.Parameterized):
    """A tab's settings. An instance is immutable, so any thread may read it.

    The exception is the result of `create_editable_copy`, which a user's program assigns to.
    """

    _on_assign: Callable[[str, Any], Any] | None = None

    def __init__(self, **values: Any) -> None:
        """`values` must already be validated; `replace` validates."""
        super().__init__(name="Settings", **values)
        parameters = self.get_parameters()
        self._values = {name: values.get(name, parameters[name].default) for name in parameters}

    def __setattr__(self, name: str, value: Any) -> None:
        if not name.startswith("_") and "_values" in vars(self):
            if self._on_assign is None:
                raise TypeError(f"cannot assign {name}: a state is immutable; call replace")
            value = self._on_assign(name, value)
        super().__setattr__(name, value)

    @classmethod
    @functools.cache
    def get_parameters(cls) -> dict[str, Setting[Any]]:
        return {k: v for k, v in cls.param.objects(False).items() if isinstance(v, Setting)}

    @classmethod
    def get_parameter(cls, name: str) -> Setting[Any]:
        parameters = cls.get_parameters()
        if name not in parameters:
            raise UserInputError(f"{name} is not a setting of this tab")
        return parameters[name]

    @classmethod
    def from_values(cls, values: Mapping[str, Any]) -> Self:
        """Return a state of validated values. Defaults are omitted, as param assigns slowly."""
        parameters = cls.get_parameters()
        return cls(**{name: v for name, v in values.items() if v != parameters[name].default})

    def to_dict(self) -> dict[str, Any]:
        return dict(self._values)

    def has_values(self, values: Mapping[str, Any]) -> bool:
        return all(self._values[name] == value for name, value in values.items())

    def get_requirements(self) -> dict[str, DataRequirement]:
        """Return the visitor's data that these settings display, by setting."""
        return {
            name: parameter.requirements[self._values[name]]
            for name, parameter in self.get_parameters().items()
            if isinstance(parameter, Choice) and self._values[name] in parameter.requirements
        }

    def replace(self, **changes: Any) -> Self:
        changes = {name: self.get_parameter(name).validate_value(v) for name, v in changes.items()}
        return self if self.has_values(changes) else self.from_values(self._values | changes)

    def get_dependent_updates(self, changes: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the settings that also change when a control, not a link, makes `changes`."""
        return {}

    def constrain_values(self, context: Any) -> Self:
        """Return the state with each setting, in declaration order, at its nearest legal value."""
        state = self
        for name, parameter in self.get_parameters().items():
            value = state._values[name]
            if (allowed := parameter.constrain_value(value, state, context)) != value:
                state = state.replace(**{name: allowed})
        return state

    def create_editable_copy(self, context: Any, on_assign: Callable[[str, Any], Any]) -> Self:
        """Return a mutable copy for Panel widgets. It stores `on_assign(name, value)`."""
        editable = self.from_values(self._values)
        editable._on_assign = on_assign
        for name, parameter in self.get_parameters().items():
            instance_parameter = editable.param[name]
            for attribute, value in parameter.get_widget_attributes(self, context).items():
                setattr(instance_parameter, attribute, value)
            instance_parameter.doc = parameter.describe_link_syntax()
        return editable
