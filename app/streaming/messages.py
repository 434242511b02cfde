"""Validation of a page's messages on the frame socket. Each is a JSON object with a `type`."""

import base64
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from gibbslab.core import checks
from gibbslab.core.errors import UserInputError

Validator = Callable[[str, Any], Any]

MAX_SLIDE_BYTES = 100_000
MAX_CHOICES = 6


def _make_pattern_validator(pattern: str, description: str) -> Validator:
    def validate_value(name: str, value: Any) -> str:
        if isinstance(value, str) and re.fullmatch(pattern, value):
            return value
        raise UserInputError(f"{name} must be {description}")

    return validate_value


def _validate_bool(name: str, value: Any) -> bool:
    if isinstance(value, bool):
        return value
    raise UserInputError(f"{name} must be true or false")


def _validate_object(name: str, value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return value
    raise UserInputError(f"{name} must be an object")


def _validate_point(name: str, value: Any) -> tuple[float, float]:
    if not (isinstance(value, list) and len(value) == 2):
        raise UserInputError(f"{name} must be a row and a column")
    row, column = (checks.validate_number(name, coordinate, -4096, 4096) for coordinate in value)
    return row, column


def _decode_base64(name: str, value: Any) -> bytes:
    return base64.b64decode(
        _make_pattern_validator("(?:[A-Za-z0-9+/=]{4})*", "base64")(name, value)
    )


def _make_object_validator(validators: dict[str, Validator]) -> Validator:
    def validate_value(name: str, value: Any) -> dict[str, Any]:
        if _validate_object(name, value).keys() != validators.keys():
            raise UserInputError(f"{name} must have exactly these fields: {', '.join(validators)}")
        return {key: validator(key, value[key]) for key, validator in validators.items()}

    return validate_value


def _make_list_validator(validate_item: Validator) -> Validator:
    def validate_value(name: str, value: Any) -> list[Any]:
        if not (isinstance(value, list) and len(value) <= MAX_CHOICES):
            raise UserInputError(f"{name} must be a list of at most {MAX_CHOICES} items")
        return [validate_item(name, item) for item in value]

    return validate_value


def _allow_null(validator: Validator) -> Validator:
    return lambda name, value: None if value is None else validator(name, value)


_validate_token = _make_pattern_validator("[0-9a-f]{32}", "32 hexadecimal digits")
_validate_room_code = _make_pattern_validator("[0-9a-f]{12}", "a room's code")
_validate_url = _make_pattern_validator(
    r"https?://[!-~]{1,300}", "an http address of at most 300 characters"
)
_validate_text = _make_pattern_validator("(?s).*", "text")
_validate_count = partial(checks.validate_integer, low=0, high=2**53)
_validate_choice_result = _make_object_validator(
    {"right": _validate_bool, "why": _validate_text, "votes": _validate_count}
)
_validate_slide = _make_object_validator(
    {
        "place": _validate_text,
        "title": _validate_text,
        "question": _validate_text,
        "choices": _make_list_validator(_validate_text),
        "poll": _allow_null(_validate_token),
        "open": _validate_bool,
        "answer": _allow_null(
            _make_object_validator(
                {
                    "choices": _make_list_validator(_validate_choice_result),
                    "explanation": _validate_text,
                }
            )
        ),
    }
)

MESSAGE_SCHEMAS: dict[str, dict[str, Validator]] = {
    # A chunk of a saved frame, which the next `open` or `settings` resumes from.
    "kept": {"part": _decode_base64},
    # Handshakes. The first one sets the connection's role.
    "open": {"token": _validate_token, "settings": _validate_object, "playing": _validate_bool},
    "watch": {"id": _validate_token},
    "join": {"room": _validate_room_code},
    "lead": {"token": _validate_token},
    # Any role.
    "ack": {"count": _validate_count},
    "ping": {},
    # Only the connection that opened the simulation.
    "settings": {"settings": _validate_object},
    "play": {"playing": _validate_bool},
    "step": {},
    "reset": {},
    "paint": {"start": _validate_point, "end": _validate_point, "filled": _validate_bool},
    "copy": {"room": _validate_room_code},
    # Only a lecturer.
    "host": {"key": _validate_token, "base": _validate_url},
    "claim": {"key": _validate_token, "base": _validate_url},
    "relay": {"token": _allow_null(_validate_token)},
    "slide": {"part": _decode_base64, "last": _validate_bool},  # a slide may span messages
    "dismiss": {},
    # Only a student.
    "vote": {"poll": _validate_token, "ballot": _validate_token, "choice": _validate_count},
}


def _parse_integer(digits: str) -> int | float:
    """Parse a JSON integer. One that overflows a float becomes ∞, which validators reject."""
    return int(digits) if len(digits) < 20 else float(digits)


def _parse_json(name: str, text: str | bytes) -> Any:
    try:
        return json.loads(text, parse_int=_parse_integer)
    except json.JSONDecodeError, UnicodeDecodeError, RecursionError:
        raise UserInputError(f"{name} must be JSON") from None


def parse_slide(text: bytes) -> dict[str, Any] | None:
    """Parse the JSON of the slide that students see. Return None for null (no lesson is open)."""
    slide: dict[str, Any] | None = _allow_null(_validate_slide)(
        "a slide", _parse_json("a slide", text)
    )
    if slide and slide["answer"] and len(slide["answer"]["choices"]) != len(slide["choices"]):
        raise UserInputError("answer.choices must have one entry for each choice")
    return slide


def parse_message(message: str | bytes) -> tuple[str, dict[str, Any]]:
    """Return the type and validated fields of `message`, or raise ValueError with the reason."""
    fields = _validate_object("a message", _parse_json("a message", message))
    message_type = checks.validate_choice("type", fields.pop("type", None), MESSAGE_SCHEMAS)
    schema = MESSAGE_SCHEMAS[message_type]
    if fields.keys() != schema.keys():
        raise UserInputError(
            f"{message_type} must have exactly these fields: {', '.join(['type', *schema])}"
        )
    return message_type, {name: validator(name, fields[name]) for name, validator in schema.items()}
