"""Summaries, notices and exported files agree with the computed result."""

import io
import itertools
import re

import numpy as np
import pytest
from PIL import Image, ImageSequence

from computed_views import compute_view
from gibbslab.app import lessons
from gibbslab.app.datasets import models
from gibbslab.app.engine import url_codec
from gibbslab.app.export import export_view
from gibbslab.app.figures.builder import build_layout
from gibbslab.app.state.context import Context
from gibbslab.app.state.parameters import Integer, Number
from gibbslab.app.tabs import TABS
from gibbslab.core.errors import UserInputError
from pages import HeadlessPage, create_png

VIEWS = [f"tab={tab.id}&view={view.id}" for tab in TABS.values() for view in tab.views]


@pytest.mark.parametrize(
    "link", ["temperature=0.36", "view=transition&temperature=0.4", "tab=connections&g=2"]
)
def test_cold_lattice_caption_depends_on_density(link):
    result = HeadlessPage(link).result
    captions = result.tables["captions"]
    texts = [captions["text"][np.searchsorted(captions["up_to"], rho)] for rho in (0, 0.5, 1)]
    assert "all vapour" in texts[0] and "between" in texts[1] and "all liquid" in texts[2]
    assert not re.search("coexist|domains grow|separates", result.summary)


@pytest.mark.parametrize(("t", "mu"), [*itertools.product([0, 0.3, 1.2, 50], [-2.9, -2, 0, 900])])
def test_potential_curve_stays_within_axis_range(t, mu):
    result = HeadlessPage(f"temperature={t}&mu={mu}&dynamics=kawasaki").result
    low, high = result.axes["potential.y"].span
    curve = result.tables["potential"]["y"]
    assert low < curve.min() and curve.max() < high


@pytest.mark.parametrize("name", ["image.jpg", "holiday in Spain, day %d, best one.jpg"])
def test_similar_names_are_disambiguated_and_wrong_recall_reported(name):
    files = [(name.replace("%d", str(k)), create_png(k)) for k in range(2)]
    page = (
        HeadlessPage("tab=hopfield&count=1")
        .upload_files("add", *files)
        .set_values(set="own", memory=1)
    )
    correct_result = page.result
    wrong_result = page.set_values(cue="unseen").result
    assert correct_result.summary.count(" (2)”.") == 3 and "wrong" not in correct_result.summary
    assert "The modern one ends at the wrong picture" in wrong_result.summary
    assert wrong_result.tables["modern"]["caption"][0].startswith("wrong: ")


def test_summary_reports_recall_only_for_selected_picture():
    outcomes = set()
    for seed in range(6):
        result = HeadlessPage(f"tab=hopfield&noise=1&seed={seed}&beta=300&size=32").result
        outcomes |= set(re.findall(r"recalls “(\w+)|(wrong picture)", result.summary))
    assert ("", "wrong picture") in outcomes
    assert outcomes <= {("coffee", ""), ("", "wrong picture")}


@pytest.mark.parametrize("cue", ["cue=drawing", "cue=mask&mask=1"])
def test_blank_cue_recalls_nothing(cue):
    result = HeadlessPage(f"tab=hopfield&{cue}").result
    assert "nothing to recall" in result.summary
    assert result.numbers["modern"] == "none" and not result.tables["gallery"]["weight"].any()


def test_only_small_overlap_is_called_remnant():
    results = [
        next(page.app_state.view.iter_results(page.state, page.context))
        for page in (
            HeadlessPage(f"tab=hopfield&view=capacity&load={load}") for load in (0.14, 0.22)
        )
    ]
    assert [r.numbers["overlap"] > 0.9 for r in results] == [True, False]
    assert ["remnant" in r.summary for r in results] == [False, True]


@pytest.mark.parametrize("example", ["animal", "pieces", "passage"])
def test_level_bars_have_labels_and_tokens_have_weights(example):
    result = HeadlessPage(f"tab=attention&example={example}").result
    levels, rows, words = (result.tables[name] for name in ("ladder", "named", "words"))
    top_indices = np.argsort(-levels["weight"])[:8]
    assert rows["text"][:8] == [levels["key"][index] for index in top_indices]
    assert rows["weight"][:8] == pytest.approx(levels["weight"][top_indices])
    assert rows["weight"].sum() == pytest.approx(1)
    assert (rows["top"][:-1] < rows["bottom"][1:]).all()
    assert len(words["note"]) == len(words["word"])
    assert top_indices[0] in result.axes["heat.x"].ticks and 10 in result.axes["heat.y"].ticks


def test_sequence_is_read_to_last_pattern():
    result = HeadlessPage("tab=sdm&view=memory&set=letters&stored=22&sequence=1&hard=100000").result
    assert result.steps == 22 and result.numbers["wrong_exact"] == 0


def test_keeler_view_stores_imported_pictures():
    page = HeadlessPage(
        "tab=hopfield&set=letters&count=20&memory=17&noise=0&sdm.hard=1000"
    ).cross_bridge("sdm")
    imported_image = page.open_view("sdm", "keeler").result.tables["outputs"]["image"][0]
    letter = HeadlessPage("tab=hopfield&set=letters&count=20&memory=17&size=32&noise=0").result
    assert (imported_image == letter.tables["classical"]["image"][0]).mean() > 0.95


