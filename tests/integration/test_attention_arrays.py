"""User-supplied queries, keys and values, passed from Python or uploaded as a file."""

import csv
import io
import json
import math
import re
import tracemalloc

import numpy as np
import pytest
from safetensors.numpy import save

from gibbslab.app.datasets import examples
from gibbslab.app.datasets.user_attention import read_arrays
from gibbslab.app.engine import url_codec
from gibbslab.app.engine.descriptions import describe_bridges, describe_controls
from gibbslab.app.export import export_view
from gibbslab.app.figures.builder import build_layout
from gibbslab.app.session.controller import SessionController
from gibbslab.app.session.requests import find_upload_control
from gibbslab.app.state.actions import PointerEvent
from gibbslab.app.state.context import Context, HostCapabilities
from gibbslab.app.state.limits import Limits
from gibbslab.app.state.store import serialize_entry
from gibbslab.app.tabs.attention import TAB
from gibbslab.app.tabs.attention.user_arrays import UPLOAD_ARRAYS
from gibbslab.core import RULES, head_spread
from gibbslab.core.attention.arrays import heads_from_arrays
from gibbslab.core.attention.input_arrays import FILE_LIMITS
from gibbslab.core.errors import UserInputError
from pages import AppHolder

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOKENS = ["the", "cat", "saw", "the", "<b>"]
CAUSAL = np.tri(5, dtype=bool)
PADDING = np.array([True, True, False, True, False])
LEFT_PADDED = CAUSAL & np.array([False, False, True, True, True])


def sample_normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape)


def broadcast_ones(*shape):
    return np.broadcast_to(1.0, shape)


Q, K, V = (sample_normal(2, 3, 5, 8, seed=seed) for seed in range(3))


def load_arrays(query="", **arrays):
    app_state = AppHolder(url_codec.parse_url_strict(f"tab=attention&{query}", Context()))
    app_state.apply_update(
        TAB.arrays[0].load(app_state.state, app_state.context, {"queries": Q, "keys": K} | arrays)
    )
    return app_state


def compute_result(app_state, **settings):
    app_state.set_values(settings)
    assert not app_state.notices
    return app_state.view.compute_final_result(app_state.state, app_state.context)


def softmax(q, k, is_visible=True):
    """Return the attention weights, with NaN for masked keys, as in the heatmap."""
    terms = np.where(is_visible, np.exp(q @ k.T / math.sqrt(q.shape[1])), np.nan)
    return terms / np.nansum(terms, axis=1, keepdims=True)


def assert_heatmap(result, expected):
    np.testing.assert_allclose(result.tables["heat"]["image"][0], expected, atol=1e-6)


class Tensor:
    def __init__(self, array):
        self.array = array

    def __array__(self, dtype=None, copy=None):
        if self.array is None:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad.")
        return self.array


@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, Tensor])
@pytest.mark.parametrize("index", [(0, 0), (0,), ()])
def test_every_shape_and_array_type_loads_at_default_beta(convert, index):
    app_state = load_arrays(
        "g=3", queries=convert(Q[index]), keys=convert(K[index]), values=convert(V[index][..., :3])
    )
    result, expected = compute_result(app_state), softmax(Q[0, 0], K[0, 0])
    assert app_state.state.beta == 1 / math.sqrt(8)
    assert_heatmap(result, expected)
    output = expected[4] @ V[0, 0, :, :3]
    np.testing.assert_allclose(result.tables["output"]["top"], output, atol=1e-6)


