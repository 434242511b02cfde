"""Write docs/tour.gif from screenshots of the running app in a browser."""

import io
import sys
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parent.parent
sys.path.append(str(ROOT / "tests/support"))

from driver import PageDriver, Server, launch_chromium  # noqa: E402

SCENES = [
    ("tab=start", "temperature", [30, 30, 15, 8, 4, 2.5, 1.5, 1, *[0.7] * 8]),
    ("tab=hopfield&noise=0.7&step=0", "step", [0, 0, 1, 2, -1, -1]),
    ("tab=attention", "beta", [0, 0.02, 0.05, 0.1, 0.1768, 0.1768, 0.3, 0.6, 2, 2]),
]

if __name__ == "__main__":
    frames = []
    with Server() as server, launch_chromium() as browser:
        driver = PageDriver(browser, server.url)
        for query, key, values in SCENES:
            driver.open_link(query)
            for value in values:
                driver.page.evaluate("values => GibbsLab.page.setValues(values)", {key: value})
                screenshot = Image.open(
                    io.BytesIO(driver.wait_until_idle().page.screenshot())
                ).convert("RGB")
                resized = screenshot.resize((960, 540), Image.Resampling.LANCZOS)
                frames.append(
                    resized.quantize(255, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
                )
    frames[0].save(
        ROOT / "docs/tour.gif", save_all=True, append_images=frames[1:], duration=300, loop=0
    )
