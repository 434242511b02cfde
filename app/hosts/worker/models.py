"""The static site's models, which are downloaded from the site when a reader requests one."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyodide.ffi import JsException, to_js

from gibbslab.core import Transformer
from gibbslab.core._runtime.threads import yield_control
from gibbslab.core.attention.config import ModelShape

from ...datasets import models

_MODEL_DIRECTORY = Path("/models")


@dataclass
class SiteModel(models.BundledModel):
    parts: Sequence[
        tuple[str, str, int]
    ] = ()  # a file's name, a part's name on the site, its bytes
    browser: Any = None
    _download_task: asyncio.Future[None] | None = None
    _open_tokenizer: Any = None

    @property
    def is_downloading(self) -> bool:
        return bool(self._download_task and not self._download_task.done())

    def start_download(self) -> None:
        if not self.is_downloading:
            self.download_error, self._progress = "", 0.0
            self._download_task = asyncio.ensure_future(self._download_files())

    def cancel_download(self) -> None:
        if self._download_task:
            self._download_task.cancel()
            self._download_task = None

    def iter_download_progress(self) -> Iterator[float]:
        while self.is_downloading:
            yield_control(is_idle=True)
            yield self._progress

    def _read_checkpoint(self, directory: Path) -> Transformer:
        from .tokenizer import BrowserTokenizer

        return Transformer.load(
            directory, tokenizer=lambda file: BrowserTokenizer(self._open_tokenizer, file)
        )

    async def _download_files(self) -> None:
        directory = _MODEL_DIRECTORY / self.name
        download = self.browser.download(str(directory), to_js(self.parts))
        try:
            while not download.done:
                self._progress = download.share
                await asyncio.sleep(0.05)
            self._open_tokenizer = await download.outcome
            self._directory = directory
        except JsException as error:
            self.download_error = error.message
        finally:
            download.cancel()


def offer_site_models(included: Sequence[dict[str, Any]], browser: Any) -> None:
    def create_model(name: str, shape: dict[str, Any], megabytes: int, parts: Any) -> SiteModel:
        return SiteModel(name, "", ModelShape(**shape), megabytes, parts=parts, browser=browser)

    models.replace_registry(
        models.create_site_registry(create_model(**description) for description in included)
    )