@pytest.mark.parametrize(
    ("mask", "is_visible"),
    [
        ("causal", CAUSAL),
        (CAUSAL | np.eye(5, k=1, dtype=bool), CAUSAL | np.eye(5, k=1, dtype=bool)),
        (np.arange(5) > 0, np.arange(5) > 0),
        (PADDING.astype(int).tolist(), PADDING),
        (PADDING.reshape(1, 1, 1, 5) * 1.0, PADDING),
        (np.where(CAUSAL, 0, -np.inf), CAUSAL),
        (np.where(PADDING, 0, -10_000), PADDING),
        (np.where(PADDING, 0, np.finfo(float).min), PADDING),
        (np.zeros((5, 5)), True),
        (np.ones(5), True),
        (np.array([CAUSAL, CAUSAL, CAUSAL.T]), CAUSAL.T),
        (np.array([[CAUSAL], [LEFT_PADDED]]), LEFT_PADDED),
    ],
)
def test_weights_equal_masked_softmax_for_every_mask_format(mask, is_visible):
    result = compute_result(load_arrays(mask=mask), layer=1, head=2, query=3)
    expected = softmax(Q[1, 2], K[1, 2], is_visible)
    assert_heatmap(result, expected)
    levels, row = result.tables["ladder"], expected[3]
    assert levels["key"] == [f"#{key}" for key in np.flatnonzero(row > 0)]
    np.testing.assert_allclose(levels["weight"], row[row > 0], atol=1e-6)
    tile = result.tables["overview"]["image"][0].reshape(2, 27, 3, 27)[1, 1:-1:5, 2, 1:-1:5]
    np.testing.assert_allclose(((tile - 1) / 254) ** 2, np.nan_to_num(expected), atol=0.005)


@pytest.mark.parametrize(
    "mask", [~CAUSAL, CAUSAL.T, 1 - CAUSAL, np.where(CAUSAL, -np.inf, 0), ~(CAUSAL & PADDING)]
)
def test_reversed_causal_mask_is_rejected(mask):
    with pytest.raises(UserInputError, match="reversed causal mask"):
        load_arrays(mask=mask)


def test_arrays_of_example_give_same_numbers_as_its_text():
    heads = examples.load_heads("passage")
    for view in ("heatmap", "heads"):
        query = f"view={view}&example=passage&tied=0"
        app_state = load_arrays(query, queries=heads.queries, keys=heads.keys, values=heads.values)
        actual = compute_result(app_state, layer=3, head=1, query=10).numbers
        expected = compute_result(app_state, model=examples.MODEL).numbers
        # Arrays alone do not identify repeated tokens or special tokens.
        token_dependent_suffixes = ("top_key", "special_weight", "role", "_score", "_heads")
        assert actual == expected | {
            name: actual[name] for name in actual if name.endswith(token_dependent_suffixes)
        }


def test_padding_changes_neither_classes_nor_effective_beta():
    is_token = np.arange(5) < 3
    padded_state = load_arrays(
        "view=heads",
        queries=Q * np.where(is_token, 1, 9)[:, None],
        mask=np.outer(is_token, is_token),
    )
    truncated_state = load_arrays("view=heads", queries=Q[:, :, :3], keys=K[:, :, :3])
    assert padded_state.state.query == 2
    assert compute_result(padded_state).numbers == pytest.approx(
        compute_result(truncated_state).numbers
    )


def test_causal_mask_gives_head_spread_of_causal_model():
    spreads = compute_result(load_arrays("view=heads", mask="causal")).tables["classes_text"][
        "value"
    ]
    weights = [[heads_from_arrays(Q, K, mask="causal").weights(layer)] for layer in (0, 1)]
    np.testing.assert_allclose(spreads, head_spread(weights, causal=True).ravel())


@pytest.mark.parametrize("view", ["heatmap", "heads"])
def test_fully_masked_query_is_reported_and_has_no_bridges(view):
    app_state = load_arrays(f"view={view}&tied=0", values=V, mask=LEFT_PADDED, tokens=TOKENS)
    assert describe_bridges(app_state)
    result = compute_result(app_state, query=1)
    assert "The mask hides every key from “cat”" in result.summary
    assert not result.tables["words"]["weight"].any()
    assert not describe_bridges(app_state)


EDGE_CASES = {
    "one number": {"queries": [[1]], "keys": [[2]]},
    "one dimension": {"queries": Q[..., :1], "keys": K[..., :1]},
    "one query": {"queries": Q[:, :, :1], "values": V},
    "zeros": {"queries": 0 * Q, "keys": 0 * K, "values": 0 * V},
    "large": {"queries": 1e8 * Q, "keys": 1e8 * K, "values": 1e8 * V},
    "small": {"queries": 1e-30 * Q, "keys": 1e-30 * K},
    "narrow values": {"values": V[..., :2], "tokens": ["", " ", "\n", "=1+1", "x" * 999]},
    "blind": {"values": V, "mask": np.array([CAUSAL, LEFT_PADDED, LEFT_PADDED])},
    "cross": {
        "queries": sample_normal(2, 6, 70, 8),
        "values": V,
        "mask": PADDING,
        "tokens": TOKENS,
    },
}


