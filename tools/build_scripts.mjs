// @ts-check
// Bundles the page's modules into assets/web/built/, which is committed so that installing needs no Node.
// With --check it only fails if those files are stale.

import { readFileSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

const commonOptions = /** @type {const} */ ({
  bundle: true,
  minify: true,
  write: false,
  target: "es2022",
  charset: "utf8",
});
const entryPoints = {
  page: "server_page.js",
  room: "room.js",
  exported: "exported.js",
  handout: "handout.js",
  component: "component.js",
  embedded: "embedded.js",
  editor: "editor/editor.js",
  gif: "share/gif_encoder.js",
  loader: "loader.js",
  site: "site_page.js",
  element: "element.js",
  worker: "worker.js",
  tokenizer: "site/tokenizer.js",
};
const ESM_BUNDLES = ["component", "embedded", "editor", "gif", "loader", "tokenizer"];

/** The contents of the output files, by name. KaTeX is copied from its package. */
const outputs = {
  "katex.js": readFileSync("node_modules/katex/dist/katex.min.js", "utf8"),
  "katex.css": readFileSync("node_modules/katex/dist/katex.min.css", "utf8"),
  "katex-licence.txt": readFileSync("node_modules/katex/LICENSE", "utf8"),
};
for (const [name, entryPoint] of Object.entries(entryPoints)) {
  const format = ESM_BUNDLES.includes(name) ? "esm" : "iife";
  const result = buildSync({
    ...commonOptions,
    format,
    loader: { ".css": "text" },
    entryPoints: [`assets/web/${entryPoint}`],
  });
  Object.assign(outputs, { [`${name}.js`]: result.outputFiles[0].text });
}
for (const [name, text] of Object.entries(outputs)) {
  const path = `assets/web/built/${name}`;
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text) throw new Error(`${path} is stale. Run: make scripts`);
}
