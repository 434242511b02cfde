// @ts-check
// <gibbs-figure link="…">: a live figure in an author's own page. docs/embedding.md describes it.

import { SiteSession } from "./site/site_session.js";
import { site, resolveSiteUrl } from "./site/files.js";
import { readHostStyle, watchHostStyle, applyHostStyle } from "./site/host_style.js";
import { isEvalAllowed, POLICY_MESSAGE } from "./site/support.js";

/** @typedef {Record<string, unknown>} Values */
/** @typedef {import("./transport/protocol.js").Message} Message */

const PLACEHOLDER_CSS = `
  :host { display: block; box-sizing: border-box; width: 100%; margin-block: 1.5em 2em }
  :host([hidden]) { display: none }
  slot { display: block; min-height: var(--expected-height, 26em) }`;
const OFFSCREEN_DELAY_MS = 1000;
const FONT_TIMEOUT_MS = 1500;
const LOAD_ERROR_MESSAGE = "This figure could not be loaded. Check your connection, and reload the page.";

let resolveFirstRender = () => {};
/** Off-screen figures wait for this promise, so that visible figures load sooner. */
const firstRender = new Promise((resolve) => (resolveFirstRender = () => resolve(true)));
let visibleFigureCount = 0;
let modulePromise = /** @type {Promise<any> | null} */ (null);

/** A reload may use a cached gibbslab.js, which can reference the files of an earlier deployment. */
function refreshCachedScript() {
  fetch(resolveSiteUrl("../gibbslab.js"), { cache: "reload" }).catch(() => {});
}

function loadFigureModule() {
  if (!modulePromise) {
    const fontStyleSheet = new CSSStyleSheet(); // a shadow root cannot declare fonts
    fontStyleSheet.replaceSync(site.faces.replaceAll("url(", `url(${site.baseUrl}`));
    document.adoptedStyleSheets.push(fontStyleSheet);
    modulePromise = Promise.all([import(resolveSiteUrl(site.embedded)), import(resolveSiteUrl(site.libraries))]).then(
      ([figureModule]) => figureModule,
    );
  }
  return modulePromise;
}

/**
 * Waits for the font of `node`, because a plot's canvas would keep the glyphs of the fallback font.
 * @param {Element} node
 */
function waitForFont(node) {
  const fontPromise = document.fonts.load(`13px ${getComputedStyle(node).fontFamily}`).catch(() => {});
  return Promise.race([fontPromise, new Promise((resolve) => setTimeout(resolve, FONT_TIMEOUT_MS))]);
}

/**
 * The host page cannot detect a focused input in a shadow root, so typing there would trigger its shortcuts.
 * @param {KeyboardEvent} event
 */
function stopHandledKeyEvent(event) {
  const isHandled = event.defaultPrevented || /** @type {Element} */ (event.target).matches("input, textarea, select");
  if (isHandled && !(event.ctrlKey || event.metaKey || ["Tab", "Escape"].includes(event.key))) event.stopPropagation();
}

class GibbsFigure extends HTMLElement {
  static observedAttributes = ["link"];
  #shadowRoot = this.attachShadow({ mode: "open" });
  /** The EmbeddedFigure, or null until its module has loaded. */
  #controller = /** @type {any} */ (null);
  /** The messages queued before the figure's first result. */
  #pendingMessages = /** @type {Message[]} */ ([]);
  /** The figure's link when it was removed from the document. */
  #detachedLink = "";
  /** Whether the displayed figure still belongs to a previous `link`. */
  #isOutdated = false;
  #controls = {};
  #lastNotifiedState = "";
  #hostStyleJson = "";
  #isMountStarted = false;
  #stopWatchingStyle = () => {};

  constructor() {
    super();
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(PLACEHOLDER_CSS);
    this.#shadowRoot.adoptedStyleSheets = [sheet];
    this.#shadowRoot.append(document.createElement("slot"));
    for (const type of ["keydown", "keypress", "keyup"]) {
      this.#shadowRoot.addEventListener(type, /** @type {EventListener} */ (stopHandledKeyEvent));
    }
    // An author's script may have run before this one.
    if (Object.hasOwn(this, "settings")) {
      const { settings } = this;
      delete (/** @type {any} */ (this).settings);
      this.settings = settings;
    }
  }

  /** Assigning changes only the keys that are given. One key can also be assigned alone. */
  get settings() {
    const pendingValues = this.#pendingMessages.map((message) => message.values);
    const currentValues = this.#isOutdated ? {} : this.#controller?.values;
    return new Proxy(/** @type {Values} */ (Object.assign({ ...currentValues }, ...pendingValues)), {
      set: (values, key, value) => {
        this.settings = { [key]: value };
        return Reflect.set(values, key, value);
      },
    });
  }

