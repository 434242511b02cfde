"""`gibbslab.show` without a browser: settings, numbers, arrays and files."""

import math
import subprocess
import sys

import numpy as np
import panel as pn
import param
import pytest

import gibbslab
from gibbslab.app.tabs import TABS
from gibbslab.core import fit_beta, gibbs_weights, nadaraya_watson
from gibbslab.core.errors import UserInputError

BALLS_LINK = "tab=sdm&view=balls&n=64"


def test_core_imports_no_ui_library():
    script = "import sys, gibbslab.core; print(*{'panel', 'bokeh', 'param'} & sys.modules.keys())"
    assert not subprocess.check_output([sys.executable, "-c", script]).strip()


def test_numbers_update_with_settings():
    figure = gibbslab.show(BALLS_LINK, radius=11)
    assert isinstance(figure, pn.viewable.Viewable)
    assert figure.numbers["beta"] == pytest.approx(fit_beta(64, 11).beta)
    figure.settings.radius = np.int64(5)
    assert figure.numbers["beta"] == pytest.approx(fit_beta(64, 5).beta)
    assert gibbslab.show(figure.query).settings.radius == 5


@pytest.mark.parametrize("tab", TABS)
def test_every_setting_is_panel_compatible_parameter(tab):
    settings = gibbslab.show(tab=tab).settings
    assert isinstance(settings, param.Parameterized)
    assert settings.param.values().keys() - {"name"} == TABS[tab].state.get_parameters().keys()
    assert pn.Param(settings).get_root()


def test_widget_sets_setting_and_watchers_see_dependent_changes():
    bits_slider, radii = pn.widgets.IntSlider(start=3, end=100, value=64), []
    figure = gibbslab.show("tab=sdm&radius=20", n=bits_slider)
    figure.settings.param.watch(lambda event: radii.append(event.new), "radius")
    bits_slider.value = 21
    assert (figure.settings.n, radii) == (21, [10])
    slider = pn.widgets.IntSlider.from_param(figure.settings.param.radius)
    slider.value = 4
    assert figure.numbers["beta"] == pytest.approx(fit_beta(21, 4).beta)
    bits_slider.value = 30
    assert figure.settings.n == 30


def test_constrained_value_is_clamped_with_warning():
    figure = gibbslab.show(BALLS_LINK)
    with pytest.warns(UserWarning, match="Radius cannot be 60"):
        figure.settings.radius = 60
    assert figure.settings.radius == 31


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: gibbslab.show(BALLS_LINK, radius=-1), "radius must be a whole number from 0"),
        (lambda: gibbslab.show(BALLS_LINK, radius=60), "Radius cannot be 60"),
        (
            lambda: gibbslab.show(BALLS_LINK, raduis=5),
            "raduis is not a keyword of tab=sdm, which has n",
        ),
        (lambda: gibbslab.show("tab=sdn"), "tab must be one of"),
        (lambda: gibbslab.show("tab=sdm", theme="blue"), "theme must be one of"),
        (lambda: gibbslab.show(5), "link must be text"),
        (lambda: gibbslab.show("tab=sdm", x=[1], y=[2]), "is not a keyword"),
        (
            lambda: setattr(gibbslab.show(BALLS_LINK).settings, "n", "many"),
            "n must be a whole number",
        ),
        (lambda: gibbslab.show(BALLS_LINK).save("figure.doc"), "must be one of"),
    ],
)
def test_invalid_argument_raises_descriptive_error(call, message):
    with pytest.raises(UserInputError, match=message):
        call()


def test_arrays_load_before_dependent_settings():
    q, k = np.random.default_rng(0).standard_normal((2, 9, 14, 5, 8))
    head = gibbslab.show("tab=attention&layer=8", queries=q, keys=k, head=13, query=2)
    assert head.settings.beta == pytest.approx(1 / math.sqrt(8))
    expected = gibbs_weights(k[8, 13] @ q[8, 13, 2], head.settings.beta).max()
    assert head.numbers["top_weight"] == pytest.approx(expected, rel=1e-5)
    x, y = np.arange(10.0), np.arange(10.0) ** 2
    fit = gibbslab.show("tab=kernel", x=x, y=y, bandwidth=2, query=0.5)
    assert fit.numbers["estimate"] == pytest.approx(nadaraya_watson(x, y, 4.5, 2))
    pictures = np.random.default_rng(0).random((3, 20, 20))
    assert gibbslab.show("tab=hopfield", pictures=pictures).settings.set == "own"


def test_scene_and_lattice_have_numbers_without_browser():
    assert gibbslab.show("lesson=tour&scene=1").numbers
    assert gibbslab.show("temperature=0.3&start=full&size=32").numbers["density"] > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "signature"), [("f.svg", b"<?xml"), ("f.PDF", b"%PDF"), ("f.html", b"<!DOCTYPE")]
)
def test_figure_saves_and_converts_to_holoviews(tmp_path, name, signature):
    figure = gibbslab.show(BALLS_LINK)
    figure.save(str(tmp_path / name))
    assert (tmp_path / name).read_bytes().startswith(signature)
    assert len(figure.to_holoviews()) > 1


def test_misspelt_setting_is_rejected():
    figure = gibbslab.show("tab=lattice")
    with pytest.raises(UserInputError, match=r"temprature is not a setting.* temperature, "):
        figure.settings.temprature = 0.3


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"beta": 0}, "keyword is lm_beta"),
        ({"model": "distilgpt2"}, "keyword is lm\\."),
        ({"layer": 1}, "keyword is lm_layer"),
        ({"head": 1}, "keyword is lm_head"),
        ({"queries": [[1.0]], "keys": [[1.0]]}, "queries has no effect .* acts on view=heatmap"),
    ],
)
def test_keyword_without_effect_on_view_is_rejected(keywords, expected):
    with pytest.raises(UserInputError, match=expected):
        gibbslab.show("tab=attention&view=rerun", **keywords)


def test_assigning_setting_without_effect_on_view_is_rejected():
    figure = gibbslab.show("tab=kernel&view=circle")
    with pytest.raises(UserInputError, match="keyword is circle_bandwidth"):
        figure.settings.bandwidth = 0.2
