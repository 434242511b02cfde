"""Write assets/pictures/: each set as one .npz file of square pictures, and their names.

Needs scikit-image and Debian's dataset-fashion-mnist and fonts-dejavu-core.
"""

import argparse
import gzip
import json
import string
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data

IMAGE_SIZE = 128
OUTPUT_DIRECTORY = Path(__file__).parent.parent / "assets" / "pictures"

# Only pictures that scikit-image documents as CC0 or public domain. The number is the horizontal
# position of the square crop, from 0 (left) to 1 (right).
PHOTOS = {
    "astronaut": (data.astronaut, 0.5),
    "cat": (data.cat, 0.45),
    "coffee": (data.coffee, 0.5),
    "cameraman": (data.camera, 0.5),
    "rocket": (data.rocket, 0.5),
    "horse": (lambda: np.pad(data.horse(), ((36, 36), (0, 0)), constant_values=True), 0.5),
    "retina": (data.retina, 0.5),
    "galaxies": (data.hubble_deep_field, 0.5),
    "clock": (data.clock, 0.5),
    "cell": (data.cell, 0.5),
    "bricks": (lambda: data.brick()[:256, 128:384], 0.5),
    "handwriting": (data.text, 0.5),
    "gravel": (lambda: data.gravel()[:160, :160], 0.5),
    "grass": (lambda: data.grass()[:160, :160], 0.5),
}
GARMENTS = "T-shirt,trousers,pullover,dress,coat,sandal,shirt,trainer,bag,boot".split(",")  # noqa: SIM905


def load_photos() -> dict[str, np.ndarray]:
    pictures = {}
    for name, (load, centre) in PHOTOS.items():
        image = Image.fromarray(load()).convert("RGB")
        square = ImageOps.fit(
            image, (IMAGE_SIZE, IMAGE_SIZE), Image.Resampling.LANCZOS, centering=(centre, 0.5)
        )
        pictures[name] = np.asarray(square)
    return pictures


def load_fashion(directory: Path, count_per_class: int = 100) -> dict[str, np.ndarray]:
    """Return the first `count_per_class` test pictures of each class, interleaved by class."""

    def read_idx(kind: str, header_bytes: int) -> np.ndarray:
        compressed = (directory / f"t10k-{kind}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(compressed), np.uint8, offset=header_bytes)

    images, labels = read_idx("images-idx3", 16).reshape(-1, 28, 28), read_idx("labels-idx1", 8)
    return {
        f"{garment} {index + 1}": images[labels == label][index]
        for index in range(count_per_class)
        for label, garment in enumerate(GARMENTS)
    }


def render_letters(font_file: Path) -> dict[str, np.ndarray]:
    font = ImageFont.truetype(font_file, 112)
    pictures = {}
    for letter in string.ascii_uppercase:
        image = Image.new("L", (IMAGE_SIZE, IMAGE_SIZE), "white")
        ImageDraw.Draw(image).text((IMAGE_SIZE / 2, 102), letter, "black", font, anchor="ms")
        pictures[letter] = np.asarray(image)
    return pictures


def save_pictures(name: str, pictures: list[np.ndarray]) -> None:
    """Save as differences modulo 256 across channels and down columns, which compress well."""
    deltas = np.array([np.atleast_3d(picture).T for picture in pictures])  # (M, channels, x, y)
    for axis in (1, 3):
        deltas = np.diff(deltas, axis=axis, prepend=np.uint8(0))
    np.savez_compressed(OUTPUT_DIRECTORY / f"{name}.npz", steps=np.ascontiguousarray(deltas))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument(
        "--font", type=Path, default="/usr/share/fonts/truetype/dejavu/DejaVuSans-Bold.ttf"
    )
    args = parser.parse_args()
    sets = {
        "photos": load_photos(),
        "fashion": load_fashion(args.fashion),
        "letters": render_letters(args.font),
    }
    for name, pictures in sets.items():
        save_pictures(name, list(pictures.values()))
    names = {name: list(pictures) for name, pictures in sets.items()}
    (OUTPUT_DIRECTORY / "names.json").write_text(json.dumps(names) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
