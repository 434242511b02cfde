"""Creates and saves matplotlib figures in the project's style. A display unit is one CSS pixel."""

import base64
import contextlib
import io
import threading
import warnings
from collections.abc import Iterator

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from ..figures.theme import FONT, Theme
from .fonts import BASE_FAMILIES, FONT_DIRECTORY, FontSelection

DPI = 96
POINTS_PER_PIXEL = 72 / DPI
_RC_PARAMS = {
    "text.parse_math": False,
    "text.hinting": "no_hinting",  # makes text widths independent of the format and resolution
    "mathtext.fontset": "cm",
    "svg.fonttype": "none",
    "svg.hashsalt": "gibbslab",  # makes element ids deterministic
    "image.composite_image": False,
}
_NO_DATE_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_RC_LOCK = threading.Lock()  # rcParams are shared by all threads


@contextlib.contextmanager
def create_figure(theme: Theme, fonts: FontSelection) -> Iterator[Figure]:
    """Yield an empty figure. The user's rcParams are overridden until the context exits."""
    font_params = {"font.family": [*fonts.families], "pdf.fonttype": 42 if fonts.is_truetype else 3}
    with (
        _RC_LOCK,
        matplotlib.style.context(["default", _RC_PARAMS, font_params]),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # `fonts` lists them once
        yield FigureCanvasAgg(Figure(dpi=DPI, facecolor=theme.colours["paper"])).figure


def save_figure(figure: Figure, kind: str, title: str, dpi: float) -> bytes:
    file, metadata = io.BytesIO(), {"Title": title, **_NO_DATE_METADATA[kind]}
    figure.savefig(file, format=kind, dpi=dpi, metadata=metadata)
    return _embed_font(file.getvalue().decode()).encode() if kind == "svg" else file.getvalue()


def _embed_font(svg: str) -> str:
    """Add the font file and fallback families, because matplotlib writes only the font's name."""
    font = base64.b64encode((FONT_DIRECTORY / "Sans-Regular.woff2").read_bytes()).decode()
    face = f"@font-face{{font-family:'{BASE_FAMILIES[0]}';src:url(data:font/woff2;base64,{font})}}"
    rule = f"text{{font-family:{FONT} !important}}"
    return svg.replace("</style>", f"{face}{rule}</style>", 1)
