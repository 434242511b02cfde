// @ts-check
// Converts between viewport pixels and an element's CSS pixels, which differ under a CSS transform or zoom.

/**
 * Returns the number of viewport pixels per CSS pixel of `element`.
 * @param {HTMLElement} element
 */
export function getCssScale(element) {
  const { width } = element.getBoundingClientRect();
  // offsetWidth is rounded, so a difference of under a pixel is no scaling.
  return Math.abs(width - element.offsetWidth) < 1 ? 1 : width / element.offsetWidth;
}
