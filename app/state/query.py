"""The serialization of a link's query and fragment."""

from collections.abc import Mapping
from urllib.parse import quote, urlencode

VERSION = "1"


def encode_query(pairs: Mapping[str, str]) -> str:
    return urlencode(pairs, safe=",", quote_via=quote)


def format_link(tab: str, view: str, query: Mapping[str, str], fragment: Mapping[str, str]) -> str:
    """Return a link without its leading question mark."""
    text = encode_query({"v": VERSION, "tab": tab, "view": view, **query})
    return text + (f"#{urlencode(fragment, quote_via=quote)}" if fragment else "")
