import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from gibbslab.app.datasets import examples, models
from gibbslab.core.attention import checkpoint
from gibbslab.core.attention.config import ModelShape, get_model_shape, read_config
from gibbslab.core.errors import UserInputError

SHAPE = ModelShape(6, 12, 32, causal=False)


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(models, "REGISTRY", dict(models.REGISTRY))
    return models.REGISTRY


def load_model(name):
    models.download_model(name)
    return models.REGISTRY[name].load_transformer()


@pytest.mark.model
@pytest.mark.parametrize(("model", "name"), examples.HEAD_FILES)
def test_bundled_heads_match_model_output(model, name):
    live_heads, bundled_heads = (
        load_model(model).run(examples.TEXTS[name]),
        examples.load_heads(name, model),
    )
    assert (bundled_heads.text, bundled_heads.causal) == (live_heads.text, live_heads.causal)
    tolerance = 1e-4 if model == examples.MODEL else 1e-3
    np.testing.assert_allclose(
        [bundled_heads.weights(n) for n in range(6)], live_heads.attention, atol=tolerance
    )
    np.testing.assert_allclose(bundled_heads.values, live_heads.values, rtol=1e-3, atol=1e-4)


def test_examples_include_long_passage_and_stay_within_size_budget():
    assert examples.load_heads("passage").keys.shape == (6, 12, 102, 32)
    sizes = [file.stat().st_size for file in examples.DATA_DIRECTORY.iterdir()]
    assert max(sizes) < 5e6  # the static site downloads each file when it is first shown
    assert sum(sizes) < 10e6


@pytest.mark.model
@pytest.mark.parametrize("name", [examples.MODEL, examples.LANGUAGE_MODEL, "SmolLM2-135M"])
def test_declared_size_and_shape_match_model_files(name):
    directory, model = models.download_model(name), models.REGISTRY[name]
    assert (
        round(sum((directory / f).stat().st_size for f in checkpoint.REQUIRED_FILES) / 1e6)
        == model.megabytes
    )
    assert get_model_shape(read_config(directory)) == model.shape


@pytest.mark.model
def test_concurrent_loads_share_one_transformer():
    model = models.Model("mini", str(models.download_model()), SHAPE)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(lambda _: model.load_transformer(), range(3))
    assert all(other is first for other in others)


def test_missing_model_is_not_downloaded_implicitly(monkeypatch):
    monkeypatch.setattr(checkpoint, "fetch_model", lambda *_: pytest.fail("fetched"))
    model = models.Model("absent", "nobody/absent", SHAPE)
    assert not model.is_downloaded
    with pytest.raises(UserInputError, match="has not been downloaded"):
        model.load_transformer()


def test_register_models_accepts_directories(registry, tmp_path):
    config = {"model_type": "gpt2", "n_layer": 2, "n_head": 4, "n_embd": 64}
    for owner in ("ann", "bob"):
        directory = tmp_path / owner / "gpt2"
        directory.mkdir(parents=True)
        for file in checkpoint.REQUIRED_FILES:
            (directory / file).write_text(json.dumps(config))
        models.register_models(
            [str(directory), f"{directory}/", "distilgpt2", "openai-community/gpt2"]
        )
    assert list(registry)[len(checkpoint.KNOWN_MODELS) :] == ["gpt2-2", "gpt2-3"]
    assert registry["gpt2-3"].shape == ModelShape(2, 4, 16, causal=True)
    with pytest.raises(UserInputError, match="gpt2-3 cannot be loaded") as error:
        registry["gpt2-3"].load_transformer()
    assert str(tmp_path) not in str(error.value)
    with pytest.raises(UserInputError, match="gibbslab download nobody/absent"):
        models.register_models(["nobody/absent"])
