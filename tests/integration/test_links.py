import json
import math
import random
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbslab.app.engine import transitions, url_codec
from gibbslab.app.state.context import Context
from gibbslab.app.state.parameters import Choice, Flag, Integer, Number, Text
from gibbslab.app.tabs import TABS
from gibbslab.core import fit_beta

T_C = 1 / (2 * math.log(1 + math.sqrt(2)))


def parse_link(link):
    return url_codec.parse_url(link, Context())


def test_v1_views_keys_and_defaults_are_unchanged():
    """Stored links omit defaults, so entries may be added but those in the fixture must stay."""
    v1_schema = json.loads((Path(__file__).parents[1] / "fixtures/links_v1.json").read_bytes())
    for name, expected in v1_schema.items():
        views = [view.id for view in TABS[name].views]
        assert views[0] == expected["views"][0]
        assert set(views) >= set(expected["views"])
        for key, text in expected["defaults"].items():
            parameter = TABS[name].state.get_parameter(key)
            assert parameter.parse_text(text) == pytest.approx(parameter.default), key


def test_default_temperatures_correspond_to_g_1():
    app_state = parse_link("")
    assert app_state.state.temperature == pytest.approx(T_C)
    app_state = transitions.open_view(app_state, "attention")
    assert app_state.state.beta == pytest.approx(32**-0.5)
    app_state = transitions.open_view(app_state, "sdm")
    assert app_state.state.radius == 11
    assert app_state.g == 1


def test_temperature_in_link_propagates_to_other_tabs():
    app_state = parse_link(f"tab=lattice&temperature={T_C / 2}")
    app_state = transitions.open_view(app_state, "attention")
    assert app_state.state.beta == pytest.approx(2 * 32**-0.5, rel=1e-5)
    app_state = transitions.open_view(app_state, "sdm")
    expected_beta = 2 * fit_beta(64, 11).beta
    assert app_state.state.radius == min(
        range(2, 32), key=lambda d: abs(fit_beta(64, d).beta - expected_beta)
    )
    app_state = transitions.open_view(app_state, "lattice")
    assert app_state.state.temperature == pytest.approx(T_C / 2, rel=1e-5)


def test_temperature_is_unchanged_when_reference_beta_changes():
    app_state = parse_link("temperature=0.4")
    app_state = transitions.set_values(app_state, {"coupling": 2})
    assert (app_state.state.temperature, app_state.g) == (0.4, pytest.approx(T_C / 0.4))
    parsed_state = parse_link(url_codec.serialize_url(app_state))
    assert (parsed_state.state.temperature, parsed_state.g) == (
        0.4,
        pytest.approx(app_state.g, rel=1e-5),
    )


def test_clamping_and_unlinked_tab_do_not_change_g():
    app_state = parse_link("tab=attention&beta=inf")
    for tab in TABS:
        app_state = transitions.open_view(app_state, tab)
    assert app_state.g == 100
    app_state = transitions.open_view(app_state, "lattice")
    app_state = transitions.set_linked(app_state, False)
    app_state = transitions.set_values(app_state, {"temperature": 1.0})
    app_state = transitions.open_view(app_state, "attention")
    app_state = transitions.open_view(app_state, "lattice")
    assert (app_state.state.temperature, app_state.g) == (1.0, 100)


@pytest.mark.parametrize(
    ("query", "key"),
    [
        ("temperature=nan", "temperature"),
        ("temperature=-1", "temperature"),
        ("temperature=", "temperature"),
        ("mu=inf", "mu"),
        ("size=1e9", "size"),
        ("size=64.5", "size"),
        ("colour=red", "colour"),
        ("name=x", "name"),
        ("tab=nothing", "tab"),
        ("view=nothing", "view"),
        ("v=2", "v"),
        ("g=-1", "g"),
        ("embed=yes", "embed"),
        ("theme=pink", "theme"),
        ("sdm.n=x", "sdm.n"),
        ("foo.n=3", "foo.n"),
    ],
)
def test_invalid_key_is_reported_and_other_keys_apply(query, key):
    app_state = parse_link(f"{query}&seed=7")
    (notice,) = app_state.notices
    assert re.match(rf"In the link, (.* \()?{key}\)? ", notice)
    assert app_state.state.seed == 7


@pytest.mark.parametrize(
    "link",
    [
        "tab=sdm&n=100",
        "?n=100&tab=sdm",
        " https://example.org/lab/?v=1&tab=sdm&n=100&embed=1#top\n",
        "tab=sdm&amp;n=100&utm_source=mail",
        "tab=sdm&sdm.n=100.0",
    ],
)
def test_parser_accepts_pasted_link_variants(link):
    assert url_codec.parse_url_strict(link, Context()).state.n == 100


def test_text_is_serialized_only_in_fragment():
    app_state, text = parse_link("tab=sdm"), "a secret & 100% <b>#1</b> + ?é😀"
    app_state.states["attention"] = TABS["attention"].state().replace(text=text)
    link = url_codec.serialize_url(app_state)
    assert "secret" not in link.partition("#")[0]
    assert parse_link(link).states["attention"].text == text


@pytest.mark.parametrize("seed", range(12))
def test_serialized_link_round_trips(seed):
    rng, app_state = random.Random(seed), parse_link("")
    for _ in range(8):
        tab = rng.choice(list(TABS.values()))
        app_state = transitions.open_view(app_state, tab.id, rng.choice(tab.views).id)
        name, parameter = rng.choice(
            [
                *tab.state.get_parameters().items(),
                (app_state.coupling.key, tab.state.get_parameter(app_state.coupling.key)),
            ]
        )
        if isinstance(parameter, Number | Integer):
            value = rng.uniform(*parameter.get_slider_range(app_state.state, app_state.context))
            app_state = transitions.set_values(
                app_state, {name: round(value) if isinstance(parameter, Integer) else value}
            )
        elif isinstance(parameter, Choice):
            app_state = transitions.set_values(
                app_state,
                {
                    name: rng.choice(
                        [
                            *parameter.get_options(app_state.state, app_state.context),
                            parameter.default,
                        ]
                    )
                },
            )
        elif isinstance(parameter, Flag):
            app_state = transitions.set_linked(app_state, rng.random() < 0.5)
        parsed_state = url_codec.parse_url_strict(url_codec.serialize_url(app_state), Context())
        assert (parsed_state.tab, parsed_state.view, parsed_state.unlinked_tabs) == (
            app_state.tab,
            app_state.view,
            app_state.unlinked_tabs,
        )
        assert parsed_state.g == pytest.approx(app_state.g, rel=2e-4)
        unused_keys = app_state.tab.temperature_keys - {app_state.coupling.key}
        for name in app_state.state.get_parameters().keys() - unused_keys:
            assert getattr(parsed_state.state, name) == getattr(app_state.state, name), name


KEYS = sorted(
    {"v", "g", "tab", "view", "linked"}
    | {
        prefix + name
        for tab in TABS.values()
        for name, parameter in tab.state.get_parameters().items()
        for prefix in ("", f"{tab.id}.")
        if not isinstance(parameter, Text)
    }
)
VALUES = st.one_of(st.text(max_size=8), st.floats(), st.integers(-3, 70), st.sampled_from([*TABS]))


@given(st.sampled_from([*TABS]), st.lists(st.tuples(st.sampled_from(KEYS), VALUES)), st.text())
def test_parser_never_raises_on_arbitrary_link(tab, pairs, suffix):
    app_state = parse_link(
        "&".join([f"tab={tab}", *(f"{key}={value}" for key, value in pairs), suffix])
    )
    assert not parse_link(url_codec.serialize_url(app_state)).notices