@pytest.mark.parametrize("view", ["heatmap", "heads"])
@pytest.mark.parametrize("arrays", EDGE_CASES.values(), ids=EDGE_CASES)
def test_edge_case_arrays_compute_at_any_beta_and_cross_bridges(view, arrays):
    app_state = load_arrays(f"view={view}&tied=0&merge=1&special=0", **arrays)
    for beta, rule, query in zip((0, math.inf, 0.3), RULES, (0, 99, 0), strict=True):
        result = compute_result(app_state, beta=beta, rule=rule, query=query)
        assert not re.search(r"\b(nan|inf)\b", result.summary + result.equation)
        assert not any(value != value for value in result.numbers.values()), result.numbers
    bridges = [app_state.view.bridges[bridge["index"]] for bridge in describe_bridges(app_state)]
    queries = np.asarray(arrays.get("queries", Q))
    assert len(bridges) == (2 if queries.shape[-1] > 1 and queries.any() else 1)
    for bridge in bridges:
        target = AppHolder(app_state.copy_for_export())
        target.cross_bridge(bridge, url_codec.serialize_bridge_origin(target, bridge))
        assert "nan" not in target.view.compute_final_result(target.state, target.context).summary


def test_grouped_keys_are_shared_by_adjacent_heads():
    queries = sample_normal(2, 6, 5, 8)
    app_state = load_arrays(queries=queries, values=V)
    for head in range(6):
        assert_heatmap(
            compute_result(app_state, layer=1, head=head),
            softmax(queries[1, head], K[1, head // 2]),
        )


def test_cross_attention_labels_queries_and_keys_separately():
    app_state = load_arrays(queries=Q[:, :, :2], tokens=TOKENS, query_tokens=["le", "chat"])
    result = compute_result(app_state)
    assert_heatmap(result, softmax(Q[0, 0, :2], K[0, 0]))
    assert list(result.axes["heat.y"].ticks.values()) == ["le", "chat"]
    assert result.tables["words"]["word"] == ["the₁", "cat", "saw", "the₂", "<b>"]
    assert result.summary.startswith("“chat” gives")
    panes = build_layout(app_state.view.build_figure).panes
    assert (
        not panes["words"]
        .handlers["pick"](app_state.state, app_state.context, PointerEvent(index=0))
        .settings
    )
    app_state.apply_update(
        panes["heat"].handlers["tap"](app_state.state, app_state.context, PointerEvent(x=4, y=0))
    )
    assert compute_result(app_state).summary.startswith("“le” gives")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (None, "No values were given"),
        (V[..., :2], "not as wide as a query"),
        (V, "their own values"),
    ],
)
def test_values_are_fed_back_only_if_width_matches_queries(values, message):
    result = compute_result(load_arrays("view=heads&tied=0", values=values))
    assert message in result.summary
    assert ("bases" in result.tables) == ("v_j" in result.equation) == (values is V)