  set settings(values) {
    if (typeof values !== "object" || !values) throw new TypeError("settings must be an object, as in { mu: -1.9 }");
    const currentSettings = this.settings;
    const changedEntries = Object.entries(values).filter(
      ([key, value]) => String(value) !== String(currentSettings[key]),
    );
    if (changedEntries.length) this.#sendMessage({ type: "set", values: Object.fromEntries(changedEntries) });
  }

  /** The numbers of the displayed result. A lattice adds the sweep, density and energy of its current frame. */
  get numbers() {
    const stage = this.#controller?.figure?.stage;
    const numbers = { ...stage?.result?.numbers };
    const frame = stage?.panes.get("lattice")?.drawing.screen.painter.frame;
    if (frame?.view) return { ...numbers, ...frame.observables, step: frame.sweep };
    for (const name of frame ? ["sweep", "density", "energy"] : []) {
      numbers[stage.result.tables.window || !(name in numbers) ? name : `lattice_${name}`] = frame[name];
    }
    return numbers;
  }

  /** @param {string} query  Settings as a URL query string. */
  applyQuery(query) {
    for (const [key, text] of new URLSearchParams(query)) this.#sendMessage({ type: "text", key, text });
    const prefersReducedMotion = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.scrollIntoView({ block: "nearest", behavior: prefersReducedMotion ? "instant" : "smooth" });
  }

  async connectedCallback() {
    if (this.#isMountStarted) return this.#syncHostStyle();
    this.#isMountStarted = true;
    if (!isEvalAllowed()) return this.#showFailure(POLICY_MESSAGE);
    await new Promise((resolve) => {
      const observer = new IntersectionObserver((entries) => {
        if (!entries.some((entry) => entry.isIntersecting)) return;
        visibleFigureCount += 1;
        observer.disconnect();
        resolve(true);
      });
      observer.observe(this);
      firstRender.then(resolve);
      setTimeout(() => visibleFigureCount || resolve(true), OFFSCREEN_DELAY_MS);
    });
    await Promise.all([loadFigureModule(), waitForFont(this)])
      .then(
        ([figureModule]) => this.#mountFigure(figureModule),
        () => {
          refreshCachedScript();
          this.#showFailure(LOAD_ERROR_MESSAGE);
        },
      )
      .finally(resolveFirstRender);
  }

  /**
   * Shows `message` below the author's fallback content.
   * @param {string} message
   */
  #showFailure(message) {
    this.#shadowRoot.querySelector("slot")?.style.setProperty("min-height", "0");
    this.#shadowRoot.append(message);
  }

