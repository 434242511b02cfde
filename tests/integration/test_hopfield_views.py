import io
import random

import numpy as np
import pytest
from PIL import Image

from gibbslab.app.datasets import pictures
from gibbslab.app.engine import url_codec
from gibbslab.app.state import serialization
from gibbslab.app.state.actions import PointerEvent, StateUpdate
from gibbslab.app.state.context import Context
from gibbslab.app.state.coupling import TemperatureUndefined
from gibbslab.app.tabs.hopfield import cues, editing, plane, recall
from gibbslab.assets import ASSETS
from gibbslab.core import gibbs_weights
from gibbslab.core.errors import UserInputError
from pages import AppHolder


def open_tab(query=""):
    return AppHolder(url_codec.parse_url_strict(f"tab=hopfield&{query}", Context()))


def compute_result(app_state, **settings):
    app_state.set_values(settings)
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def compute_numbers(query):
    return compute_result(open_tab(query)).numbers


def upload_picture(app_state, name, pixels):
    file = io.BytesIO()
    Image.fromarray(np.asarray(pixels).astype(np.uint8)).save(file, "PNG")
    app_state.apply_update(
        editing.add_picture(
            app_state.state, app_state.context, name, editing.UPLOAD.decode(file.getvalue())
        ),
    )
    app_state.set_values({})


def send_event(app_state, handler, **fields):
    app_state.apply_update(handler(app_state.state, app_state.context, PointerEvent(**fields)))


def test_builtin_picture_sets_have_expected_sizes():
    assert sum(file.stat().st_size for file in (ASSETS / "pictures").iterdir()) < 2e6
    assert [pictures.count_builtin_pictures(name) for name in pictures.SET_LABELS] == [
        14,
        1000,
        26,
        1000,
    ]
    assert pictures.load_builtin_pictures("photos", 16).pixels.shape == (14, 16, 16, 3)
    assert pictures.load_builtin_pictures("letters", 128, 99).spins.shape == (26, 128 * 128)


@pytest.mark.parametrize("query", [*(f"set={name}" for name in pictures.SET_LABELS), "cue=mask"])
def test_every_network_recalls_every_picture_by_default(query):
    app_state = open_tab(query)
    for memory in range(14):
        numbers = compute_result(app_state, memory=memory).numbers
        assert numbers["classical_overlap"] == numbers["dense_overlap"] == 1
        assert numbers["modern_weight"] > 0.985


def test_hebb_rule_fails_on_default_photo_due_to_crosstalk():
    for seed in range(5):
        assert compute_numbers(f"rule=hebb&seed={seed}")["classical_overlap"] < 0.7
    photos, noise = compute_numbers("view=crosstalk"), compute_numbers("view=crosstalk&set=random")
    assert photos["crosstalk"] > 10 * photos["random_crosstalk"]
    assert photos["unstable_hebb"] > 0.03
    assert photos["unstable_pseudoinverse"] == noise["unstable_hebb"] == 0
    assert noise["crosstalk"] == pytest.approx(noise["random_crosstalk"], rel=0.5)


@pytest.mark.parametrize(
    ("query", "name", "expected"),
    [
        ("cue=negative", "classical", "negative"),
        ("set=random&rule=hebb&cue=blend3", "classical", "mixture"),
        ("set=random&rule=hebb&size=32&count=300", "classical", "glassy"),
        ("temperature=0.6", "classical", "memory"),
        ("temperature=1.8", "classical", "melted"),
        ("cue=unseen", "memories", 13),
        ("beta=1", "modern", "average"),
        ("set=letters&beta=12&memory=4", "modern", "cluster"),
        ("view=landscape&beta=0.5", "regime", "average"),
        ("view=landscape&beta=5", "regime", "cluster"),
        ("view=landscape", "minima", 7),
    ],
)
def test_settings_give_expected_outcome(query, name, expected):
    assert compute_numbers(query)[name] == expected


def test_two_cycle_alternates_between_two_states():
    app_state = open_tab("update=synchronous")
    app_state.apply_update(recall.SHOW_TWO_CYCLE.run(app_state.state, app_state.context))
    assert "two-cycle" in compute_result(app_state).summary
    a, b, c = (
        compute_result(app_state, step=step).tables["classical"]["image"][0] for step in (3, 4, 5)
    )
    assert (a != b).any()
    assert (a == c).all()


