"""The tokenizer of assets/web/site/tokenizer.js, in the form that `Transformer.load` takes."""

from pathlib import Path
from typing import Any

from pyodide.ffi import JsException, to_js

from gibbslab.core.errors import UserInputError


class BrowserTokenizer:
    def __init__(self, open_tokenizer: Any, file: Path) -> None:
        try:
            self._script = open_tokenizer(file.read_text(encoding="utf-8"))
        except JsException as error:
            raise UserInputError(error.message) from None

    def encode(self, text: str) -> list[int]:
        return self._script.encode(text).to_py()

    def decode(self, ids: list[int]) -> str:
        return self._script.decode(to_js(ids))

    def id_to_token(self, token: int) -> str | None:
        return self._script.idToToken(token)

    def token_to_id(self, spelling: str) -> int | None:
        return self._script.tokenToId(spelling)
