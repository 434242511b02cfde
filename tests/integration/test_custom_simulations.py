"""Users' simulations in `show`, on the frame service, in exports and on the command line."""

import csv
import ctypes
import io
import runpy
import subprocess
import threading

import numba
import numpy as np
import param
import pytest
from PIL import Image

import gibbslab
from driver import GIBBSLAB_COMMAND
from frame_client import serve_frames, wait_until
from gibbslab.app import plugins
from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.engine.descriptions import describe_controls, describe_view
from gibbslab.app.live.runners import CUSTOM_SIMULATIONS
from gibbslab.app.state.context import Context
from gibbslab.app.tabs import TABS
from gibbslab.app.tabs.custom.view import create_tab
from gibbslab.core import LatticeGas, UserInputError
from simulations import EXAMPLES_DIRECTORY, PLUGIN_PATH, load_example

pytestmark = pytest.mark.filterwarnings("ignore:.*autocorrelation time")
CLASSES = runpy.run_path(str(PLUGIN_PATH))
Board = CLASSES["Board"]
Potts = load_example("potts", "Potts")


@pytest.fixture
def tabs(monkeypatch):
    monkeypatch.setattr(plugins, "TABS", dict(TABS))
    plugins.load_plugins([PLUGIN_PATH, EXAMPLES_DIRECTORY / "potts.py"])
    return plugins.TABS


async def open_simulation(server, tab, playing=True, **settings):
    client = await server.connect_client()
    client.settings = tab.views[0].panes["lattice"].options["fixed"] | settings
    client.send_message("open", token="0" * 32, playing=playing, settings=client.settings)
    await client.wait_for_frame()
    return client


def update_settings(client, **settings):
    client.send_message("settings", settings=client.settings | settings)


@serve_frames()
async def test_live_frames_match_run_simulation_for_the_seed(server):
    tab = create_tab(Potts(size=16))
    client = await open_simulation(server, tab, seed=4, steps_per_frame=3)
    last_frame = await client.wait_for_frame(lambda frame: frame.step >= 20)
    run = gibbslab.run_simulation(Potts(size=16), last_frame.step, seed=4)
    np.testing.assert_array_equal(last_frame.picture.values, run.state)
    energies = [frame.observables["energy"] for frame in client.frames[1:]]
    assert energies == [run.observables["energy"][frame.step - 1] for frame in client.frames[1:]]
    last_frame = await client.wait_for_frame(lambda frame: frame.histograms)
    low, width, counts = last_frame.histograms["energy"]
    counted = [frame.observables["energy"] for frame in client.frames[1 : 1 + sum(counts)]]
    assert counts == np.histogram(counted, low + width * np.arange(21))[0].tolist()


@serve_frames()
async def test_only_constant_parameters_restart_and_painting_survives_another_view(server):
    tab = create_tab(Board)
    client = await open_simulation(server, tab, playing=False, brush_radius=0)
    client.send_message("paint", start=[52, 2], end=[52, 97], filled=True)
    assert (await client.wait_for_frame()).picture.values.sum(axis=1)[9:12].tolist() == [0, 20, 0]
    client.send_message("settings", settings={"size": 8})
    await client.wait_for_frame(lambda frame: hasattr(frame, "occupancy"))
    update_settings(client, divisor=2)
    client.send_message("step")
    frame = await client.wait_for_frame(lambda frame: frame.step == 1)
    assert frame.picture.values.sum() == 20
    update_settings(client, side=5)
    frame = await client.wait_for_frame(lambda frame: frame.step == 0)
    assert frame.picture.values.tolist() == [[0] * 5] * 5


@serve_frames()
async def test_exception_stops_the_run_quotes_the_line_and_a_new_value_restarts(server):
    tab = create_tab(Board)
    client = await open_simulation(server, tab, divisor=0)
    message = (await client.wait_for_frame(lambda frame: frame.error)).error
    line = "state[0, 0] = 1 // self.divisor"
    number = [text.strip() for text in PLUGIN_PATH.read_text().splitlines()].index(line) + 1
    assert message.startswith("ZeroDivisionError")
    assert message.endswith(f"\nplugin.py, line {number}, in update_state:\n{line}")
    await wait_until(lambda: server.service.clock.is_idle)
    update_settings(client, divisor=1)
    assert not (await client.wait_for_frame(lambda frame: frame.step > 2)).error


sleep_microseconds = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_uint)(("usleep", ctypes.CDLL(None)))


@numba.njit
def spin_until_set(flags):
    """It returns only if another thread runs meanwhile, or else after about ten seconds."""
    flags[0] = 1
    for _ in range(10_000):
        sleep_microseconds(1000)
        if flags[1]:
            return True
    return False


@serve_frames()
async def test_slow_numba_step_blocks_no_message(server):
    flags, outcomes = np.zeros(4, np.int64), []

    class Busy(Board):
        def update_state(self, state, rng):
            outcomes.append((spin_until_set(flags), threading.current_thread()))
            return state

    tab = create_tab(Busy)
    client = await open_simulation(server, tab)
    await wait_until(lambda: flags[0])
    await client.drain_messages()
    flags[1] = 1
    await client.wait_for_frame(lambda frame: frame.step > 3)
    assert all(was_set and thread is not threading.current_thread() for was_set, thread in outcomes)