def test_dark_bright_and_similar_pictures_are_recalled():
    photos, app_state = pictures.load_builtin_pictures("photos", 128).pixels, open_tab()
    marked_photo = photos[3].copy()
    marked_photo[20:44, 90:114] = 30
    images = [
        photos[0] // 12,
        235 + photos[1] // 13,
        photos[3],
        marked_photo,
        np.roll(photos[3], 2, axis=1),
    ]
    app_state.set_values({"set": "letters", "count": 1})
    for index, pixels in enumerate(images):
        upload_picture(app_state, f"{index}.png", pixels)
    app_state.set_values({"set": "own"})
    for index, pixels in enumerate(images):
        result = compute_result(app_state, memory=index)
        assert result.summary.count(f"recalls “{index}.png”.") == 3
        original = pictures.stack_pictures([("", pixels.astype(np.uint8))], 64).pixels[0]
        assert np.abs(result.tables["modern"]["image"][0] - original.astype(int)).mean() < 1


def test_duplicate_blank_and_near_duplicate_pictures_are_reported():
    app_state, cat = open_tab(), pictures.load_builtin_pictures("photos", 128).pixels[1]
    initial_beta = app_state.state.beta
    upload_picture(app_state, "copy.png", cat)
    upload_picture(app_state, "wall.png", np.full((9, 9, 3), (200, 30, 30)))
    result = compute_result(app_state, memory=14)
    assert "“wall.png” is blank" in result.notices[0]
    assert "“copy.png” is a duplicate of “cat”" in result.notices[1]
    assert result.numbers["modern_weight"] > 0.99
    assert app_state.state.beta == pytest.approx(initial_beta, rel=0.05)
    spotted_cat = cat.copy()
    spotted_cat[:5, :5] = 255
    upload_picture(app_state, "spot.png", spotted_cat)
    assert "“cat” and “spot.png” are nearly alike" in compute_result(app_state).notices[-1]
    assert app_state.state.beta > 30 * initial_beta


def test_any_picture_can_be_removed_and_drawing_stored():
    app_state = open_tab("count=3")
    send_event(app_state, editing.remove_picture, key="0")
    assert compute_result(app_state).tables["gallery"]["name"] == ("cat", "coffee")
    assert app_state.state.memory == 1
    for key in "12":
        send_event(app_state, editing.remove_picture, key=key)
    assert compute_result(app_state).summary == recall.NO_MEMORIES_MESSAGE
    with pytest.raises(TemperatureUndefined):
        app_state.get_beta_ratio()
    app_state.apply_update(cues.START_DRAWING.run(app_state.state, app_state.context))
    send_event(app_state, cues.paint_stroke, path=[(0.1, 0.25), (0.9, 0.25)])
    canvas = compute_result(app_state).tables["cue"]["image"][0]
    assert (canvas[16, 32, 0], canvas[48, 32, 0]) == (0, 255)
    app_state.apply_update(cues.STORE_DRAWING.run(app_state.state, app_state.context))
    assert compute_result(app_state).summary.count("recalls “drawing 1”") == 3
    send_event(app_state, editing.remove_picture, key=next(iter(app_state.context.store)))
    assert not app_state.context.store


def test_brush_changes_binary_and_continuous_cues():
    app_state = open_tab()
    send_event(app_state, cues.paint_stroke, path=[(0, 0.5), (1, 0.5)])
    result = compute_result(app_state, step=0)
    original = pictures.load_builtin_pictures("photos").spins[2].reshape(64, 64) > 0
    is_changed = (result.tables["classical"]["image"][0] > 0) != original
    assert is_changed[29:35].any()
    assert not np.delete(is_changed, range(27, 37), axis=0).any()
    assert np.ptp(result.tables["cue"]["image"][0][32], axis=0).max() == 0


def test_memory_count_is_limited_to_1000():
    app_state = open_tab("set=fashion&count=1000&size=16")
    upload_picture(app_state, "mine.png", np.eye(16) * 255)
    result = compute_result(app_state)
    assert result.numbers["memories"] == 1000
    assert result.tables["gallery"]["name"][app_state.state.memory] == "mine.png"
    (entry,) = app_state.context.store.values()
    app_state.context.store.update({f"pictures/{k:09}": entry for k in range(999)})
    with pytest.raises(UserInputError, match="at most 1,000"):
        upload_picture(app_state, "more.png", np.eye(16) * 255)


def test_random_settings_give_valid_results():
    choices = {
        "set": list(pictures.SET_LABELS),
        "count": [1, 2, 3, 30],
        "size": [16, 17],
        "memory": [0, 999],
        "cue": list(open_tab().state.get_parameter("cue").options),
        "noise": [0, 1],
        "mask": [0, 1],
        "rule": ["hebb", "pseudoinverse"],
        "update": ["asynchronous", "synchronous"],
        "temperature": [0, 0, 0.01, 2],
        "degree": ["2", "3", "20", "inf"],
        "normalise": [True, False],
        "beta": [0, 1e-300, 2, 1e308, np.inf],
        "step": [-1, 0, 1, 10**6],
        "points": [(0, 0), (1, 0, 1, 0), (1.5, 1.5, -1.5, 0, 0, 0), (1, 0, -1, 0)],
        "start": [(0, 0), (1.5, -1.5)],
        "confined": [True, False],
    }
    rng, app_state = random.Random(0), open_tab()
    for view in ["recall", "recall", "crosstalk", "landscape"] * 40:
        app_state.open_view("hopfield", view)
        result = compute_result(
            app_state, **{key: rng.choice(values) for key, values in choices.items()}
        )
        assert "nan" not in result.summary + result.equation
        assert all(np.isfinite(a.span).all() for a in result.axes.values() if a.span)
        assert all(len({len(c) for c in table.values()}) == 1 for table in result.tables.values())
        serialization.dump_json(serialization.DeltaEncoder().encode_result(result))


