"""One interface to a user's model: a `Transformer`, a transformers model, a directory or a name."""

import os
import sys
from importlib.util import find_spec
from typing import Any

from ..errors import UserInputError
from .checkpoint import get_repository_id
from .scores import AttentionScores
from .transformer import Transformer

_INSTALL_ADVICE = "Other model families run with transformers: pip install torch transformers"


def load_model(model: Any, needs_torch: bool = False) -> Any:
    """Return a `Transformer` or a torch module. A name uses transformers only where it must."""
    if not isinstance(model, str | os.PathLike):
        torch = sys.modules.get("torch")
        if isinstance(model, Transformer) or (torch and isinstance(model, torch.nn.Module)):
            return model
        raise UserInputError(
            "model must be a transformers model, a gibbslab.core.Transformer, a directory or a "
            f"name on Hugging Face, not {type(model).__name__}. For the weights of any other "
            "model, pass attentions=."
        )
    cause = f"{model} needs torch for this input"
    if not needs_torch:
        try:
            return Transformer.load(model)
        except UserInputError as error:
            cause = str(error).rstrip(".")
    if not (find_spec("torch") and find_spec("transformers")):
        raise UserInputError(f"{cause}. {_INSTALL_ADVICE}")
    from .torch_hook import load_pretrained

    try:
        return load_pretrained(get_repository_id(os.path.expanduser(model)))  # noqa: PTH111
    except (OSError, ValueError) as error:
        raise UserInputError(f"{cause}. transformers cannot load it either: {error}") from None


class ModelReader:
    """Reads the attention of a model on any number of inputs."""

    def __init__(self, model: Any, tokenizer: Any = None, needs_torch: bool = False) -> None:
        self.model = load_model(model, needs_torch)
        self.torch_reader = None
        if not isinstance(self.model, Transformer):
            from .torch_reader import TorchReader

            self.torch_reader = TorchReader(self.model, tokenizer)

    def read_parts(
        self, text: str = "", inputs: Any = None, target: str = ""
    ) -> dict[str, AttentionScores]:
        if reader := self.torch_reader:
            named = reader.encode_text(text) if inputs is None else reader.convert_inputs(inputs)
            return reader.read_parts(named, target)
        if inputs is not None or target:
            raise UserInputError("inputs, image and target need a transformers model; pass text=")
        return {"self": self.model.run(text)}


def read_attention(
    model: Any, text: str = "", *, tokenizer: Any = None, inputs: Any = None, target: str = ""
) -> dict[str, AttentionScores]:
    """Run a model once, and return the scores of all its heads. The model is not modified.

    Parameters
    ----------
    model : transformers model, Transformer, str or path-like
        A string is a directory or a name on Hugging Face.
    text : str
        Input text. Ignored if `inputs` is given.
    tokenizer : transformers tokenizer, optional
        Defaults to the one that was published with the model.
    inputs : mapping or tensor, optional
        The output of a tokenizer or an image processor, for a batch of one.
    target : str
        The decoder's text in an encoder–decoder model. Defaults to the model's greedy output.

    Returns
    -------
    dict of str to AttentionScores
        The key "self", or else the keys "encoder", "decoder" and "cross". A value is an
        `AttentionHeads` if its scores are dot products with no bias.

    Raises
    ------
    UserInputError
        If the model's attention cannot be hooked, or its weights cannot be reproduced.
    """
    needs_torch = inputs is not None or tokenizer is not None or bool(target)
    return ModelReader(model, tokenizer, needs_torch).read_parts(text, inputs, target)
