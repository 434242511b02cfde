"""Example texts with precomputed model outputs, so that they need no downloaded model.

`tools/make_attention_examples.py` writes the files.
"""

import json
import math
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from gibbslab.assets import ASSETS, get_data_path
from gibbslab.core import AttentionHeads, TokenizedText
from gibbslab.core.attention.config import ModelShape
from gibbslab.core.attention.input_arrays import build_labels

from .patch_image import PatchImage
from .user_attention import Sample

DATA_DIRECTORY = ASSETS / "attention"

MODEL = "all-MiniLM-L6-v2"
TEXTS = {
    "animal": "The animal didn't cross the street because it was too tired.",
    "wide": "The animal didn't cross the street because it was too wide.",
    "keys": "The keys to the cabinet are on the table.",
    "bank": "She sat on the river bank and then paid money into the bank.",
    "ice": "Ice melts when it warms, and steam condenses when it cools.",
    "pieces": "Boltzmann's thermodynamics is unbelievably useful.",
    "passage": (
        "A kettle of water stands on a stove. While the water is cold, its molecules cling to "
        "one another and stay in the kettle. As the flame warms them, they move faster, and a few "
        "of them escape into the air. Energy holds the molecules together, but entropy draws "
        "them apart, and the temperature decides which of the two will win. A reader does "
        "something similar with a sentence. She weighs every word against the others, and then "
        "she attends to the few that matter most."
    ),
    "repeat": "Repeat after me: green wolves paint seven moons, green wolves paint seven moons",
}

LANGUAGE_MODEL = "distilgpt2"
PROMPTS = {
    "water": "Water boils when it is hot, and it freezes when it is",
    "week": "Monday, Tuesday, Wednesday, Thursday,",
    "name": "The physicist Ludwig Boltzmann studied gases. The constant is named after Ludwig",
    "cat": "The cat sat on the mat. The dog sat on the rug. The cat sat on the",
    "password": "The password is purple walrus. I repeat, the password is purple",
    "code": "My code words are amber falcon juggles seven lanterns. Again, my code words are amber",
}
MODELS = (MODEL, LANGUAGE_MODEL)  # the models with precomputed outputs
# Maps (model, text name) to the file with the arrays of every head.
HEAD_FILES = {(MODEL, name): f"{name}.npz" for name in TEXTS} | {
    (LANGUAGE_MODEL, "repeat"): f"repeat-{LANGUAGE_MODEL}.npz"
}
GAINS = (0.0, *(2 ** (step / 2) for step in range(-8, 9)), math.inf)  # β / trained β

PHOTO_MODEL, PHOTO_FILE = "dinov2-small", "attention/photo.npz"
PHOTO_MODEL_SHAPE, PHOTO_TOKEN_COUNT = ModelShape(12, 6, 64, causal=False), 257
PHOTO_SELECTION = {"layer": 9, "head": 0, "query": 56}


@cache
def load_photo_sample() -> Sample:
    """Load PHOTO_MODEL's recorded queries and keys. The keys stand in for its values."""
    with np.load(get_data_path(PHOTO_FILE)) as file:
        queries, keys = (file[part].astype(np.float32) for part in "qk")
        image = PatchImage.from_tokens(file["image"], PHOTO_TOKEN_COUNT)
    text = build_labels("tokens", None, PHOTO_TOKEN_COUNT, "keys")
    heads = AttentionHeads(text, queries, keys, keys, causal=False)
    return Sample({"self": image.label_keys(heads)}, image)


@cache
def load_heads(name: str, model: str = MODEL) -> AttentionHeads:
    """Load every head of `model` on TEXTS[name]. The arrays are cached and read-only."""
    with np.load(get_data_path(f"attention/{HEAD_FILES[model, name]}")) as file:
        text = TokenizedText(**json.loads(str(file["text"])))
        queries, keys, values = (file[part].astype(np.float32) for part in "qkv")
    for array in (queries, keys, values):
        array.flags.writeable = False
    return AttentionHeads(text, queries, keys, values, causal=model == LANGUAGE_MODEL)


def save_heads(run: AttentionHeads, file: Path) -> None:
    """Write the queries, keys and values of `run` to `file`.

    MODEL's queries and keys stay float32, so that the weights equal the live model's. The language
    model's are twice as wide and are stored as float16, which changes its weights by under 0.001.
    """
    q, k = (x.astype(np.float16 if run.causal else np.float32) for x in (run.queries, run.keys))
    text = json.dumps(asdict(run.text))
    np.savez_compressed(file, text=text, q=q, k=k, v=run.values.astype(np.float16))
