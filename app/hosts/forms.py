"""Parses the multipart form of an upload."""

from urllib.parse import unquote

from tornado.httputil import HTTPFile, HTTPInputError, parse_body_arguments

from gibbslab.core.errors import UserInputError


def parse_form_files(content_type: str, body: bytes) -> list[tuple[str, bytes]]:
    """Return the name and the content of each file."""
    form: dict[str, list[HTTPFile]] = {}
    try:
        parse_body_arguments(content_type, body, {}, form)
    except HTTPInputError as error:
        raise UserInputError(str(error)) from None
    return [(unquote(file.filename)[:200], file.body) for file in form.get("file", [])]
