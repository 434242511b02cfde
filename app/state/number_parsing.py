"""Parsing and serialization of numbers in links and in typed input."""

import re

_THOUSANDS = r"[-+]?[1-9]\d{0,2}(?:%s\d{3})+"


def parse_number(text: str) -> int | float | str:
    """Return the number in `text`, or else the text, which validation then rejects."""
    ascii_text = text.replace("−", "-").replace("∞", "inf")
    for number_type in (int, float):
        try:
            return number_type(ascii_text[:40]) if len(ascii_text) <= 40 else text[:40]
        except ValueError:
            pass
    return text


def serialize_number(value: float) -> str:
    return repr(value).removesuffix(".0").replace("e+", "e")


def list_interpretations(text: str) -> list[str]:
    """Return each interpretation of typed `text`, in link syntax. 1,500 is 1500 or 1.5."""
    text = re.sub(r"(?<=\d)[\s'’](?=\d{3}(?!\d))", "", text.strip().replace("−", "-"))
    if "," not in text:
        return [text]
    interpretations = []
    if re.fullmatch(_THOUSANDS % "," + r"(\.\d*)?", text):
        interpretations.append(text.replace(",", ""))
    if re.fullmatch(rf"([-+]?\d*|{_THOUSANDS % '[.]'}),\d*([eE][-+]?\d+)?", text):
        interpretations.append(text.replace(".", "").replace(",", "."))
    return interpretations