@serve_frames()
async def test_page_cannot_open_an_unknown_or_private_simulation(server):
    class Secret(Board):
        pass

    figure = gibbslab.show(Secret())
    assert "secret" in figure.query and "secret" not in CUSTOM_SIMULATIONS
    for name in ("secret", str(PLUGIN_PATH)):
        client = (await server.connect_client()).open_simulation(simulation=name)
        assert "--plugin" in (await client.wait_for_message("refused"))["text"]
    assert "--plugin" in url_codec.parse_url(figure.query, Context()).notices[0]


def test_parameters_become_controls_and_reach_the_simulation():
    class Everything(Board):
        g = param.Number(9.8)  # also the link key of the shared ratio
        rate = param.Number(0.5, bounds=(0, 1), inclusive_bounds=(False, True))
        is_on = param.Boolean(False)
        function = param.Selector(objects={"low": min, "high": max})
        data = param.Array(np.array([1, 7]))

        def measure_observables(self, state):
            return {"total": self.g + self.is_on + self.function(self.data)}

    simulation = Everything(g=1)
    figure = gibbslab.show(simulation, is_on=True)
    controls = describe_controls(figure._app_state)
    assert controls["g_"]["slider"] == (0, 2) and controls["rate"]["limits"][0] > 0
    assert "data" not in controls and figure.numbers["total"] == 3
    simulation.function = max
    figure.settings.g_ = 2
    assert figure.numbers["total"] == 10 and simulation.g == 1
    assert figure.query == "v=1&tab=custom&view=everything&g_=2&is_on=1&function=high"


@pytest.mark.parametrize(("geometry", "size"), [("square", 10), ("triangular", 12)])
def test_lattice_gas_starts_from_its_state_and_is_not_modified(geometry, size):
    gas = LatticeGas(size, 0.0, -2.5, dynamics="random-site", geometry=geometry, start="empty")
    gas.occupancy = np.ones((size, size))
    figure = gibbslab.show(gas, mu=-1.5)
    assert figure.settings.temperature == 0 and figure.numbers["density"] == 1
    figure.settings.mu = -20
    assert figure.numbers["density"] == 0 and (gas.sweeps, gas.density) == (0, 1)


@pytest.mark.slow
def test_every_format_is_exported(tmp_path):
    figure = gibbslab.show(Potts(size=16, temperature=0.8))
    for suffix in ("csv", "png", "svg", "gif", "html"):
        figure.save(tmp_path / f"potts.{suffix}")
    rows = csv.DictReader(io.StringIO((tmp_path / "potts.csv").read_text("utf-8-sig")))
    energies = [float(row["energy"]) for row in rows if row["table"] == "readings"]
    run = gibbslab.run_simulation(Potts(size=16, temperature=0.8), 192)
    assert energies[1:] == pytest.approx(run.observables["energy"])
    assert Image.open(tmp_path / "potts.gif").n_frames > 20
    assert "2 is orange" in (tmp_path / "potts.svg").read_text("utf-8")
    assert len(figure.to_holoviews()) == 5


def test_simulations_share_a_tab_but_not_their_settings(tabs):
    app = url_codec.parse_url_strict("tab=custom&view=potts&seed=3", Context(), tabs)
    app = transitions.set_values(transitions.open_view(app, "custom", "board"), {"seed": 5})
    description = describe_view(app, "light")
    assert description["tab"] == "custom"
    assert [view for view, _ in description["views"]] == ["board", "photo", "dots", "potts"]
    app = url_codec.parse_url_strict(url_codec.serialize_url(app), Context(), tabs)
    assert (app.view.id, app.state.seed) == ("board", 5)
    app = transitions.open_view(transitions.open_view(app, "custom", "potts"), "sdm")
    app = transitions.open_view(app, "custom")
    assert (app.view.id, app.state.seed) == ("potts", 3)


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("x = (1,\n", "SyntaxError.*\nmine.py, line 1"),
        ("import math\nmath.log(0)", "ValueError.*\nmine.py, line 2"),
        ("x = 1", "defines no subclass"),
        ("import gibbslab\nclass A(gibbslab.Simulation): pass", "A must define create_state"),
        (PLUGIN_PATH.read_text(), "also named Board"),
    ],
)
def test_invalid_plugin_names_the_cause(tabs, tmp_path, source, pattern):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(UserInputError, match=pattern):
        plugins.load_plugins([tmp_path / "mine.py"])


@pytest.mark.slow
def test_lesson_claim_about_a_plugin_is_checked(tmp_path):
    (tmp_path / "lesson.toml").write_text("""version = 2
title = "Mine"
summary = "One scene."

[[scene]]
title = "One cell"
link = "tab=custom&view=board&side=10"
question = "How full is it?"

[[scene.claim]]
number = "mean"
value = 0.01
tolerance = 0.0001
says = "Mean"
""")
    command = [*GIBBSLAB_COMMAND, "check", tmp_path / "lesson.toml", "--plugin", PLUGIN_PATH]
    assert "1 claims hold, 0 are false" in subprocess.check_output(command, text=True)
