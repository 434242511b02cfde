"""Tests that a checkpoint with contradictory files matches transformers, or is rejected."""

import json

import pytest

from gibbslab.core import Transformer
from gibbslab.core.attention import checkpoint
from gibbslab.core.errors import UserInputError


def copy_checkpoint(name, directory, file_name, overrides):
    source = checkpoint.fetch_model(name)
    for file in checkpoint.list_model_files(source):
        (directory / file.name).symlink_to(file)
    target = directory / file_name
    content = json.loads(target.read_bytes()) if target.exists() else {}
    target.unlink(missing_ok=True)
    target.write_text(json.dumps(content | overrides))
    return directory


@pytest.mark.model
@pytest.mark.parametrize(
    ("name", "option", "value"),
    [
        ("all-MiniLM-L6-v2", "do_lower_case", False),
        ("all-MiniLM-L6-v2", "strip_accents", False),
        ("all-MiniLM-L6-v2", "tokenize_chinese_chars", False),
        ("all-MiniLM-L6-v2", "cls_token", "[MASK]"),
        ("all-MiniLM-L6-v2", "split_special_tokens", True),
        ("distilgpt2", "add_prefix_space", True),
        ("distilgpt2", "additional_special_tokens", ["<tool>"]),
        ("distilgpt2", "added_tokens_decoder", {"50257": {"content": "<tool>"}}),
    ],
)
def test_contradictory_tokenizer_config_is_rejected(name, option, value, tmp_path):
    with pytest.raises(UserInputError, match=f"tokenizer_config.json gives {option}"):
        Transformer.load(copy_checkpoint(name, tmp_path, "tokenizer_config.json", {option: value}))


@pytest.mark.model
def test_add_bos_token_is_ignored_as_in_transformers(tmp_path):
    copy_checkpoint("distilgpt2", tmp_path, "tokenizer_config.json", {"add_bos_token": True})
    assert Transformer.load(tmp_path).vocabulary.tokenize_text("Hello").ids == [15496]


@pytest.mark.model
def test_num_attention_heads_overrides_n_head_as_in_transformers(tmp_path):
    copy_checkpoint("distilgpt2", tmp_path, "config.json", {"num_attention_heads": 6})
    model = Transformer.load(tmp_path)
    assert (model.heads, model.head_size) == (6, 128)
