"""`gibbslab.show`: creates a figure from a link, keywords and arrays."""

from collections.abc import Mapping
from typing import Any

from param.parameterized import resolve_value

from gibbslab.core import HeadAblation, LatticeGas
from gibbslab.core.errors import UserInputError

from ... import lessons
from ...engine import url_codec
from ...engine.app_state import AppState
from ...engine.figure_selection import SELECTION_KEYS
from ...engine.updates import apply_update
from ...figures.view import Tab
from ...simulations.base import Simulation
from ...simulations.lattice_gas import wrap_lattice_gas
from ...simulations.settings import create_controls
from ...state.actions import ArrayInput
from ...state.context import Context, HostCapabilities
from ...state.formatting import format_list
from ...state.limits import Limits
from ...state.parameters import Text
from ...state.query import encode_query
from ...tabs import TABS
from ...tabs.custom.view import create_tab
from .environment import prepare_environment
from .figure import Figure, is_reference, validate_setting_name

_LINK_KEYWORDS = ("tab", "view", "theme", "g", *SELECTION_KEYS)
_STORE_MEGABYTES = 4000  # the arrays belong to the program, so no server's limit applies


def show(link: str | HeadAblation | Simulation | LatticeGas = "", /, **keywords: Any) -> Figure:
    """Return a view, or the whole lab, as a live Panel viewable.

    Parameters
    ----------
    link : str, Simulation, LatticeGas or HeadAblation, optional
        A URL of the app, or its query; a simulation or a gas, of which the figure runs a copy; or a
        result of `ablate_heads`. With no link and no keyword other than `theme`, the figure is the
        whole lab, with its linked tabs.
    **keywords
        Link keys, each with a value or with a widget to follow. Also the user's data: `pictures`
        for tab=hopfield, `x` and `y` for tab=kernel, and for tab=attention either `attentions`,
        or `queries` and `keys`, or a `model`. docs/models.md lists the keywords that go with those.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import gibbslab
    >>> lab = gibbslab.show()
    >>> fit = gibbslab.show("tab=kernel", x=range(10), y=range(10), bandwidth=2)
    >>> fit.numbers["points"]
    10
    """
    if isinstance(link, HeadAblation):
        link, keywords = "tab=attention&view=rerun", {"ablation": link, **keywords}
    if isinstance(link, LatticeGas):
        link = wrap_lattice_gas(link)
    if isinstance(link, Simulation | type):
        return _show_simulation(link, keywords)
    if not isinstance(link, str):
        raise UserInputError(
            f"link must be text such as 'tab=sdm&n=64' or a Simulation, not {type(link).__name__}"
        )
    return _create_figure(link, keywords, TABS)


def _show_simulation(simulation: Any, keywords: dict[str, Any]) -> Figure:
    """Return a figure that follows later assignments to the parameters of `simulation`."""
    tab = create_tab(simulation, is_private=True)
    view = tab.views[0]
    figure = _create_figure(f"tab={tab.id}&view={view.id}", keywords, TABS | {tab.id: tab})
    if isinstance(simulation, type):
        return figure
    for key, control in create_controls(simulation).items():

        def follow_parameter(event: Any, key: str = key, control: Any = control) -> None:
            setattr(figure.settings, key, control.to_setting_value(event.new))

        simulation.param.watch(follow_parameter, control.parameter_name)
    return figure


def _create_figure(link: str, keywords: dict[str, Any], tabs: Mapping[str, Tab]) -> Figure:
    prepare_environment()
    is_whole_lab = not link and keywords.keys() <= {"theme"}
    pairs = url_codec.parse_pairs("tab=start" if is_whole_lab else link)
    theme = pairs.get("theme", "light")
    if "lesson" in pairs:
        pairs = url_codec.parse_pairs(lessons.resolve_scene_link(link))
    pairs |= {
        name: _to_link_text(keywords.pop(name)) for name in _LINK_KEYWORDS if name in keywords
    }
    context = Context(
        HostCapabilities(Limits(data_mb=_STORE_MEGABYTES, all_data_mb=_STORE_MEGABYTES))
    )
    view_keys: dict[str, str] = {name: pairs[name] for name in ("tab", "view") if name in pairs}
    app = url_codec.parse_url_strict(encode_query(view_keys), context, tabs)
    pairs = _store_arrays(app, pairs, keywords) | pairs
    references = {name: value for name, value in keywords.items() if is_reference(value)}
    for name, value in keywords.items():
        validate_setting_name(app, name)
        parameter = app.state.get_parameter(name)
        value = parameter.coerce_value(resolve_value(value) if name in references else value)
        pairs[name] = parameter.format_for_link(value)
    app = url_codec.parse_url_strict(encode_query(pairs), context, tabs)
    figure = Figure(app, pairs.get("theme", theme), is_whole_lab)
    for name, reference in references.items():
        setattr(figure.settings, name, reference)
    return figure


def _to_link_text(value: Any) -> str:
    """`panes` and `controls` may be lists."""
    return ",".join(map(str, value)) or "none" if isinstance(value, list | tuple) else str(value)


def _store_arrays(app: AppState, pairs: dict[str, str], keywords: dict[str, Any]) -> dict[str, str]:
    """Move the arrays from `keywords` to the store, and return the link keys that display them."""
    parameters = app.state.get_parameters()
    names = dict.fromkeys([*(name for item in app.tab.arrays for name in item.names), *parameters])
    for name in keywords.keys() - names:
        raise UserInputError(
            f"{name} is not a keyword of tab={app.tab.public_id}, which has {format_list(names)}"
        )
    initial_app = app
    for array_input in app.tab.arrays:
        present = [name for name in array_input.names if name in keywords]
        if all(_is_setting(array_input, name, keywords[name]) for name in present):
            continue
        arrays = {name: value for name in present if (value := keywords.pop(name)) is not None}
        if arrays:
            validate_setting_name(app, array_input.key, keyword=next(iter(arrays)))
            texts = {  # a model reads these as it is loaded
                name: resolve_value(value)
                for name, value in (pairs | keywords).items()
                if isinstance(parameters.get(name), Text)
            }
            app = apply_update(
                app, array_input.load(app.state.replace(**texts), app.context, arrays)
            )
    if app is initial_app:
        return {}
    return url_codec.parse_pairs(url_codec.serialize_url(app, all_tabs=False))


def _is_setting(array_input: ArrayInput[Any], name: str, value: Any) -> bool:
    return array_input.is_setting(name, value) or (name == array_input.key and is_reference(value))