  /** A figure that is only moved within its document keeps its state. */
  disconnectedCallback() {
    queueMicrotask(() => {
      if (this.isConnected || !this.#controller) return;
      const { viewLink: link, values, confirmedValues, context } = this.#controller;
      const unconfirmedEntries = Object.entries(values).filter(
        ([key, value]) => String(value) !== String(confirmedValues[key]),
      );
      if (unconfirmedEntries.length)
        this.#pendingMessages.push({ type: "set", values: Object.fromEntries(unconfirmedEntries) });
      this.#detachedLink = this.#isOutdated ? "" : link;
      this.#stopWatchingStyle();
      this.#controller.destroy();
      context.root.remove();
      this.#controller = null;
      this.#isMountStarted = false;
      this.removeAttribute("live");
    });
  }

  /** @type {(name: string, oldLink: string | null, link: string | null) => void} */
  attributeChangedCallback(_name, oldLink, link) {
    if (link === oldLink) return;
    this.#detachedLink = "";
    if (oldLink !== null) this.#pendingMessages = [];
    this.#isOutdated = Boolean(this.#controller);
    this.#controller?.sendMessage({ type: "link", link: link ?? "", scope: "all" });
  }

  /** @param {any} figureModule */
  async #mountFigure(figureModule) {
    this.#isMountStarted = this.isConnected;
    if (!this.isConnected) return;
    const [placeholderSheet] = this.#shadowRoot.adoptedStyleSheets;
    this.#controller = new figureModule.EmbeddedFigure(this, {
      link: this.#detachedLink || (this.getAttribute("link") ?? ""),
      theme: readHostStyle(this).theme,
      className: "blended",
      styleSheet: figureModule.blendedStyleSheet,
      createSession: (/** @type {any} */ controller) => new SiteSession(controller),
      onreply: (/** @type {import("./transport/protocol.js").Reply} */ reply) => this.#handleReply(reply),
      onerror: () => {
        this.removeAttribute("live");
        refreshCachedScript();
      },
    });
    this.#shadowRoot.adoptedStyleSheets.unshift(placeholderSheet);
    this.#hostStyleJson = "";
    this.#syncHostStyle();
    this.#stopWatchingStyle = watchHostStyle(this, () => this.#syncHostStyle());
    await this.#controller.session.open();
  }

  /** @param {Message} message */
  #sendMessage(message) {
    const controller = this.#controller;
    if (!controller?.figure || this.#isOutdated) return void this.#pendingMessages.push(message);
    const { key, text } = message;
    const isNumber = typeof controller.values[key] === "number" && text.trim() && Number.isFinite(Number(text));
    const outgoingMessage = isNumber ? { type: "set", values: { [key]: Number(text) } } : message;
    // Update the controls immediately, as for user input. The session validates values of any other type.
    for (const [name, value] of Object.entries(outgoingMessage.values ?? {})) {
      if (typeof value === typeof controller.values[name] && value !== null && !Number.isNaN(value)) {
        controller.values = { ...controller.values, [name]: value };
      }
    }
    controller.sendMessage(outgoingMessage);
    controller.figure.board.set(controller.values);
  }

  #syncHostStyle() {
    const controller = this.#controller;
    const hostStyle = controller && this.isConnected && readHostStyle(this);
    if (!hostStyle || this.#hostStyleJson === JSON.stringify(hostStyle)) return;
    this.#hostStyleJson = JSON.stringify(hostStyle);
    const { theme } = controller.context;
    applyHostStyle(controller.context, hostStyle);
    if (hostStyle.theme !== theme) controller.sendMessage({ type: "theme", theme: hostStyle.theme });
    else if (controller.figure?.stage.result) {
      // The session would detect no change, so redraw the canvases from the cached result.
      const { view, stage } = controller.figure;
      const replayedReply = {
        view: { ...view, shouldRestart: false },
        values: controller.confirmedValues,
        controls: this.#controls,
      };
      controller.handleReply({ ...replayedReply, result: stage.result });
    }
  }

  /** @param {import("./transport/protocol.js").Reply} reply */
  #handleReply(reply) {
    if (reply.view) this.#shadowRoot.querySelector("slot")?.remove();
    this.#controls = reply.controls ?? this.#controls;
    if (!reply.result) return;
    const { session, confirmedValues } = this.#controller;
    this.#isOutdated &&= session.isNavigationPending;
    for (const message of this.#pendingMessages.splice(0)) this.#sendMessage(message);
    this.toggleAttribute("live", session.isReady && !session.isRecorded);
    const { numbers, progress } = reply.result;
    const stateJson = JSON.stringify([confirmedValues, numbers]);
    if (stateJson === this.#lastNotifiedState || (progress != null && reply.working)) return;
    this.#lastNotifiedState = stateJson;
    // Dispatch after the reply has been handled, because an author's listener may remove the figure.
    queueMicrotask(() => this.dispatchEvent(new Event("change", { bubbles: true })));
  }
}

/**
 * Applies a `hash` such as "#gas?mu=-1.9" to the figure whose id is "gas". Returns whether that figure exists.
 * @param {string} hash
 */
function applyHash(hash) {
  const [, id, query] = hash.match(/^#(.+?)\?(.+)/) ?? [];
  const figure = [...document.querySelectorAll("gibbs-figure")].find((element) => encodeURI(element.id) === id);
  if (figure instanceof GibbsFigure) figure.applyQuery(query);
  return Boolean(figure);
}

/**
 * Quarto strips "index.html" from a page's links, including links to the page itself.
 * @param {HTMLAnchorElement | Location} address
 */
const getPageUrl = ({ origin, pathname }) => origin + pathname.replace(/index\.html$/, "");

if (!customElements.get("gibbs-figure")) {
  customElements.define("gibbs-figure", GibbsFigure);
  /** @param {MouseEvent} event */
  const handleLinkClick = (event) => {
    const link = event.composedPath().find((node) => node instanceof HTMLAnchorElement);
    const isSamePage = link && getPageUrl(link) === getPageUrl(location);
    if (!isSamePage || event.ctrlKey || event.metaKey || event.shiftKey || !applyHash(link.hash)) return;
    event.preventDefault();
    event.stopPropagation(); // the host page's handler would look for an anchor with this hash to scroll to
  };
  addEventListener("click", handleLinkClick, true);
  applyHash(location.hash);
}
