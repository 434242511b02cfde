"""The Heads view's labelled relations, and their recording."""

import io
import re

import numpy as np
import pytest

from gibbslab.app.datasets import examples, models, relations
from gibbslab.app.tabs.attention.relations import RELATION_PANES
from gibbslab.app.tabs.attention.user_arrays import UPLOAD_ARRAYS
from gibbslab.assets import get_data_path
from gibbslab.core import Transformer, gibbs_weights
from pages import HeadlessPage

LINK = "tab=attention&view=heads&panes=all"


@pytest.mark.model
def test_recording_matches_live_model():
    model = Transformer.load(models.download_model(examples.MODEL))
    for name, live_examples in relations.run_sentences(model).items():
        for live, recorded in zip(live_examples, relations.load_recording()[name], strict=True):
            assert (live.text, live.query, live.target) == (
                recorded.text,
                recorded.query,
                recorded.target,
            )
            is_correct = [e.predictions == e.target for e in (live, recorded)]
            np.testing.assert_array_equal(*is_correct)
            weights = [gibbs_weights(e.scores, 32**-0.5) for e in (live, recorded)]
            np.testing.assert_allclose(*weights, atol=1e-3)


@pytest.mark.parametrize("name", relations.SENTENCES)
def test_recorded_indices_select_labelled_words(name):
    for sentence, example in zip(
        relations.SENTENCES[name], relations.load_recording()[name], strict=True
    ):
        expected = [re.search(pattern, sentence.lower())[1] for pattern in (r"{(\w+)", r"\[(\w+)")]
        assert [example.text.tokens[i] for i in (example.query, example.target)] == expected
        offsets = example.predictions - example.query
        assert offsets.min() >= -10 and offsets.max() <= 8  # the x range of the pane `offsets`
    assert get_data_path(relations.RECORDING_FILE).stat().st_size < 150_000


@pytest.mark.parametrize(
    ("name", "head_index", "counts"),
    [("reference", (1, 3), [17, 13, 7, 7]), ("subject", (5, 3), [8, 8, 3, 6])],
)
def test_relation_opens_best_head_with_documented_scores(name, head_index, counts):
    page = HeadlessPage(LINK).set_values(relation=name)
    result = page.result
    assert (page.state.layer, page.state.head) == head_index
    accuracies = [
        result.numbers[f"{k}_accuracy"] for k in ("selection", "held_out", "offset", "index")
    ]
    assert np.multiply(accuracies, 18) == pytest.approx(counts)
    assert np.equal(*(result.tables[t]["x"] for t in ("targets", "predictions"))).sum() == counts[1]
    assert "model-labelled" in result.summary


def test_beta_changes_weights_and_other_head_keeps_reported_score():
    result = HeadlessPage(f"{LINK}&relation=reference&layer=0&head=0&beta=0&sentence=18").result
    assert result.tables["sentence"]["weight"] == pytest.approx([1 / 13] * 13)
    assert result.numbers["held_out_accuracy"] == pytest.approx(13 / 18)


@pytest.mark.parametrize("model", ["distilgpt2", "dinov2-small"])
def test_recording_is_hidden_for_other_model(model):
    page = HeadlessPage(f"{LINK}&relation=reference").set_values(model=model)
    assert page.state.relation == "roles"
    assert {"relation", *RELATION_PANES} <= {*page.result.hidden}
    assert "held_out_accuracy" not in page.result.numbers


def test_recording_is_hidden_for_user_arrays():
    file = io.BytesIO()
    np.savez(file, q=np.eye(3), k=np.eye(3))
    page = HeadlessPage(f"{LINK}&relation=reference").upload_files(
        UPLOAD_ARRAYS.id, ("a.npz", file.getvalue())
    )
    assert (page.state.model, page.state.relation) == (models.USER_ARRAYS, "roles")
    assert "held_out_accuracy" not in page.result.numbers
