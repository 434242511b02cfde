"""Static files over HTTP: generated and compressed once, and versioned by their hashes."""

import asyncio
import functools
import gzip
import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from tornado.web import HTTPError, RequestHandler

from ...figures.theme import THEMES
from ...rendering import web_assets

_MEDIA_TYPES = {
    ".css": "text/css; charset=utf-8",
    ".html": "text/html; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".woff2": "font/woff2",
}
_GENERATORS = {
    "libraries.js": lambda: web_assets.join_libraries(with_panel=True),
    "lab.js": lambda: web_assets.read_bundle("page"),
    "embedded.css": web_assets.get_embedded_styles,
    "editor.js": lambda: web_assets.read_bundle("editor"),
    "gif.js": lambda: web_assets.read_bundle("gif"),
    "room.js": lambda: web_assets.read_bundle("room"),
    "lab.css": lambda: web_assets.get_page_styles(
        lambda font: get_asset_url(font).removeprefix("assets/")
    ),
}
_FILES = {
    path.name: path for path in [web_assets.WEB / "icon.svg", *web_assets.WEB.glob("fonts/*.woff2")]
}


@dataclass(frozen=True)
class StaticFile:
    content: bytes
    compressed: bytes
    media_type: str
    digest: str

    @classmethod
    def from_bytes(cls, name: str, content: bytes) -> StaticFile:
        digest = hashlib.sha256(content).hexdigest()[:12]
        return cls(content, gzip.compress(content, 7), _MEDIA_TYPES[PurePath(name).suffix], digest)


@functools.cache
def get_asset(name: str) -> StaticFile:
    return StaticFile.from_bytes(
        name, _GENERATORS[name]().encode() if name in _GENERATORS else _FILES[name].read_bytes()
    )


def get_asset_url(name: str) -> str:
    """Return a URL relative to the page, so that it works behind a path prefix."""
    return f"assets/{name}?v={get_asset(name).digest}"


def render_page(template: str, **values: Any) -> StaticFile:
    html = web_assets.render_template(template, asset=get_asset_url, themes=[*THEMES], **values)
    return StaticFile.from_bytes(template, html.encode())


class LazyFileHandler(RequestHandler):
    """Serves a file that is generated in a thread on the first request."""

    def initialize(self, generate: Callable[[], StaticFile]) -> None:
        self._generate = generate

    async def get(self) -> None:
        _write_file(self, await asyncio.to_thread(self._generate), is_immutable=False)


def create_lazy_route(name: str, generate: Callable[[], str]) -> tuple[Any, ...]:
    generate_once = functools.cache(lambda: StaticFile.from_bytes(name, generate().encode()))
    return f"/{re.escape(name)}", LazyFileHandler, {"generate": generate_once}


def _write_file(handler: RequestHandler, file: StaticFile, is_immutable: bool) -> None:
    handler.set_header(
        "Cache-Control", "max-age=31536000, immutable" if is_immutable else "no-cache"
    )
    handler.set_header("Content-Type", file.media_type)
    handler.set_header("X-Content-Type-Options", "nosniff")
    handler.set_header("Vary", "Accept-Encoding")
    accepts_gzip = "gzip" in handler.request.headers.get("Accept-Encoding", "")
    if accepts_gzip:
        handler.set_header("Content-Encoding", "gzip")
    handler.write(file.compressed if accepts_gzip else file.content)


class FileHandler(RequestHandler):
    """Serves `file`, or else the asset that the path names."""

    def initialize(self, file: StaticFile | None = None) -> None:
        self.file = file

    def get(self, name: str = "") -> None:
        if not (self.file or name in _GENERATORS or name in _FILES):
            raise HTTPError(404)
        file = self.file = self.file or get_asset(name)
        _write_file(
            self, file, is_immutable=bool(name) and self.get_query_argument("v", "") == file.digest
        )

    head = get

    def compute_etag(self) -> str | None:
        return f'W/"{self.file.digest}"' if self.file else None
