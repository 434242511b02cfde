// @ts-check
// Detects why the lab cannot run in this page or browser.

export const POLICY_MESSAGE =
  "This page’s content security policy does not allow 'unsafe-eval' in script-src, which the lab needs.";
export const BROWSER_MESSAGE =
  "This browser cannot run the lab’s Python, so this stays a recording. " +
  "Update the browser; an iPhone or iPad needs iOS 18.6 or later.";

export function isEvalAllowed() {
  try {
    return new Function("return true")();
  } catch {
    return false;
  }
}

/** Safari 18.0 to 18.5 has no feature to test for: it accepts Pyodide's WebAssembly, and then crashes the tab. */
export function isKnownToCrash({ userAgent, maxTouchPoints } = navigator) {
  // An iPad identifies itself as a Mac with a touch screen, and then reports only Safari's version.
  const isDesktopMode = userAgent.includes("Macintosh") && maxTouchPoints > 1;
  if (!(isDesktopMode || /iPhone|iPad/.test(userAgent))) return false;
  const [, major, minor] = userAgent.match(/Version\/(\d+)\.(\d+)/) ?? userAgent.match(/OS (\d+)_(\d+) like/) ?? [];
  return Number(major) === 18 && Number(minor) <= 5;
}
