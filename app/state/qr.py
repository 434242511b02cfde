"""A link as a QR code."""

from gibbslab.core.errors import UserInputError

_MAX_LINK_BYTES = 2953  # the capacity of the largest QR code


def create_qr_code(link: bytes, correction: str = "l") -> str:
    """Return an SVG data URL. `correction` "m" tolerates more read errors than "l"."""
    import segno  # the static site downloads it on first use

    if len(link) > _MAX_LINK_BYTES:
        raise UserInputError(
            "This link is too long for a QR code. Shorten the text that you typed."
        )
    return segno.make_qr(link, error=correction).svg_data_uri(light="#fff", scale=8)
