// Small helpers for building the page. Text always goes in as text, never as HTML.

export function el(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const node = document.createElement(name);
  if (classes.length) node.className = classes.join(" ");
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
    else if (key === "style") node.style.cssText = value;
    else if (value === true && !key.startsWith("aria-")) node.setAttribute(key, "");
    else if (value != null && (value !== false || key.startsWith("aria-"))) node.setAttribute(key, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

const CRITICAL = /(?<![\p{L}\d_])([TμαρRr])_c(?![\p{L}\d_])/gu;

// Plain text, but for the subscript in T_c and its like.
export function prose(text) {
  return String(text).split(CRITICAL).flatMap((part, i) => (i % 2 ? [part, el("sub", {}, "c")] : [part]));
}

// The same for a canvas. The zero-width space keeps Bokeh from reading $$…$$ as TeX.
export function canvasText(text) {
  return String(text).replace(CRITICAL, "$1\ua700").replace(/\$(?=\$)|\\(?=[([])/g, "$&\u200b");
}

const MACROS = Object.fromEntries(
  ["energy", "entropy", "state", "weight", "muted"].map((token) => [`\\${token}`, `\\htmlClass{${token}}{#1}`]),
);

export function math(latex, node = el("span.math")) {
  if (node.dataset.latex !== latex) {
    node.dataset.latex = latex;
    const trust = ({ command, attributes }) => command === "\\htmlClass" || String(Object.keys(attributes ?? {})) === "data-symbol";
    katex.render(latex, node, { macros: { ...MACROS }, trust, strict: false, throwOnError: false });
  }
  return node;
}

// An equation that breaks between its clauses, which a \quad outside all braces parts.
export function clauses(latex, node) {
  const parts = [""];
  let depth = 0;
  for (const [token] of latex.matchAll(/\\(?:[a-z]+|.)|[^]/gi)) {
    depth += (token === "{") - (token === "}");
    parts[parts.length - 1] += token;
    if (!depth && /^\\q?quad$/.test(token)) parts.push("");
  }
  while (node.children.length > parts.length) node.lastChild.remove();
  parts.forEach((part, i) => math(part, node.children[i] ?? node.appendChild(el("span.clause"))));
}

const ICONS = {
  play: '<path d="M7 4.5v15l12-7.5z" fill="currentColor"/>',
  pause: '<path d="M8 5v14M16 5v14" stroke-width="3.5"/>',
  step: '<path d="M6 5.5v13l9-6.5z" fill="currentColor"/><path d="M18.5 5v14"/>',
  back: '<path d="M18 5.5v13l-9-6.5z" fill="currentColor"/><path d="M5.5 5v14"/>',
  reset: '<path d="M5 12a7 7 0 1 0 2.5-5.4L4.5 9M4.5 4v5h5"/>',
  link: '<path d="M9.5 7.5H7a4.5 4.5 0 0 0 0 9h2.5m5-9H17a4.5 4.5 0 0 1 0 9h-2.5"/><path class="joint" d="M8.5 12h7"/>',
  ask: '<circle cx="12" cy="12" r="9.5" stroke-width="1.5"/><path d="M9.3 9.6a2.8 2.8 0 1 1 2.7 3v1M12 17h.01"/>',
  close: '<path d="M6 6l12 12M18 6L6 18"/>',
  down: '<path d="M6 9l6 6 6-6"/>',
  left: '<path d="M15 5l-7 7 7 7"/>',
  right: '<path d="M9 5l7 7-7 7"/>',
  theme: '<circle cx="12" cy="12" r="8"/><path d="M12 4a8 8 0 0 1 0 16z" fill="currentColor"/>',
  expand: '<path d="M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z"/>',
  collapse: '<path d="M4 4h7v7H4zM13 4h7v7h-7zM4 13h7v7H4zM13 13h7v7h-7z" fill="currentColor"/>',
  download: '<path d="M12 4v11M7.5 10.5L12 15l4.5-4.5M5 19h14"/>',
  upload: '<path d="M12 15V4M7.5 8.5L12 4l4.5 4.5M5 15v4h14v-4"/>',
};

export function icon(name) {
  const holder = el("span.icon", { "aria-hidden": "true" });
  holder.innerHTML = `<svg viewBox="0 0 24 24">${ICONS[name]}</svg>`;
  return holder;
}

export function iconButton(name, label, onclick) {
  return el("button.round", { type: "button", "aria-label": label, title: label, onclick }, icon(name));
}

export function numberText(value, digits = 4) {
  if (!Number.isFinite(value)) return value > 0 ? "∞" : "−∞";
  const whole = Number.isInteger(value) && Math.abs(value) < 1e15;
  return String(whole ? value : Number(value.toPrecision(digits))).replace("-", "−");
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  el("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
