// @ts-check
// Applies the host page's font, colours and dark mode to a figure.

const DEFAULT_FONT_FAMILY = "Gibbs Sans, system-ui, sans-serif";
/** The fraction of the text colour in each neutral colour token. The remainder is the page's background. */
const TEXT_COLOUR_FRACTIONS = { paper: 0, wash: 0.045, faint: 0.16, muted: 0.72, ink: 1 };

/** Plot labels were positioned for the default font, in which `text` has this `width` at 100 px. */
const REFERENCE_TEXT = { text: "the share of 0123456789 sites", width: 1447 };

const createCanvasContext = () =>
  /** @type {OffscreenCanvasRenderingContext2D} */ (new OffscreenCanvas(1, 1).getContext("2d"));

/**
 * Returns the factor, at most 1, by which a plot's labels must shrink to fit in `fontFamily`.
 * @param {string} fontFamily
 */
function computeFontScale(fontFamily) {
  const canvasContext = createCanvasContext();
  canvasContext.font = `100px ${fontFamily}`;
  return Math.min(1, REFERENCE_TEXT.width / canvasContext.measureText(REFERENCE_TEXT.text).width);
}

/**
 * Composites `layers`, bottom first, into [red, green, blue]. A canvas parses any CSS colour.
 * @param {string[]} layers
 */
function compositeColours(layers) {
  const canvasContext = createCanvasContext();
  for (const layer of layers) {
    canvasContext.fillStyle = layer;
    canvasContext.fillRect(0, 0, 1, 1);
  }
  return [...canvasContext.getImageData(0, 0, 1, 1).data.subarray(0, 3)];
}

/** @param {number[]} colour */
const isLight = ([red, green, blue]) => 0.299 * red + 0.587 * green + 0.114 * blue > 140;

/** @param {HTMLElement} node */
export function readHostStyle(node) {
  const { color, fontFamily } = getComputedStyle(node);
  const theme = isLight(compositeColours(["#808080", color])) ? "dark" : "light";
  const defaultBackground = theme === "dark" ? "#121212" : "#fff";
  const layers = [];
  for (let ancestor = /** @type {Element | null} */ (node); ancestor; ancestor = ancestor.parentElement) {
    layers.unshift(getComputedStyle(ancestor).backgroundColor);
  }
  let background = compositeColours([defaultBackground, ...layers]);
  if (isLight(background) === (theme === "dark")) background = compositeColours([defaultBackground]); // it is an image
  const foreground = compositeColours([`rgb(${background})`, color]);
  /** @param {number} fraction */
  const mixColours = (fraction) =>
    background
      .map((level, i) =>
        Math.round(level + fraction * (foreground[i] - level))
          .toString(16)
          .padStart(2, "0"),
      )
      .join("");
  const colours = Object.fromEntries(
    Object.entries(TEXT_COLOUR_FRACTIONS).map(([token, fraction]) => [token, `#${mixColours(fraction)}`]),
  );
  return { theme, fontFamily, colours, scale: computeFontScale(fontFamily) };
}

/**
 * @param {import("../figure/render_context.js").RenderContext} context
 * @param {ReturnType<typeof readHostStyle>} hostStyle
 */
export function applyHostStyle(context, { theme, fontFamily, colours, scale }) {
  context.root.dataset.theme = theme;
  context.root.style.cssText = `--scale: ${scale}`;
  const defaultStyle = getComputedStyle(context.root);
  // A plot draws the subscript of T_c with a glyph that only the bundled font has.
  context.styleOverrides = { [DEFAULT_FONT_FAMILY]: `"Gibbs Subscript", ${fontFamily}` };
  for (const token in colours)
    context.styleOverrides[defaultStyle.getPropertyValue(`--${token}`).trim()] = colours[token];
  for (const token in colours) context.root.style.setProperty(`--${token}`, colours[token]);
}

/**
 * Calls `onchange` whenever the host style may have changed. Returns a function that stops watching.
 * @param {HTMLElement} node  Must have a shadow root.
 * @param {() => void} onchange
 */
export function watchHostStyle(node, onchange) {
  // Pages implement dark mode in many ways, but each changes the text colour, which fires `transitionend` on the probe.
  const probe = document.createElement("i");
  probe.style.cssText = "position:absolute;transition:color 30ms";
  probe.addEventListener("transitionend", onchange);
  node.shadowRoot?.append(probe);
  getComputedStyle(probe).color; // a transition needs a computed initial colour
  /** @param {TransitionEvent} event */
  const handleTransitionEnd = ({ target, propertyName }) =>
    propertyName === "background-color" && target instanceof Node && target.contains(node) && onchange();
  document.addEventListener("transitionend", handleTransitionEnd, true);
  // A background or font may change without the text colour, and a hidden element runs no transitions.
  const attributeObserver = new MutationObserver(onchange);
  for (const element of [document.documentElement, document.body])
    attributeObserver.observe(element, { attributes: true });
  const visibilityObserver = new IntersectionObserver(onchange);
  visibilityObserver.observe(node);
  return () => {
    probe.remove();
    document.removeEventListener("transitionend", handleTransitionEnd, true);
    attributeObserver.disconnect();
    visibilityObserver.disconnect();
  };
}
