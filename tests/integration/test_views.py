"""Invariants of every view in every tab."""

import csv
import io
import json

import numpy as np
import pytest

from computed_views import compute_view
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.descriptions import describe_controls, describe_view
from gibbslab.app.export import export_view
from gibbslab.app.figures.theme import THEMES
from gibbslab.app.figures.view import ResultMismatchError
from gibbslab.app.state import serialization
from gibbslab.app.state.context import Context
from gibbslab.app.state.parameters import Playhead
from gibbslab.app.tabs import TABS
from gibbslab.app.view_api import Result, State, View

VIEWS = [f"tab={tab.id}&view={view.id}" for tab in TABS.values() for view in tab.views]


def parse_link(query):
    return url_codec.parse_url_strict(query, Context())


@pytest.mark.slow
@pytest.mark.parametrize("query", VIEWS)
def test_view_is_deterministic_and_result_is_not_empty(query):
    (_, result), app_state = compute_view(query), parse_link(query)
    assert result.summary and result.equation and result.numbers
    assert not result.notices
    payloads = [
        serialization.DeltaEncoder().encode_result(r)
        for r in (result, app_state.view.compute_final_result(app_state.state, app_state.context))
    ]
    assert payloads[0] == payloads[1]
    assert any(len(column) for table in result.tables.values() for column in table.values())


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"tables": {"misspelt": {}}}, "no pane displays the table 'misspelt'"),
        ({"tables": {"dots": {"x": [1]}}}, r"lacks the columns \['y'\]"),
        ({"tables": {"dots": {"x": [1], "y": [1, 2]}}}, "differ in length"),
        ({"titles": {"other": ""}}, "no pane 'other'"),
    ],
)
def test_result_that_does_not_match_its_figure_is_rejected(fields, expected):
    def build_figure(builder):
        plot = builder.create_plot("plot")
        plot.add_dots("dots")
        return plot

    view = View("test", "", "", lambda *_: Result("", **fields), build_figure, "", [], State)
    with pytest.raises(ResultMismatchError, match=expected):
        view.compute_final_result(State(), Context())


@pytest.mark.slow
@pytest.mark.parametrize("query", VIEWS)
def test_view_description_serializes_in_every_theme(query):
    app_state, _ = compute_view(query)
    light, *others = (
        json.loads(serialization.dump_json(describe_view(app_state, theme))) for theme in THEMES
    )
    assert all(other["main"] == light["main"] for other in others)
    assert app_state.view.slider in app_state.view.named_controls
    controls = describe_controls(app_state)
    main_controls = [n for n in app_state.view.controls if isinstance(n, str) and n in controls]
    assert (
        len(
            [n for n in main_controls if not isinstance(app_state.state.get_parameter(n), Playhead)]
        )
        <= 3
    )
    assert len(app_state.tab.views) <= 7  # one row on a phone


@pytest.mark.slow
@pytest.mark.parametrize("query", VIEWS)
def test_csv_contains_data_and_link_that_reproduces_state(query):
    app_state, _ = compute_view(query)
    rows = list(
        csv.DictReader(io.StringIO(export_view(app_state, "csv").content.decode("utf-8-sig")))
    )
    assert parse_link(rows[0]["text"]).state.to_dict() == app_state.state.to_dict()
    assert {row["table"] for row in rows} > {"settings"}


def test_heatmap_csv_contains_weights():
    app_state = parse_link("tab=attention&beta=0")
    text = export_view(app_state, "csv").content.decode("utf-8-sig")
    cells = [row for row in csv.DictReader(io.StringIO(text)) if row["table"].endswith(".image")]
    image_cells = [row for row in cells if row["table"] == cells[0]["table"]]
    assert [float(row["value"]) for row in image_cells] == pytest.approx(
        [1 / np.sqrt(len(image_cells))] * len(image_cells), rel=1e-3
    )


def test_every_bridge_has_receiver():
    bridges = [bridge for tab in TABS.values() for view in tab.views for bridge in view.bridges]
    assert {(bridge.to, bridge.payload) for bridge in bridges} == {
        (tab.id, payload) for tab in TABS.values() for payload in tab.receives
    }


@pytest.mark.parametrize("tab", TABS.values(), ids=TABS)
def test_views_of_tab_declare_distinct_parameters(tab):
    """A duplicate declaration would silently shadow the other."""
    for name in tab.state.get_parameters():
        owners = [cls for cls in tab.state.__mro__ if name in vars(cls)]
        assert all(issubclass(owners[0], other) for other in owners), name
