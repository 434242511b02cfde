"""Consistency check between a checkpoint's tokenizer_config.json and tokenizer.json.

transformers rebuilds the BERT, GPT-2, Llama and Qwen tokenizers from tokenizer_config.json, so the
options in that file take precedence there. It ignores add_bos_token and add_eos_token.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import UserInputError

TOKENIZER_CONFIG = "tokenizer_config.json"
_WORDPIECE_CLASSES = ("bert", "distilbert", "electra")

type Comparison = tuple[str, Any, Any]  # option, tokenizer_config.json value, tokenizer.json value


def check_tokenizer_config(tokenizer_file: Path, model_type: str) -> None:
    """Raise ValueError naming the first option on which the two files disagree."""
    if not (file := tokenizer_file.with_name(TOKENIZER_CONFIG)).is_file():
        return
    tokenizer = json.loads(tokenizer_file.read_bytes())
    try:
        comparisons = list(_compare_options(json.loads(file.read_bytes()), tokenizer, model_type))
    except AttributeError, KeyError, TypeError, ValueError:
        raise UserInputError(
            f"the model's {TOKENIZER_CONFIG} is not a valid configuration"
        ) from None
    for option, expected, actual in comparisons:
        if expected != actual:
            raise UserInputError(
                f"the model's {TOKENIZER_CONFIG} gives {option} as {expected!r}, but its "
                f"tokenizer.json has {actual!r}. To make them agree, load the tokenizer in "
                "transformers and call save_pretrained"
            )


def _compare_options(
    config: dict[str, Any], tokenizer: dict[str, Any], model_type: str
) -> Iterator[Comparison]:
    added_tokens = {token["id"]: token["content"] for token in tokenizer.get("added_tokens") or []}
    for index, token in config.get("added_tokens_decoder", {}).items():
        yield f"added_tokens_decoder[{index}]", token["content"], added_tokens.get(int(index))
    for option in ("additional_special_tokens", "extra_special_tokens"):
        tokens = config.get(option) or []
        for token in map(_get_content, tokens.values() if isinstance(tokens, dict) else tokens):
            yield option, token, token if token in added_tokens.values() else None
    yield "split_special_tokens", bool(config.get("split_special_tokens")), False

    family = (config.get("tokenizer_class") or model_type).partition("Tokenizer")[0].lower()
    if family in _WORDPIECE_CLASSES:
        yield from _compare_wordpiece_options(config, tokenizer)
    elif family in ("gpt2", "qwen2", "qwen3"):
        actual = _find_step(tokenizer["pre_tokenizer"], "ByteLevel").get("add_prefix_space", False)
        yield "add_prefix_space", bool(config.get("add_prefix_space")), actual
    elif family == "llama" and config.get("add_prefix_space") is not None:
        metaspace = _find_step(tokenizer["pre_tokenizer"], "Metaspace")
        has_prefix = metaspace and metaspace.get("prepend_scheme") != "never"
        if tokenizer["model"].get("byte_fallback"):  # the option is for SentencePiece models only
            actual = bool(has_prefix or _find_step(tokenizer["normalizer"], "Prepend"))
            yield "add_prefix_space", config["add_prefix_space"], actual


def _compare_wordpiece_options(
    config: dict[str, Any], tokenizer: dict[str, Any]
) -> Iterator[Comparison]:
    normalizer = _find_step(tokenizer["normalizer"], "BertNormalizer")
    lowercase = config.get("do_lower_case", True)
    yield "do_lower_case", lowercase, normalizer.get("lowercase")
    strip_options = (source.get("strip_accents") for source in (config, normalizer))
    expected, actual = (lowercase if value is None else value for value in strip_options)
    yield "strip_accents", expected, actual
    splits_chinese = config.get("tokenize_chinese_chars", True)
    yield "tokenize_chinese_chars", splits_chinese, normalizer.get("handle_chinese_chars")
    unknown_token = _get_content(config.get("unk_token", "[UNK]"))
    yield "unk_token", unknown_token, tokenizer["model"].get("unk_token")
    if template := _find_step(tokenizer["post_processor"], "TemplateProcessing"):
        for option, default, index in (("cls_token", "[CLS]", 0), ("sep_token", "[SEP]", -1)):
            actual = template["single"][index].get("SpecialToken", {}).get("id")
            yield option, _get_content(config.get(option, default)), actual


def _get_content(token: Any) -> Any:
    return token["content"] if isinstance(token, dict) else token


def _find_step(step: dict[str, Any] | None, step_type: str) -> dict[str, Any]:
    """Return the step of type `step_type`, searching nested Sequence steps, or {}."""
    if not step or step["type"] == step_type:
        return step or {}
    children = step.get("normalizers") or step.get("pretokenizers") or step.get("processors") or []
    return next(filter(None, (_find_step(child, step_type) for child in children)), {})