def test_measured_overlap_falls_more_sharply_in_larger_networks():
    result = compute_result(open_tab("view=capacity&load=0.2"))
    small, large = (result.tables[f"measured {size}"] for size in (256, 4096))
    assert large["y"][large["x"] < 0.13].min() > 0.95
    assert large["y"][large["x"] > 0.18].max() < 0.4 < small["y"].min()
    assert result.numbers["phase"] == "glass"
    assert result.numbers["overlap"] < 0.5
    warm = compute_numbers("view=capacity&load=0.01&temperature=0.6")
    assert warm["overlap"] == pytest.approx(warm["theory_overlap"], abs=0.03)


def test_correlation_lowers_measured_capacity_as_estimated():
    uncorrelated, correlated = (
        compute_numbers(f"view=capacity&load=0.08&correlation={c}") for c in (0, 0.02)
    )
    assert correlated["measured_limit"] < uncorrelated["measured_limit"] / 2
    assert correlated["measured_limit"] == pytest.approx(correlated["estimated_limit"], rel=0.15)
    assert correlated["overlap"] < 0.3 and uncorrelated["overlap"] > 0.99
    assert compute_numbers("view=capacity&load=0.02&correlation=0.02")["overlap"] > 0.99


def test_measured_capacity_scaling_agrees_with_theory():
    numbers = compute_numbers("view=scaling&neurons=128")
    assert 1 < numbers["measured_cubic_128"] / numbers["cubic"] < 2
    assert numbers["exponential"] == pytest.approx(2**64)


def test_energy_keeps_falling_without_confinement():
    confined, unconfined = (
        compute_result(open_tab(f"view=landscape&beta=5&confined={on}")) for on in (1, 0)
    )
    assert all(len(confined.tables[regime]["x"]) for regime in ("average", "cluster", "memory"))
    assert (np.diff(confined.tables["descent"]["y"]) < 1e-12).all()
    assert (np.diff(unconfined.tables["descent"]["y"]) < -0.03).all()


def test_memory_dragged_inside_others_makes_beta_ratio_undefined():
    app_state = open_tab("view=landscape")
    beta = app_state.state.beta
    send_event(app_state, plane.move_memory, index=0, x=0.1, y=0.1)
    assert (compute_result(app_state).numbers["minima"], app_state.state.beta) == (6, beta)
    with pytest.raises(TemperatureUndefined, match="matches another better"):
        app_state.get_beta_ratio()


def test_bridge_payload_reproduces_first_modern_update():
    app_state = open_tab("beta=4")
    payload = recall.VIEW.bridges[0].pack_payload(app_state.state, app_state.context)
    weights = gibbs_weights(payload["patterns"] @ payload["cue"], payload["beta"])
    assert weights == pytest.approx(
        compute_result(app_state, step=1).tables["gallery"]["weight"], abs=1e-6
    )
    assert payload["names"][payload["selected"]] == "coffee"


@pytest.mark.parametrize("count", [1, 12, 200])
def test_imported_head_opens_in_landscape_view(count):
    rng, app_state = np.random.default_rng(0), open_tab()
    keys, query = rng.normal(size=(count, 32)), rng.normal(size=32)
    head = {"keys": keys, "values": keys, "query": query, "beta": 0.18, "selected": 0}
    head |= {"weights": gibbs_weights(keys @ query, 0.18), "names": [f"w{i}" for i in range(count)]}
    app_state.apply_update(
        StateUpdate(store={"hopfield/head": head | {"query_name": "it", "title": "a head"}})
    )
    app_state.apply_update(plane.receive_head(app_state.state, app_state.context), updates_g=False)
    result = compute_result(app_state)
    assert (app_state.view.id, app_state.state.beta) == ("landscape", 0.18)
    assert result.numbers["residual"] < 1e-12
    assert result.tables["names"]["text"][0] == "w0"
    assert result.tables["cue"]["x"][0] == pytest.approx(np.linalg.norm(query))


def test_removing_missing_point_reports_no_loss():
    app_state = open_tab("view=landscape&points=0,1,1,0")
    assert not plane.remove_memory(
        app_state.state, app_state.context, PointerEvent(index=2)
    ).loss_message
