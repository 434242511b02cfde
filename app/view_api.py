"""The one import of a view's author. docs/views.md explains these names."""

from .figures.builder import FigureBuilder, Node
from .figures.custom import render_custom_frames
from .figures.lattice import (
    create_lattice_pane,
    create_phase_captions,
    create_recording_tables,
    get_lattice_title,
    get_recording,
    render_lattice_frames,
)
from .figures.panes import Pane
from .figures.plot import Plot
from .figures.theme import THEMES
from .figures.view import Implicit, InDetails, Inherited, InMore, OutsideDetails, Tab, View
from .state.actions import (
    Action,
    ArrayInput,
    Control,
    EventHandler,
    PointerEvent,
    StateUpdate,
    Upload,
    create_preset_action,
)
from .state.context import Cache, Context, HostCapabilities
from .state.coupling import Bridge, TemperatureCoupling, TemperatureUndefined
from .state.csv_writer import encode_csv
from .state.decoding import decode_files
from .state.formatting import (
    count_matching_decimals,
    format_count,
    format_latex,
    format_list,
    format_number,
    format_percent,
    format_power_of_ten,
    truncate_middle,
)
from .state.jobs import Job, share_job
from .state.number_parsing import list_interpretations, parse_number
from .state.parameters import (
    Choice,
    DataRequirement,
    Flag,
    Integer,
    Number,
    Numbers,
    Playhead,
    Span,
    Text,
    create_beta_parameter,
    create_seed_parameter,
    resolve_step,
)
from .state.results import Axis, Result, Table
from .state.store import Arrays, Entry
from .state.tab_state import State
from .state.tables import (
    DEGREE_TICKS,
    get_decade_ticks,
    get_integer_ticks,
    jitter_points,
    to_bars,
    to_curve,
    to_image,
    to_points,
    to_rgba_image,
    trace_contours,
)

__all__ = [
    "DEGREE_TICKS",
    "THEMES",
    "Action",
    "ArrayInput",
    "Arrays",
    "Axis",
    "Bridge",
    "Cache",
    "Choice",
    "Context",
    "Control",
    "DataRequirement",
    "Entry",
    "EventHandler",
    "FigureBuilder",
    "Flag",
    "HostCapabilities",
    "Implicit",
    "InDetails",
    "InMore",
    "Inherited",
    "Integer",
    "Job",
    "Node",
    "Number",
    "Numbers",
    "OutsideDetails",
    "Pane",
    "Playhead",
    "Plot",
    "PointerEvent",
    "Result",
    "Span",
    "State",
    "StateUpdate",
    "Tab",
    "Table",
    "TemperatureCoupling",
    "TemperatureUndefined",
    "Text",
    "Upload",
    "View",
    "count_matching_decimals",
    "create_beta_parameter",
    "create_lattice_pane",
    "create_phase_captions",
    "create_preset_action",
    "create_recording_tables",
    "create_seed_parameter",
    "decode_files",
    "encode_csv",
    "format_count",
    "format_latex",
    "format_list",
    "format_number",
    "format_percent",
    "format_power_of_ten",
    "get_decade_ticks",
    "get_integer_ticks",
    "get_lattice_title",
    "get_recording",
    "jitter_points",
    "list_interpretations",
    "parse_number",
    "render_custom_frames",
    "render_lattice_frames",
    "resolve_step",
    "share_job",
    "to_bars",
    "to_curve",
    "to_image",
    "to_points",
    "to_rgba_image",
    "trace_contours",
    "truncate_middle",
]
