// @ts-check
// Entry point: the embedded figure, as a module that <gibbs-figure> loads on demand.

import { createStyleSheet } from "./figure/embedded_figure.js";

export { EmbeddedFigure } from "./figure/embedded_figure.js";

// Many text columns are narrower than 680 px, where stacked panes would be far taller than the window.
// @ts-expect-error app/rendering/web_assets.py defines STYLES before this bundle.
export const blendedStyleSheet = createStyleSheet(STYLES.css.replaceAll("680px", "540px"));
