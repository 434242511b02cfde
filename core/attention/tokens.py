"""Tokenization, and unique display labels for tokens and words."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .. import checks
from ..checks import Floats
from ..errors import UserInputError

MAX_TOKENS = 1024
"""The maximum number of tokens in a text."""
_MAX_CHARACTERS = 100_000  # far above 1,024 tokens; checked before tokenizing
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


@dataclass(frozen=True)
class TokenizedText:
    """A tokenized text. Every list has one entry per token.

    Attributes
    ----------
    ids : list of int
        Token ids.
    tokens : list of str
        Vocabulary entries, such as "##ing" or "Ġthe".
    pieces : list of str
        Text that each token completes; "" while a multibyte character is incomplete.
    framed : bool
        Whether the tokenizer added the first and last tokens, such as [CLS] and [SEP].
    unknown : str
        Characters of the text that are not in the vocabulary.
    unknown_token : str
        Token that replaces those characters, such as "[UNK]"; "" if there are none.
    """

    ids: list[int]
    tokens: list[str]
    pieces: list[str]
    framed: bool
    unknown: str = ""
    unknown_token: str = ""


class Tokenizer(Protocol):
    """Interface of a tokenizer.json implementation. It must not pad or truncate."""

    def encode(self, text: str) -> list[int]:
        """Return the token ids of `text`, including added special tokens such as [CLS]."""

    def decode(self, ids: list[int]) -> str:
        """Return the text of `ids`, with special tokens and U+FFFD for incomplete characters."""

    def id_to_token(self, token_id: int) -> str | None: ...

    def token_to_id(self, token: str) -> int | None: ...


TokenizerFactory = Callable[[Path], Tokenizer]  # raises ValueError if the file is invalid


class NativeTokenizer:
    """Adapter for Hugging Face's `tokenizers` library, which is unavailable in the browser."""

    def __init__(self, file: Path) -> None:
        import tokenizers

        # MiniLM's tokenizer.json enables both padding and truncation.
        config = json.loads(file.read_bytes()) | {"padding": None, "truncation": None}
        try:
            tokenizer = tokenizers.Tokenizer.from_str(json.dumps(config))
        except Exception as error:  # the only type that version 0 raises
            raise ValueError(error) from None
        # transformers requires version 0, which encodes without a compilation step.
        self._tokenizer: Any = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer

    def encode(self, text: str) -> list[int]:
        return self._tokenizer.encode(text).ids

    def decode(self, ids: list[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)

    def id_to_token(self, token_id: int) -> str | None:
        return self._tokenizer.id_to_token(token_id)

    def token_to_id(self, token: str) -> int | None:
        return self._tokenizer.token_to_id(token)


class Vocabulary:
    """A model's vocabulary and tokenizer. Thread-safe."""

    def __init__(
        self, file: Path, max_tokens: int, tokenizer_factory: TokenizerFactory = NativeTokenizer
    ) -> None:
        try:
            self._tokenizer = tokenizer_factory(file)
        except ValueError as error:
            raise UserInputError(f"the model's {file.name} cannot be read: {error}") from None
        self.max_tokens = max_tokens
        config = json.loads(file.read_bytes())
        model, added_tokens = config["model"], config.get("added_tokens") or []
        special_ids = {token["id"] for token in added_tokens}
        self.size = max([len(model["vocab"]), *(token + 1 for token in special_ids)])
        # Every id except those of added tokens, such as the end-of-document token.
        self.regular_ids = np.delete(np.arange(self.size), sorted(special_ids))
        unknown_token = model.get("unk_token")  # the file has either unk_token or unk_id
        unknown_id = (
            self._tokenizer.token_to_id(unknown_token) if unknown_token else model.get("unk_id")
        )
        self._unknown_id = -1 if unknown_id is None else unknown_id  # byte-level GPT-2 has none
        self._separator_id = self._tokenizer.token_to_id("[SEP]")
        self._adds_special_tokens = len(self._tokenizer.encode("")) == 2

    def tokenize_text(self, text: str | Sequence[int] | np.ndarray) -> TokenizedText:
        """Tokenize a string, or wrap a sequence of token ids without adding special tokens."""
        if not isinstance(text, str):
            ids = self._validate_ids(text)
            tokens = [self._tokenizer.id_to_token(token_id) or "" for token_id in ids]
            return TokenizedText(
                ids, tokens, decode_pieces(self._tokenizer.decode, ids), framed=False
            )
        ids = self._encode_text(text)
        characters = dict.fromkeys(text) if self._unknown_id in ids else {}
        unknown_characters = "".join(
            c for c in characters if self._unknown_id in self._tokenizer.encode(c)
        )
        tokens = [self._tokenizer.id_to_token(token_id) or "" for token_id in ids]
        unknown_token = tokens[ids.index(self._unknown_id)] if unknown_characters else ""
        return TokenizedText(
            ids,
            tokens,
            decode_pieces(self._tokenizer.decode, ids),
            self._adds_special_tokens,
            unknown_characters,
            unknown_token,
        )

    def encode_fragment(self, text: str) -> list[int]:
        """Return the token ids of `text` without the start and end tokens that a prompt gets."""
        special_ids = self._tokenizer.encode("")
        return [token_id for token_id in self._encode_text(text) if token_id not in special_ids]

    def get_segment_ids(self, ids: Sequence[int]) -> NDArray[np.intp]:
        """Return BERT's segment id of each token: 0 through the first [SEP], and 1 after it."""
        is_separator = np.array([token_id == self._separator_id for token_id in ids])
        return np.minimum(np.cumsum(is_separator) - is_separator, 1)

    def spell(self, token: int) -> str:
        """Return the display label of the token whose id is `token`."""
        return make_printable(self._decode_ids([token]))

    def decode_continuation(self, prompt: list[int], ids: list[int]) -> str:
        """Return the text that `ids` append to `prompt`, omitting an incomplete character."""
        prefix = self._decode_ids(prompt).rstrip("\ufffd")
        return self._decode_ids(prompt + ids)[len(prefix) :].rstrip("\ufffd")

    def _decode_ids(self, ids: list[int]) -> str:
        """Decode `ids`, skipping embedding rows that have no vocabulary entry."""
        valid_ids = [token_id for token_id in ids if token_id < self.size]
        return self._tokenizer.decode(valid_ids) if valid_ids else ""

    def _encode_text(self, text: str) -> list[int]:
        if len(text) > _MAX_CHARACTERS:
            raise self._build_length_error(f"{len(text):,} characters")
        try:
            text.encode()
        except UnicodeEncodeError:
            raise UserInputError(
                "text must be valid Unicode, but it contains an unpaired surrogate"
            ) from None
        ids = self._tokenizer.encode(text)
        self._check_length(len(ids))
        return ids

    def _validate_ids(self, ids: object) -> list[int]:
        if not isinstance(ids, list | tuple | range | np.ndarray) or getattr(ids, "ndim", 1) != 1:
            raise UserInputError(
                f"text must be a string or a list of ids, not {type(ids).__name__}"
            )
        self._check_length(len(ids))
        return [
            checks.validate_integer("a token's id", token_id, 0, self.size - 1) for token_id in ids
        ]

    def _check_length(self, count: int) -> None:
        if count > self.max_tokens:
            raise self._build_length_error(f"{count:,}")
        if not count:
            raise UserInputError("text must hold at least one token")

    def _build_length_error(self, length: str) -> ValueError:
        return UserInputError(
            f"text must be at most {self.max_tokens:,} tokens long, and this has {length}"
        )


def decode_pieces(decode: Callable[[list[int]], str], ids: list[int]) -> list[str]:
    """Return the text that each token adds. Spacing depends on the preceding piece."""
    pieces, context_start, start, prefix = [], 0, 0, ""
    for stop in range(1, len(ids) + 1):
        text = decode(ids[context_start:stop])
        is_complete = len(text) > len(prefix) and not text.endswith("\ufffd")
        pieces.append(text[len(prefix) :] if is_complete else "")
        if is_complete:
            context_start, start, prefix = start, stop, decode(ids[start:stop])
    return pieces


def make_printable(piece: str) -> str:
    """Strip outer spaces from `piece`, and replace whitespace and unprintables with symbols."""
    symbols = {"\n": "↵", "\r": "↵", "\t": "⇥", " ": "␣"}
    characters = unicodedata.normalize("NFC", piece.strip(" ") or piece)
    return "".join(symbols.get(c, c if c.isprintable() else f"U+{ord(c):04X}") for c in characters)


@dataclass(frozen=True)
class Words:
    """Labelled groups of consecutive tokens, used as the rows or columns of a heatmap.

    Attributes
    ----------
    labels : list of str
        Label of each group. Repeated labels get a subscript.
    starts : ndarray of int, shape (groups,)
        Index of each group's first token.
    stop : int
        Exclusive end index of the last group.
    """

    labels: list[str]
    starts: NDArray[np.intp]
    stop: int

    @classmethod
    def from_tokens(cls, text: TokenizedText, merge: bool = False, special: bool = True) -> Words:
        """Group the tokens of a text.

        Parameters
        ----------
        text : TokenizedText
            Text to group, such as a run's `text`.
        merge : bool
            Make one group per word instead of one per token.
        special : bool
            Include the added first and last tokens, such as [CLS] and [SEP].

        Returns
        -------
        Words
        """
        count = len(text.ids)
        margin = int(text.framed and not special and count > 2)
        starts = [
            i
            for i in range(margin, count - margin)
            if not (merge and _is_word_continuation(text, i))
        ]
        stops = [*starts[1:], count - margin]
        if merge:
            labels = ["".join(text.pieces[a:b]) for a, b in zip(starts, stops, strict=True)]
        else:
            labels = _build_token_labels(text)[margin : count - margin]
        labels = [make_printable(label) or "�" for label in labels]
        return cls(_disambiguate_labels(labels), np.array(starts, dtype=np.intp), count - margin)

    def sum_weights(self, weights: Floats) -> Floats:
        """Sum token weights within each group.

        Parameters
        ----------
        weights : ndarray, shape (..., tokens)

        Returns
        -------
        ndarray, shape (..., groups)
        """
        window = weights[..., self.starts[0] : self.stop]
        if window.shape[-1] == len(self.starts):
            return window
        return np.add.reduceat(window, self.starts - self.starts[0], axis=-1)

    def pool_attention(self, attention: Floats, keys: Words | None = None) -> Floats:
        """Pool attention by group: sum over keys, and average over queries.

        Rows are not renormalised, so each sums to 1 minus the weight on excluded tokens.

        Parameters
        ----------
        attention : ndarray, shape (..., queries, keys)
        keys : Words, optional
            Grouping of the keys, if it differs from that of the queries.

        Returns
        -------
        ndarray, shape (..., query groups, key groups)
        """
        sums = self.sum_weights((keys or self).sum_weights(attention).swapaxes(-1, -2))
        return (sums / np.diff(self.starts, append=self.stop)).swapaxes(-1, -2)

    def get_first_token(self, position: float) -> int:
        """Return the index of a group's first token.

        Parameters
        ----------
        position : float
            Group index, rounded and clamped to the valid range.

        Returns
        -------
        int
        """
        return int(self.starts[min(max(round(position), 0), len(self.starts) - 1)])

    def find_group(self, token_index: int) -> int:
        """Return the index of the group that contains a token.

        Parameters
        ----------
        token_index : int
            Index in the text. An excluded token maps to the nearest group.

        Returns
        -------
        int
        """
        return max(int(np.searchsorted(self.starts, token_index, side="right")) - 1, 0)


def _is_word_continuation(text: TokenizedText, index: int) -> bool:
    """Return whether the token at `index` belongs to the same word as the previous token."""
    if index == 0:
        return False
    if not text.pieces[index - 1]:
        return True
    next_piece = next((piece for piece in text.pieces[index:] if piece), " ")
    previous_char, next_char = text.pieces[index - 1][-1], next_piece[0]
    is_alphanumeric = all(unicodedata.category(c)[0] in "LMN" for c in (previous_char, next_char))
    return is_alphanumeric and not unicodedata.name(next_char, "").startswith(
        "CJK"
    )  # one word each


def _build_token_labels(text: TokenizedText) -> list[str]:
    """Prefix word continuations with "·", and number the tokens of a multibyte character."""
    labels: list[str] = []
    for index, piece in enumerate(text.pieces):
        if piece:
            count = index + 1 - len(labels)
            label = ("·" if _is_word_continuation(text, len(labels)) else "") + make_printable(
                piece
            )
            labels += [f"{label}({n + 1}/{count})" if count > 1 else label for n in range(count)]
    return labels + [""] * (len(text.pieces) - len(labels))


def _disambiguate_labels(labels: Sequence[str]) -> list[str]:
    """Append a subscript to repeated labels: the₁, the₂."""
    totals, occurrences = Counter(labels), Counter[str]()
    unique_labels = []
    for label in labels:
        occurrences[label] += 1
        unique_labels.append(
            label + str(occurrences[label]).translate(_SUBSCRIPTS) * (totals[label] > 1)
        )
    return unique_labels
