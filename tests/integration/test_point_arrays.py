"""Points passed as arrays, as in `gibbslab.show("tab=kernel", x=…, y=…)`."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from gibbslab.app.engine import url_codec
from gibbslab.app.engine.updates import apply_update
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.store import deserialize_entry, serialize_entry
from gibbslab.core import nadaraya_watson
from gibbslab.core.errors import UserInputError
from pages import HeadlessPage

X, Y = np.array([0.0, 1, 2, 3, 5, 8]), np.array([1.0, 3, 2, 5, 4, 7])
DAYS = pd.date_range("2020-01-31", periods=6, freq="17D")
IS_THIRD = np.arange(6) == 2


def load_points(**arrays):
    app_state = url_codec.parse_url_strict("tab=kernel", Context())
    app_state = apply_update(
        app_state, app_state.tab.arrays[0].load(app_state.state, app_state.context, arrays)
    )
    assert not app_state.notices
    return app_state


def compute_result(app_state):
    return app_state.view.compute_final_result(app_state.state, app_state.context)


@pytest.mark.parametrize(
    "convert",
    [
        list,
        np.float32,
        pd.Series,
        pd.DataFrame,
        np.ma.array,
        lambda values: values[:, None],
        lambda values: values.astype(np.uint8),
        lambda values: pd.array(values, "Int64"),
        lambda values: [Decimal(value) for value in values],
    ],
)
def test_every_array_type_gives_same_fit_at_best_bandwidth(convert):
    app_state = load_points(x=convert(X), y=convert(Y))
    result, h = compute_result(app_state), app_state.state.bandwidth
    assert h == pytest.approx(result.numbers["best_bandwidth"])
    assert result.numbers["estimate"] == pytest.approx(nadaraya_watson(X, Y, 0.6 * 8, h))
    assert (result.axes["weights.x"].label, result.axes["fit.y"].label) == ("x", "y")


def test_series_names_label_axes():
    frame = pd.DataFrame({"dose": X, "name": Y})
    axes = compute_result(load_points(x=frame["dose"], y=frame[["name"]])).axes
    assert (axes["weights.x"].label, axes["fit.y"].label) == ("dose", "name")


@pytest.mark.parametrize(
    "y",
    [
        np.where(IS_THIRD, np.nan, Y),
        np.where(IS_THIRD, np.inf, Y),
        np.ma.array(Y.astype(int), mask=IS_THIRD),
        np.ma.array(Y[:, None], mask=IS_THIRD),
        [1, 3, None, 5, 4, 7],
        [1, 3, pd.NA, 5, 4, 7],
        pd.Series(Y, dtype="Int64").mask(IS_THIRD),
    ],
)
def test_missing_values_are_dropped_and_counted(y):
    result = compute_result(load_points(x=[np.nan, *X[1:]], y=y))
    assert result.tables["cloud"]["y"].tolist() == [3, 5, 4, 7]
    assert result.numbers["left_out"] == 2
    assert (
        "in 4 rows; 2 left out (no value for x: 1, no value for y: 1)."
        in result.tables["about"]["text"][0]
    )


def assert_same_as_file(x, cells):
    text = "x,y\n" + "".join(f"{cell},{y}\n" for cell, y in zip(cells, Y, strict=True))
    expected = HeadlessPage("tab=kernel").upload_files("table", ("mine.csv", text.encode())).result
    result = compute_result(load_points(x=x, y=Y))
    assert list(result.axes["weights.x"].ticks.items()) == list(
        expected.axes["weights.x"].ticks.items()
    )
    np.testing.assert_allclose(
        result.tables["cloud"]["x"], expected.tables["cloud"]["x"], rtol=1e-14
    )
    numbers = {name: result.numbers[name] for name in expected.numbers}  # without those of Details
    assert numbers == pytest.approx(expected.numbers, rel=1e-5)


@pytest.mark.parametrize(
    "x",
    [
        DAYS,
        pd.Series(DAYS.as_unit("ns")),
        DAYS.to_numpy("datetime64[D]"),
        list(DAYS.date),
        list(DAYS),
        pd.Series(DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    ],
)
def test_dates_give_same_axis_as_in_file(x):
    assert_same_as_file(x, DAYS.date)


@pytest.mark.parametrize(
    "x",
    [
        DAYS.where(~IS_THIRD),
        list(DAYS.where(~IS_THIRD)),
        np.ma.array(DAYS.to_numpy("datetime64[ns]"), mask=IS_THIRD),
    ],
)
def test_missing_dates_are_dropped(x):
    assert_same_as_file(x, np.where(IS_THIRD, "", DAYS.date))


def test_months_and_times_give_same_axis_as_in_file():
    months = np.arange("2020-01", "2020-07", dtype="datetime64[M]")
    assert_same_as_file(months, months)
    times = [datetime.time(9 + hour, 30) for hour in range(6)]
    assert_same_as_file(times, times)


def test_points_survive_serialization_and_can_be_excluded():
    app_state, context = load_points(x=DAYS, y=Y), Context(HostCapabilities(is_interactive=True))
    context.store.update(
        {
            name: deserialize_entry(serialize_entry(entry))
            for name, entry in app_state.context.store.items()
        }
    )
    page = (
        HeadlessPage(url_codec.serialize_url(app_state), context)
        .set_values(preview=True)
        .send_pointer_event("rows", "toggle", index=2)
    )
    assert page.result.tables["rows"]["x"][:2] == ["2020-01-31", "2020-02-17"]
    assert page.result.tables["cloud"]["y"].tolist() == [1, 2, 5, 4, 7]
    assert "days" in page.open_view("kernel", "error").result.summary


def test_estimate_from_single_point_equals_its_y():
    assert compute_result(load_points(x=[2], y=[7])).numbers["estimate"] == 7


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "y is missing"),
        ({"y": Y}, "x is missing"),
        ({"x": X, "y": Y[:5]}, "x has shape (6,) and y has shape (5,)"),
        ({"x": np.ones((6, 2)), "y": Y}, "x has shape (6, 2) and y has shape (6,)"),
        ({"x": np.ones((3, 2)), "y": Y}, "x has shape (3, 2) and y has shape (6,)"),
        ({"x": X, "y": Y[None]}, "x has shape (6,) and y has shape (1, 6)"),
        ({"x": 1, "y": 2}, "x has shape () and y has shape ()"),
        ({"x": [], "y": []}, "from 1 to 100,000 points, but x has shape (0,)"),
        ({"x": range(100_001), "y": range(100_001)}, "y has shape (100001,)"),
        ({"x": [[1], [2, 3]], "y": [1, 2]}, "x must be a rectangular array"),
        ({"x": [1, None], "y": [np.nan, 2]}, "none has both"),
        ({"x": ["2020-01-31"], "y": [1]}, "x[0] must be a number, a date or a time of day, not '2"),
        ({"x": [1, DAYS[0]], "y": [1, 2]}, "x must hold values of one kind, not dates and numbers"),
        ({"x": DAYS - DAYS[0], "y": Y}, "x must hold real numbers, not durations"),
        ({"x": X, "y": Y * 1j}, "y must hold real numbers"),
        ({"x": X, "y": Y * 1e200}, "y must hold numbers within ±1e+100"),
        ({"x": [datetime.date.max], "y": [1]}, "x must hold dates in the years 1000 to 2999"),
    ],
)
def test_invalid_points_raise_descriptive_error(arrays, message):
    with pytest.raises(UserInputError, match=r"^[xy]") as error:
        load_points(**arrays)
    assert message in str(error.value)