def test_large_head_set_is_processed_in_batches():
    queries = sample_normal(25, 512, 2)
    app_state = load_arrays("view=heads", queries=queries, keys=queries)
    *partial_results, final = app_state.view.iter_results(app_state.state, app_state.context)
    assert [result.progress for result in partial_results] == [12 / 50, 24 / 50, 36 / 50, 47 / 50]
    expected = head_spread(softmax(queries[24], queries[24]))
    assert final.tables["classes_text"]["value"][24] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"keys": None}, "keys must be given"),
        ({"keys": K[..., :4]}, "queries (2, 3, 5, 8), keys (2, 3, 5, 4)"),
        ({"keys": K[:1]}, "the same number of layers"),
        ({"keys": K[:, :2]}, "a number that divides theirs"),
        ({"queries": Q[None, None]}, "queries must have the shape (T, d)"),
        ({"keys": K[:, :, :0]}, "keys must have the shape (T, d)"),
        ({"values": V[:, :, :4]}, "keys (2, 3, 5, 8), values (2, 3, 4, 8)"),
        ({"queries": [[1, 2], [3]]}, "queries must be a rectangular array"),
        ({"keys": K * np.nan}, "keys must hold finite numbers"),
        ({"keys": K * 1e300}, "keys must hold finite numbers"),
        ({"values": V * 1e12}, "values must hold numbers between"),
        ({"keys": K * 1j}, "keys must hold real numbers"),
        ({"keys": Tensor(None)}, "keys must be an array that NumPy can read"),
        (
            {"tokens": TOKENS[:4]},
            "5 labels, one for each of the keys, not of shape (4,)",
        ),
        ({"tokens": "hello"}, "tokens must be a list of 5 labels"),
        ({"mask": np.ones((4, 4))}, "mask (4, 4)"),
        ({"mask": "casual"}, 'mask must be "causal" or'),
        ({"mask": "causal", "queries": Q[:, :, :2]}, "as many queries as keys"),
        ({"mask": -np.arange(5) / 2}, "such as ALiBi"),
        ({"mask": [1, 0, -np.inf, 1, 1]}, "only 0 and 1"),
        ({"mask": np.zeros(5, bool)}, "True or 1 means “may attend”"),
    ],
)
def test_invalid_arrays_raise_descriptive_error(arrays, message):
    with pytest.raises(UserInputError, match=re.escape(message)):
        load_arrays(**arrays)


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((10**6, 64), "512 tokens, not 1,000,000"),
        ((8, 10**6), "1,024 numbers in a vector"),
        ((129, 1, 2, 2), "128 layers"),
        ((129, 2, 2), "128 heads in a layer"),
        ((40, 40, 2, 2), "1,024 heads in total"),
        ((16, 16, 512, 2), "40,000,000 weights"),
        ((12, 12, 512, 64), "32,000,000 bytes"),
    ],
)
def test_oversized_arrays_are_rejected_without_copying(shape, message):
    tracemalloc.start()
    try:
        with pytest.raises(UserInputError, match=message):
            heads_from_arrays(broadcast_ones(*shape), broadcast_ones(*shape), limits=FILE_LIMITS)
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_largest_arrays_fit_upload_limit_when_serialized():
    largest = broadcast_ones(12, 12, 288, 64)
    arrays = {"queries": largest, "keys": largest, "values": largest, "mask": "causal"}
    data, context = read_arrays("", arrays, FILE_LIMITS), Context()
    context.store.update(UPLOAD_ARRAYS.load(TAB.default_state, context, "file", data).store)
    assert (
        31e6
        < len(serialize_entry(context.store["attention/arrays"])) * 3 / 4
        < Limits().upload_mb * 2**20
    )
    limited_context = Context(HostCapabilities(Limits(upload_mb=8)))
    with pytest.raises(UserInputError, match="at most 8 MB can be kept"):
        UPLOAD_ARRAYS.load(TAB.default_state, limited_context, "file", data)


def test_mutating_input_arrays_does_not_change_result():
    queries = Q.astype(np.float32)
    app_state = load_arrays(queries=queries)
    queries[:] = 0
    assert_heatmap(compute_result(app_state), softmax(Q[0, 0], K[0, 0]))


def test_csv_export_contains_weights():
    text = export_view(load_arrays(mask=PADDING), "csv").content.decode("utf-8-sig")
    cells = [r["value"] for r in csv.DictReader(io.StringIO(text)) if r["table"] == "heat.image"]
    expected = softmax(Q[0, 0], K[0, 0], PADDING).ravel()
    np.testing.assert_allclose([float(cell or "nan") for cell in cells], expected, atol=1e-6)


def test_bridge_payload_has_only_unmasked_keys():
    app_state = load_arrays(values=V[..., :3], mask=PADDING, tokens=TOKENS)
    bridge = app_state.view.bridges[1]
    app_state.cross_bridge(bridge, url_codec.serialize_bridge_origin(app_state.current, bridge))
    payload = app_state.context.store[bridge.entry]
    assert payload["names"].tolist() == ["the₁", "cat", "the₂"]
    expected = softmax(Q[0, 0], K[0, 0, PADDING])[3]
    np.testing.assert_allclose(payload["weights"], expected, atol=1e-6)
    for context in (Context(), load_arrays(keys=-K).context):
        assert (
            "stayed in their browser"
            in url_codec.parse_url(url_codec.serialize_url(app_state), context).notices[0]
        )


