import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbslab.app.engine import url_codec
from gibbslab.app.live.experiments import create_experiment
from gibbslab.app.live.frames import decode, downsample_frame, read_header
from gibbslab.app.live.lattice_runner import LatticeRunner
from gibbslab.app.live.recording import record
from gibbslab.app.live.settings import Setup
from gibbslab.app.state.context import Context
from gibbslab.app.streaming import messages
from gibbslab.core import GEOMETRIES, LatticeGas, quench


def create_simulation(**settings):
    return LatticeRunner(Setup.checked({"size": 32} | settings))


@pytest.mark.parametrize("size", [4, 6, 50, 64])
def test_frame_matches_core_lattice_with_same_seed(size):
    simulation, gas = (
        create_simulation(size=size, seed=3, temperature=0.7),
        LatticeGas(size, 0.7, -2, seed=3),
    )
    simulation.run_sweeps(9)
    gas.sweep(9)
    frame = decode(simulation.encode_frame())
    assert np.array_equal(frame.occupancy, gas.occupancy)
    assert (frame.sweep, frame.density, frame.energy) == (9, gas.density, gas.energy)
    assert (frame.temperature, frame.mu, frame.geometry) == (0.7, -2, "square")
    assert len(simulation.encode_frame()) == 48 + -(-size * size // 8)


@pytest.mark.parametrize(("size", "stride"), [(16, 1), (32, 2), (50, 4), (130, 9)])
def test_downsampling_keeps_every_kth_site_and_header_values(size, stride):
    full_frame = create_simulation(size=size).encode_frame()
    small_frame = downsample_frame(full_frame, 16)
    assert np.array_equal(
        decode(small_frame).occupancy, decode(full_frame).occupancy[::stride, ::stride]
    )
    assert read_header(small_frame)[1:] == read_header(full_frame)[1:]


@pytest.mark.parametrize("experiment", ["ramp", "quench", "droplets"])
@given(steps=st.lists(st.integers(1, 150), min_size=2, max_size=5))
def test_experiment_is_independent_of_frame_rate(experiment, steps):
    settings = {"view": "transition", "experiment": experiment, "period": 100, "temperature": 0.5}
    stepwise, single_step = create_simulation(**settings), create_simulation(**settings)
    for sweeps in steps:
        stepwise.run_sweeps(sweeps)
    single_step.run_sweeps(sum(steps))
    assert stepwise.encode_frame() == single_step.encode_frame()


def test_ramp_is_triangle_wave_around_coexistence_mu():
    settings = {"view": "transition", "geometry": "triangular", "span": 0.4, "period": 800}
    ramp = create_experiment(Setup.checked(settings)).protocol
    mu = [ramp.mu_at(sweep)[0] for sweep in range(0, 1000, 200)]
    assert mu == pytest.approx([-3.4, -3, -2.6, -3, -3.4])


def test_quench_matches_core_after_hold_and_then_repeats():
    settings = {"view": "transition", "experiment": "quench", "period": 100, "jump": 0.5}
    simulation, gas = create_simulation(temperature=0.01, **settings), LatticeGas(32, 0.01, -2)
    simulation.run_sweeps(10)  # so cold that the lattice stays empty
    gas.occupancy = simulation.gas.occupancy
    gas.sweep(10)
    simulation.gas.temperature = gas.temperature = 0.4
    simulation.run_sweeps(90)
    assert np.array_equal(simulation.gas.occupancy, quench(gas, -1.5, 90).snapshots[-1])
    assert 0.9 < gas.density < 1
    simulation.run_sweeps(1)
    assert (simulation.gas.mu, round(simulation.gas.density, 1)) == (-2.5, 0)


def test_new_temperature_keeps_lattice_and_new_seed_resets_it():
    simulation = create_simulation()
    simulation.run_sweeps(5)
    before = simulation.gas.occupancy
    simulation.apply_setup(simulation.setup.replace(temperature=0.3, mu=-1, dynamics="cluster"))
    assert np.array_equal(simulation.gas.occupancy, before)
    assert (simulation.gas.temperature, simulation.gas.mu, simulation.gas.dynamics) == (
        0.3,
        -1,
        "cluster",
    )
    simulation.apply_setup(simulation.setup.replace(seed=1))
    assert (simulation.gas.sweeps, read_header(simulation.encode_frame()).run) == (0, 2)


def test_settings_are_constrained_by_geometry():
    setup = Setup.checked({"geometry": "triangular", "size": 33})
    assert (setup.size, setup.dynamics) == (32, "random-site")


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_attempt_report_matches_lattice_change(geometry):
    simulation, outcomes = create_simulation(geometry=geometry, size=8, temperature=0.9), set()
    for _ in range(60):
        density, energy = simulation.gas.density, simulation.gas.energy
        attempt = json.loads(json.dumps(simulation.attempt_flip()))
        is_accepted = attempt["accepted"]
        outcomes.add(is_accepted)
        assert is_accepted == (attempt["draw"] < attempt["probability"])
        assert attempt["probability"] == pytest.approx(min(1, np.exp(-attempt["cost"] / 0.9)))
        assert 64 * (simulation.gas.density - density) == pytest.approx(
            is_accepted * attempt["delta_n"]
        )
        assert 64 * (simulation.gas.energy - energy) == pytest.approx(
            is_accepted * attempt["delta_e"]
        )
        if geometry != "all-to-all":
            neighbours = [
                is_occupied for _, _, is_occupied, is_bonded in attempt["around"] if is_bonded
            ]
            assert len(neighbours) == {"square": 4, "triangular": 6}[geometry]
            assert sum(neighbours) == attempt["neighbours"]
    assert outcomes == {True, False}


def test_smallest_brush_paints_at_least_one_site():
    simulation = create_simulation(start="empty", brush=0)
    simulation.paint_stroke((3.5, 3.5), (3.5, 3.5), True)
    assert 0 < simulation.gas.occupancy.sum() <= 4


def test_recording_size_and_length_are_bounded():
    recording = record(Setup.checked({"size": 2048, "speed": 1000}))
    assert recording.column("size").max() == 256
    assert recording.column("sweep")[[0, -1]].tolist() == [0, 6400]


def test_room_link_round_trips_settings():
    settings = {"view": "transition", "geometry": "triangular", "experiment": "quench", "seed": 7}
    setup = Setup.checked(settings | {"mu": -3.1, "slow": True})
    app_state = url_codec.parse_url_strict(setup.to_query(), Context())
    assert Setup.from_state(app_state.state, app_state.view.id).to_dict() == setup.to_dict()


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=40),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner),
    max_leaves=4,
)


@given(st.data(), st.sampled_from(list(messages.MESSAGE_SCHEMAS)))
def test_any_fields_are_accepted_or_rejected_by_name(data, kind):
    fields = {name: data.draw(ANY_JSON) for name in messages.MESSAGE_SCHEMAS[kind]}
    try:
        assert messages.parse_message(json.dumps({"type": kind} | fields))[0] == kind
    except ValueError as error:
        assert str(error).split()[0] in fields


@given(st.dictionaries(st.sampled_from(list(Setup.get_parameters())), ANY_JSON, max_size=2))
def test_any_settings_run_or_are_rejected_by_name(settings):
    try:
        setup = Setup.checked({"size": 8} | settings)
    except ValueError as error:
        assert str(error).split()[0] in settings
    else:
        simulation = LatticeRunner(setup.replace(size=min(setup.size, 16)))
        simulation.run_sweeps(2)
        assert decode(simulation.encode_frame()).sweep == 2
