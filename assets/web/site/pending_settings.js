// @ts-check
// The settings that the user changes before Python has loaded. They are applied to the controls and to the
// URL, so that they survive a change of tab and a reload.

/** @typedef {{text: string, isInFragment: boolean}} Setting  As serialized in a link. */

/** @param {unknown} value */
function formatValue(value) {
  if (typeof value === "boolean") return String(Number(value));
  return value === Infinity ? "inf" : String(value);
}

/**
 * @param {string} text
 * @param {unknown} example  A value of the same type.
 */
function parseValue(text, example) {
  if (typeof example === "string") return text;
  if (typeof example === "boolean") return text === "1" || text === "true";
  const number = text === "inf" ? Infinity : Number(text);
  return typeof example === "number" && !Number.isNaN(number) ? number : example;
}

/** @param {string} link */
function splitLink(link) {
  const [path, ...rest] = link.split("#");
  const fragment = rest.join("#");
  const parts = [path.slice(path.indexOf("?") + 1), fragment.includes("=") ? fragment : ""];
  return parts.map((part) => new URLSearchParams(part));
}

export class PendingSettings {
  /** By "tab.key". */
  #settings = /** @type {Map<string, Setting>} */ (new Map());

  /**
   * @param {string} link
   * @param {string} tab  The tab that `link` opens.
   * @param {string} scope  Unless it is "all", other tabs keep their settings.
   * @param {(key: string) => boolean} isIgnored
   */
  readLink(link, tab, scope, isIgnored) {
    /** @param {string} name */
    const isReplaced = (name) => scope === "all" || name.startsWith(`${tab}.`);
    for (const name of [...this.#settings.keys()].filter(isReplaced)) this.#settings.delete(name);
    for (const [index, params] of splitLink(link).entries()) {
      for (const [key, text] of params) {
        const name = key.includes(".") ? key : `${tab}.${key}`;
        if (isReplaced(name) && !isIgnored(key)) this.#settings.set(name, { text, isInFragment: index === 1 });
      }
    }
  }

  /**
   * @param {string} tab
   * @param {Record<string, unknown>} values
   * @param {Record<string, {kind: string}>} controls
   */
  assign(tab, values, controls) {
    for (const [key, value] of Object.entries(values)) {
      // A key with no control may be text too, which must stay out of the query.
      const isInFragment = typeof value === "string" && (controls[key]?.kind ?? "text") === "text";
      this.#settings.set(`${tab}.${key}`, { text: formatValue(value), isInFragment });
    }
  }

  /** @type {(tab: string, key: string) => string | undefined} */
  getText(tab, key) {
    return this.#settings.get(`${tab}.${key}`)?.text;
  }

  /**
   * @param {string} tab
   * @param {Record<string, unknown>} values  The recording's values.
   * @param {string} slider  The key that keeps the recorded value.
   */
  applyToValues(tab, values, slider) {
    const entries = Object.entries(values).map(([key, value]) => {
      const text = this.getText(tab, key);
      return [key, text === undefined || key === slider ? value : parseValue(text, value)];
    });
    return Object.fromEntries(entries);
  }

  /** @type {(link: string, tab: string, includesAllTabs: boolean) => string} */
  applyToLink(link, tab, includesAllTabs) {
    const [query, fragment] = splitLink(link);
    for (const [name, { text, isInFragment }] of this.#settings) {
      const key = name.startsWith(`${tab}.`) ? name.slice(tab.length + 1) : name;
      if (key === name ? !includesAllTabs : ["view", "panes"].includes(key)) continue;
      (isInFragment ? fragment : query).set(key, text);
    }
    return `?${query}${fragment.size ? `#${fragment}` : ""}`.replaceAll("%2C", ",");
  }
}