@pytest.mark.model
def test_single_token_prompt_gets_live_prediction():
    app_state = url_codec.parse_url_strict("tab=attention&view=rerun#text=Hello", Context())
    models.download_model(app_state.state.lm)
    model = app_state.state.language_model.load_transformer()
    result = HeadlessPage(url_codec.serialize_url(app_state)).result
    top_token = model.vocabulary.spell(int(model.predict("Hello").probabilities.argmax()))
    assert (result.tables["words"]["word"], result.numbers["next_token"]) == (["Hello"], top_token)
    assert not result.notices and "nan" not in result.summary + result.equation


@pytest.mark.parametrize(
    ("key", "text", "expected"),
    [
        ("temperature", "0,5", 0.5),
        ("temperature", ",5", 0.5),
        ("temperature", "0,567", 0.567),
        ("temperature", "1,5e-1", 0.15),
        ("mu", "−2,25", -2.25),
        ("mu", "-2,250", -2.25),  # −2250 is out of range
        ("size", "1,024", 1024),
        ("size", "1 024", 1024),
        ("period", "1,000,000", 1_000_000),
    ],
)
def test_number_input_accepts_locale_formats(key, text, expected):
    page = HeadlessPage().send_message("text", key=key, text=text)
    assert (getattr(page.state, key), page.notices) == (expected, [])


def test_ambiguous_number_is_rejected_with_both_interpretations():
    page = HeadlessPage("tab=attention&beta=2").send_message("text", key="beta", text="1,500")
    assert page.state.beta == 2
    assert page.notices == [
        "Inverse temperature: “1,500” could mean 1500 or 1.5. Type one of those."
    ]


@pytest.mark.parametrize("tab", TABS.values(), ids=TABS)
def test_validation_error_uses_control_label_instead_of_key(tab):
    for name, parameter in tab.state.get_parameters().items():
        if isinstance(parameter, Number | Integer):
            with pytest.raises(
                UserInputError, match=f"^{re.escape(parameter.label)} must be"
            ) as error:
                parameter.parse_input("lots")
            assert "try another" in str(error.value) and "e-" not in str(error.value)
            assert "_" not in name or name not in str(error.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    "query",
    [
        *VIEWS,
        "view=transition&experiment=droplets&g=2",
        "tab=hopfield&cue=brush",
        "view=transition&experiment=quench&g=2",
        "tab=hopfield&cue=drawing",
    ],
)
def test_only_hints_give_instructions(query):
    app_state, result = compute_view(query)
    texts = [app_state.view.question, result.summary, *result.titles.values()]
    texts += [
        pane.options["title"] for pane in build_layout(app_state.view.build_figure).panes.values()
    ]
    for table in result.tables.values():
        texts += [*table.get("caption", ()), *table.get("text", ())]
    instruction = r"\b(drag|click|tap|paint|draw on|pick one|choose an?|your brush)\b"
    assert not [text for text in texts if re.search(instruction, text, re.IGNORECASE)]


def test_scene_link_resolves_directly_and_from_another_lesson():
    scene = lessons.find_lesson("tour").scenes[12]
    for suffix, expected in {"": scene.link, "&reached=run": scene.run}.items():
        resolved_link = lessons.resolve_scene_link(
            f"http://127.0.0.1:5006/?lesson=tour&scene=13{suffix}"
        )
        assert (
            url_codec.serialize_url(url_codec.parse_url_strict(resolved_link, Context()))
            == expected
        )
    text = 'version = 1\ntitle = "T"\n[[scene]]\ntitle = "S"\nlink = "%s"\nrun = "beta=5"'
    (user_scene,) = lessons.parse_lesson(text % "lesson=tour&scene=13", "mine").scenes
    assert (user_scene.link, user_scene.run) == (scene.link, scene.run)
    for invalid_link, key in {"lesson=nope": "lesson", "lesson=tour&scene=99": "scene"}.items():
        with pytest.raises(UserInputError, match=f"link: {key} must be"):
            lessons.parse_lesson(text % invalid_link, "mine")


def export_gif_frames(query):
    content = export_view(url_codec.parse_url_strict(query, Context()), "gif").content
    frames = ImageSequence.Iterator(Image.open(io.BytesIO(content)))
    return [(np.asarray(frame.convert("L")), frame.info["duration"]) for frame in frames]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["letters", "fashion", "random"])
def test_greyscale_pictures_export_as_gif(name):
    query = f"tab=hopfield&view=crosstalk&set={name}&size=16&panes=gallery,hebb,pseudoinverse"
    assert len(export_gif_frames(query)) > 5


def test_heatmap_gif_has_token_labels():
    first, _ = export_gif_frames("tab=attention")[0]
    left_margin, bottom_margin = first[26:346, 32:84], first[348:400, 90:410]
    is_text_row = (left_margin < 160).any(axis=1)
    assert (np.diff(is_text_row.astype(int)) == 1).sum() >= 14  # one for each token
    assert (bottom_margin < 160).any(axis=0).sum() > 80


def test_cluster_gif_flashes_at_most_three_times_per_second():
    frames = export_gif_frames("dynamics=cluster&temperature=0.4&size=64")
    times = np.cumsum([duration for _, duration in frames])
    flash_times = times[:-1][np.abs(np.diff([pixels.mean() for pixels, _ in frames])) > 25]
    assert len(flash_times) > 12
    assert (flash_times[6:] - flash_times[:-6]).min() >= 1000
