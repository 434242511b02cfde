"""Tests of the browser tokenizer against the native one, and of pieces against `tokenizers`."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tokenizers

from gibbslab.core.attention import checkpoint
from gibbslab.core.attention.tokens import Vocabulary

ROOT = Path(__file__).parents[2]
MODELS = ["all-MiniLM-L6-v2", "distilgpt2", "HuggingFaceTB/SmolLM2-135M"]
TEXTS = [
    "The animal didn't cross the street , because it 's tired . I do not know!",
    "Café naïve cafe\u0301 Ångström İstanbul straße ΟΔΟΣ ΣΑΣ ǅ ﬁne",
    "😀 👩‍👩‍👧 🇫🇷 ❤️ a😀b ⚗",
    "你好，世界。こんにちは 한국어 a𠀀b𪜀c\U0002b820d мир مرحبا हिन्दी ไทย",
    "In 2024, 3.14159 and 1,000,000; x² ½ ٣٤ ２０ a ²³ Ⅷ",
    "one\ntwo\r\n\n\tthree   four \n ",
    " a\x85b \x85\x85c\ufeffd \ufeff e\xa0f\u2028g\u200bh\u3000i\x1cj\x00k\x7f",
    "\ufeffa \ufffd b \ue000 \U0010ffff \u0378 ☃\ufffd",
    "[CLS] a [SEP] b [MASK]<|endoftext|> <|im_start|>x <b>##ing</b> $5 ^_^ __proto__",
    "x" * 101 + " " + "ab" * 40,
]
NODE_SCRIPT = """
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { openTokenizer } from "./assets/web/site/tokenizer.js";
const tokenizer = openTokenizer(readFileSync(process.argv[1], "utf8"));
for await (const line of createInterface({ input: process.stdin })) {
  const [method, argument] = JSON.parse(line);
  console.log(JSON.stringify(tokenizer[method](argument) ?? null));
}
"""


class NodeTokenizerProxy:
    def __init__(self, process):
        def make_remote_method(name):
            def call_method(argument):
                print(json.dumps([name, argument]), file=process.stdin, flush=True)
                return json.loads(process.stdout.readline())

            return call_method

        names = "encode", "decode", "idToToken", "tokenToId"
        self.encode, self.decode, self.id_to_token, self.token_to_id = map(
            make_remote_method, names
        )


@pytest.fixture(params=MODELS)
def tokenizer_file(request):
    return checkpoint.fetch_model(request.param) / checkpoint.TOKENIZER_FILE


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("node") and (ROOT / "node_modules/@huggingface").is_dir()),
    reason="needs Node, and npm install",
)
def test_browser_tokenizer_matches_native_tokenizer(tokenizer_file):
    command, pipe = (
        ["node", "--input-type=module", "-e", NODE_SCRIPT, tokenizer_file],
        subprocess.PIPE,
    )
    with subprocess.Popen(command, cwd=ROOT, stdin=pipe, stdout=pipe, encoding="utf-8") as node:
        native_vocabulary, node_vocabulary = (
            Vocabulary(tokenizer_file, 999),
            Vocabulary(tokenizer_file, 999, lambda _: NodeTokenizerProxy(node)),
        )
        for text in TEXTS:
            assert node_vocabulary.tokenize_text(text) == native_vocabulary.tokenize_text(text)
        sample_ids = range(0, 30_000, 97)
        assert list(map(node_vocabulary.spell, sample_ids)) == list(
            map(native_vocabulary.spell, sample_ids)
        )


@pytest.mark.model
def test_pieces_match_library_decode_stream(tokenizer_file):
    vocabulary, tokenizer = (
        Vocabulary(tokenizer_file, 999),
        tokenizers.Tokenizer.from_file(tokenizer_file).compile(),
    )
    for tokenized in map(vocabulary.tokenize_text, TEXTS):
        stream = tokenizer.decode_stream()
        assert tokenized.pieces == [stream.step(token_id) or "" for token_id in tokenized.ids]
        assert tokenized.tokens == tokenizer.decode_tokens(tokenized.ids)


@pytest.mark.model
def test_custom_tokenizer_needs_no_hugging_face_libraries():
    source = """
import sys
sys.modules.update(huggingface_hub=None, safetensors=None, tokenizers=None)
from gibbslab.core import Transformer
class CharTokenizer:
    encode = staticmethod(lambda text: [ord(char) for char in text])
    decode = staticmethod(lambda ids: "".join(map(chr, ids)))
    id_to_token = staticmethod(chr)
    token_to_id = staticmethod(lambda token: None)
print(*Transformer.load(sys.argv[1], tokenizer=lambda file: CharTokenizer).run("abc").tokens)
"""
    command = [sys.executable, "-c", source, checkpoint.fetch_model(MODELS[0])]
    assert subprocess.check_output(command, text=True).strip() == "a b c"
