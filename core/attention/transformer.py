"""A pretrained transformer whose inverse temperature β can be set per head."""

import os
from collections.abc import Generator, Iterable, Iterator, Sequence

import numpy as np

from .. import checks
from .._numerics.matmul import multiply_matrices
from .._runtime.threads import yield_control
from ..checks import Floats
from ..errors import UserInputError
from ..gibbs import gibbs_weights, log_sum_exp
from .checkpoint import TOKENIZER_FILE, fetch_model
from .config import read_config
from .families import read_network
from .layers import Float32Array
from .lazy_array import expand_kv_heads
from .network import Network
from .runs import ActivationCache, Continuation, TokenPrediction, TransformerRun
from .tokenizer_config import check_tokenizer_config
from .tokens import MAX_TOKENS, NativeTokenizer, TokenizerFactory, Vocabulary

_LOGIT_BATCH_SIZE = 64  # tokens per batch; each has a row of logits over the whole vocabulary

TextInput = str | Sequence[int] | np.ndarray  # a string, or token ids
Heads = Iterable[tuple[int, int]]  # (layer index, head index) pairs


class Transformer:
    """A thread-safe model of the BERT, GPT-2 or Llama family. Create one with `load`.

    Parameters
    ----------
    network : Network
        Weights and forward pass.
    vocabulary : Vocabulary

    Attributes
    ----------
    network : Network
        Weights and forward pass.
    vocabulary : Vocabulary
        Tokenizer. `vocabulary.spell(token)` returns the label of a token id.
    layers, heads, head_size : int
        Number of layers, number of heads per layer, and head dimension d.
    causal : bool
        Whether a token is masked from later tokens. False for BERT.
    trained_beta : float
        Inverse temperature used in training, 1/√d.
    start_id : int or None
        Id of the token that begins a document, if the model has one.
    """

    def __init__(self, network: Network, vocabulary: Vocabulary) -> None:
        self.network, self._model_id = network, object()
        self.vocabulary, shape = vocabulary, network.shape
        self.layers, self.heads, self.head_size = shape.layers, shape.heads, shape.head_size
        self.causal, self.trained_beta = shape.causal, shape.trained_beta
        self.start_id = network.start_id

    @classmethod
    def load(
        cls, model: str | os.PathLike[str], tokenizer: TokenizerFactory = NativeTokenizer
    ) -> Transformer:
        """Load a model, downloading it if it is not on disk.

        Parameters
        ----------
        model : str or path-like
            Directory, Hugging Face repository id, or short name such as "distilgpt2".
        tokenizer : callable, optional
            Builds a tokenizer from the path of tokenizer.json. Defaults to Hugging Face's
            `tokenizers` library.

        Returns
        -------
        Transformer

        Raises
        ------
        UserInputError
            If the model is not found, is invalid, or uses an unsupported feature.
        OSError
            If the download fails.
        """
        if not isinstance(model, str | os.PathLike) or not os.fspath(model):
            raise UserInputError(
                f"model must be a directory or a name on Hugging Face, not {model!r}"
            )
        directory = fetch_model(os.fspath(model))
        network = read_network(directory)
        vocabulary = Vocabulary(directory / TOKENIZER_FILE, network.shape.most_tokens, tokenizer)
        check_tokenizer_config(directory / TOKENIZER_FILE, read_config(directory)["model_type"])
        return cls(network, vocabulary)

    def run(
        self,
        text: TextInput,
        beta: float | None = None,
        layer: int | None = None,
        head: int | None = None,
        *,
        heads: Heads | None = None,
        reuse: TransformerRun | None = None,
    ) -> TransformerRun:
        """Run a forward pass, optionally with a different β in some or all heads.

        Parameters
        ----------
        text : str or sequence of int
            Text or token ids: at most 1,024 tokens, or the model's context length if less.
        beta : float, optional
            Replaces 1/√d in the selected heads, by default all of them. From 0 to ∞.
        layer : int, optional
            Selects one layer.
        head : int, optional
            Selects one head of `layer`.
        heads : iterable of (int, int), optional
            Selects (layer, head) pairs. Cannot be combined with `layer`.
        reuse : TransformerRun, optional
            Earlier run of this model on the same text. The layers before the first one whose β
            differs are copied from it.

        Returns
        -------
        TransformerRun
        """
        steps = self.iter_run(text, beta, layer, head, heads=heads, reuse=reuse)
        try:
            while True:
                next(steps)
        except StopIteration as stop:
            return stop.value

    def iter_run(
        self,
        text: TextInput,
        beta: float | None = None,
        layer: int | None = None,
        head: int | None = None,
        *,
        heads: Heads | None = None,
        reuse: TransformerRun | None = None,
    ) -> Generator[float, None, TransformerRun]:
        """Perform `run` one layer at a time.

        Parameters
        ----------
        text, beta, layer, head, heads, reuse
            As in `run`.

        Yields
        ------
        float
            Completed fraction after each layer. The generator returns the `TransformerRun`.
        """
        betas, network = self._build_betas(beta, layer, head, heads), self.network
        tokenized_text = self.vocabulary.tokenize_text(text)
        first_layer = (
            0 if reuse is None else self._count_reusable_layers(reuse, tokenized_text.ids, betas)
        )
        if reuse is not None and first_layer == self.layers:
            return reuse
        head_shape = len(tokenized_text.ids), self.head_size
        queries = np.empty((self.layers, self.heads, *head_shape), np.float32)
        keys, values = np.empty((2, self.layers, network.kv_head_count, *head_shape), np.float32)
        inputs = np.empty(
            (self.layers, len(tokenized_text.ids), network.token_embeddings.width), np.float32
        )
        if reuse is None:
            x = network.embed_tokens(
                tokenized_text.ids, segment_ids=self.vocabulary.get_segment_ids(tokenized_text.ids)
            )
        else:
            queries[:first_layer], inputs[:first_layer] = (
                reuse.queries[:first_layer],
                reuse.activations.inputs[:first_layer],
            )
            keys[:first_layer], values[:first_layer] = (
                reuse.activations.keys[:first_layer],
                reuse.activations.values[:first_layer],
            )
            x = reuse.activations.inputs[first_layer]
        for i in range(first_layer, self.layers):
            inputs[i] = x
            x = network.run_layer(i, x, betas[i], queries[i], keys[i], values[i])
            yield (i + 1 - first_layer) / (self.layers - first_layer)
        return TransformerRun(
            tokenized_text,
            queries,
            expand_kv_heads(self.heads, keys),
            expand_kv_heads(self.heads, values),
            self.causal,
            betas,
            network.apply_final_norm(x),
            ActivationCache(self._model_id, inputs, keys, values),
        )

    def predict(
        self,
        text: TextInput,
        beta: float | None = None,
        layer: int | None = None,
        head: int | None = None,
        *,
        heads: Heads | None = None,
        reuse: TransformerRun | None = None,
    ) -> TokenPrediction:
        """Run a causal model, and compute its next-token predictions.

        Parameters
        ----------
        text, beta, layer, head, heads, reuse
            As in `run`.

        Returns
        -------
        TokenPrediction
        """
        self._get_output_matrix()  # reject a model without an LM head before running it
        return self.prediction(self.run(text, beta, layer, head, heads=heads, reuse=reuse))

    def prediction(self, run: TransformerRun) -> TokenPrediction:
        """Compute the next-token predictions of an existing run.

        Parameters
        ----------
        run : TransformerRun
            A run of this model, which must be causal.

        Returns
        -------
        TokenPrediction
        """
        next_ids, surprisals = self._validate_run("run", run).text.ids[1:], []
        for start in range(0, len(run.hidden_states), _LOGIT_BATCH_SIZE):
            yield_control()
            logits = self.logits(run, slice(start, start + _LOGIT_BATCH_SIZE))
            for row, token_id in zip(logits, next_ids[start:], strict=False):
                surprisals.append(log_sum_exp(row) - row[token_id])
        return TokenPrediction(gibbs_weights(logits[-1], 1.0), np.array(surprisals))

    def logits(self, run: TransformerRun, tokens: slice = slice(None)) -> Float32Array:
        """Compute the next-token logits at each position of a run.

        Parameters
        ----------
        run : TransformerRun
            A run of this model, which must be causal.
        tokens : slice
            Positions to include. Defaults to all.

        Returns
        -------
        ndarray, shape (tokens, vocabulary size)
        """
        return multiply_matrices(
            self._validate_run("run", run).hidden_states[tokens], self._get_output_matrix()
        )

    def continuation(self, run: TransformerRun, count: int = 8) -> Continuation:
        """Extend a run's text by greedy decoding, with each head at the run's β.

        Decoding stops early at an end-of-document token or at the context length.

        Parameters
        ----------
        run : TransformerRun
            A run of this model, which must be causal.
        count : int
            Maximum number of tokens to generate, from 1 to 1,024.

        Returns
        -------
        Continuation
        """
        *_, result = self.iter_continuation(run, count)
        return result

    def iter_continuation(self, run: TransformerRun, count: int = 8) -> Iterator[Continuation]:
        """Perform `continuation` one token at a time, using a key–value cache.

        Parameters
        ----------
        run, count
            As in `continuation`.

        Yields
        ------
        Continuation
            All tokens generated so far.
        """
        network, prompt = self.network, self._validate_run("run", run).text.ids
        count = checks.validate_integer("count", count, 1, MAX_TOKENS)
        max_length = min(len(prompt) + count - 1, self.vocabulary.max_tokens)
        padding = [(0, 0), (0, 0), (0, max_length - len(prompt)), (0, 0)]
        keys, values = (
            np.pad(run.activations.keys, padding),
            np.pad(run.activations.values, padding),
        )
        queries = np.empty((self.heads, 1, self.head_size), np.float32)
        x, ids, token_probabilities = run.hidden_states[-1:], list[int](), list[float]()
        for length in range(len(prompt), max_length + 1):
            if ids:
                x = network.embed_tokens(ids[-1:], length - 1)
                for layer, betas in enumerate(run.betas):
                    cache = keys[layer, :, :length], values[layer, :, :length]
                    x = network.run_layer(layer, x, betas, queries, *cache)
                x = network.apply_final_norm(x)
            probabilities = gibbs_weights(multiply_matrices(x, self._get_output_matrix())[0], 1.0)
            ids = [*ids, int(probabilities.argmax())]
            token_probabilities = [*token_probabilities, float(probabilities.max())]
            has_ended = ids[-1] in network.end_ids
            text = self.vocabulary.decode_continuation(prompt, ids[:-1] if has_ended else ids)
            yield Continuation(ids, token_probabilities, text, has_ended)
            if has_ended:
                return

    def _get_output_matrix(self) -> Float32Array:
        if self.network.lm_head is None:
            raise UserInputError(
                "model must be of the GPT-2 or Llama family to predict the next token"
            )
        return self.network.lm_head.load_matrix().T

    def _validate_run(self, name: str, run: TransformerRun) -> TransformerRun:
        if not isinstance(run, TransformerRun) or run.activations.model_id is not self._model_id:
            raise UserInputError(f"{name} must be a result of this model's run()")
        return run

    def _count_reusable_layers(self, reuse: TransformerRun, ids: list[int], betas: Floats) -> int:
        if self._validate_run("reuse", reuse).text.ids != ids:
            raise UserInputError("reuse must be a run of the same text")
        return int(min(np.flatnonzero((reuse.betas != betas).any(axis=1)), default=self.layers))

    def _build_betas(
        self, beta: float | None, layer: int | None, head: int | None, heads: Heads | None
    ) -> Floats:
        """Return each head's β, of shape (layers, heads)."""
        if head is not None and layer is None:
            raise UserInputError(
                f"head must be given together with layer, but head={head!r} has none"
            )
        if heads is not None and layer is not None:
            raise UserInputError(f"heads must not be combined with layer, but layer={layer!r}")
        try:
            targets = (
                [(layer, head)]
                if heads is None
                else [(layer_index, head_index) for layer_index, head_index in heads]
            )
        except TypeError, ValueError:
            raise UserInputError(
                "heads must be pairs of a layer and a head, like [(3, 10)]"
            ) from None
        betas = np.full((self.layers, self.heads), self.trained_beta)
        override = (
            self.trained_beta
            if beta is None
            else checks.validate_number("beta", beta, 0, allow_infinite=True)
        )
        for layer_index, head_index in targets:
            betas[
                slice(None)
                if layer_index is None
                else checks.validate_integer("layer", layer_index, 0, self.layers - 1),
                slice(None)
                if head_index is None
                else checks.validate_integer("head", head_index, 0, self.heads - 1),
            ] = override
        return betas