def test_sdm_radius_sets_effective_beta_of_user_head():
    app_state = load_arrays()
    app_state.open_view("sdm", "balls")
    bridge = next(bridge for bridge in app_state.view.bridges if bridge.to == "attention")
    app_state.cross_bridge(bridge, url_codec.serialize_bridge_origin(app_state.current, bridge))
    assert (
        url_codec.parse_url_strict(
            url_codec.serialize_url(app_state), app_state.context
        ).state.model
        == "arrays"
    )
    mean_norms = [np.linalg.norm(x[0, 0], axis=1).mean() for x in (Q, K)]
    fitted_beta = float(app_state.context.store["attention/radius"]["beta"])
    assert app_state.state.beta * math.prod(mean_norms) == pytest.approx(fitted_beta, rel=1e-5)
    assert "radius" not in compute_result(app_state).hidden


def test_link_without_stored_arrays_falls_back_with_notice():
    app_state = url_codec.parse_url(url_codec.serialize_url(load_arrays()), Context())
    (notice,) = app_state.notices
    assert "made with a set of queries and keys" in notice
    assert (app_state.state.model, app_state.state.beta) == (examples.MODEL, 1 / math.sqrt(32))


def create_npz(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def upload_files(*files):
    controller = SessionController(Context(HostCapabilities(is_interactive=True)))
    controller.handle_message({"type": "link", "link": "tab=attention"})
    controller.load_files(find_upload_control("upload/attention/heatmap/do:arrays"), files)
    controller.handle_message({"type": "refresh"})
    return controller, controller.build_reply()


@pytest.mark.parametrize(
    "file",
    [
        create_npz(queries=Q, keys=K, values=V, tokens=TOKENS, mask="causal", other=[None]),
        save({"q": Q, "k": K}, {"tokens": json.dumps(TOKENS), "mask": "causal"}),
    ],
    ids=["npz", "safetensors"],
)
def test_uploaded_file_matches_equivalent_arrays(file):
    controller, reply = upload_files(("mine", file))
    assert not reply["notices"]
    assert_heatmap(controller.result, softmax(Q[0, 0], K[0, 0], CAUSAL))
    assert controller.result.summary.startswith("“<b>” gives")
    assert ("arrays", "mine") in describe_controls(controller.app_state)["model"]["options"]


@pytest.mark.parametrize(
    ("file", "message"),
    [
        (create_npz(arr_0=Q), "attentions must be softmax weights"),
        (create_npz(q=Q, queries=Q, k=K), "queries under two names"),
        (save({"q": Q, "k": K}, {"tokens": "a b c d e"}), "tokens in the metadata must be a list"),
    ],
    ids=["unnamed", "twice", "tokens"],
)
def test_rejected_file_keeps_previous_arrays(file, message):
    controller, reply = upload_files(("good", create_npz(q=Q, k=K)), ("bad", file))
    (notice,) = reply["notices"]
    assert notice.startswith("bad: ") and message in notice
    assert_heatmap(controller.result, softmax(Q[0, 0], K[0, 0]))


def test_replacing_and_removing_arrays_report_loss():
    controller, reply = upload_files(
        ("one", create_npz(q=Q, k=K)), ("two", create_npz(q=K[0, 0], k=Q[0, 0]))
    )
    assert reply["loss"]["text"] == "The new arrays replaced “one”."
    assert_heatmap(controller.result, softmax(K[0, 0], Q[0, 0]))
    controller.handle_message({"type": "action", "control": "do:remove_arrays"})
    reply = controller.build_reply()
    assert (reply["loss"]["text"], reply["entries"]) == (
        "Removed “two”.",
        {"attention/arrays": None},
    )
    assert (controller.app_state.state.model, controller.app_state.state.beta) == (
        examples.MODEL,
        1 / math.sqrt(32),
    )
