import assert from "node:assert/strict";
import { test } from "node:test";
import { PendingSettings } from "../../assets/web/site/pending_settings.js";

test("typed text goes into the fragment, and a choice into the query", () => {
  const settings = new PendingSettings();
  settings.assign("attention", { text: "a&b", model: "gpt", beta: Infinity }, { model: { kind: "choice" } });
  const link = settings.applyToLink("?tab=attention", "attention", false);
  assert.equal(link, "?tab=attention&model=gpt&beta=inf#text=a%26b");
});

test("values take the recording's types, and the slider keeps its recorded value", () => {
  const settings = new PendingSettings();
  settings.readLink("?beta=2&head=3&causal=1&layer=x", "attention", "all", () => false);
  const values = settings.applyToValues("attention", { beta: 1, head: 0, causal: false, layer: 4 }, "beta");
  assert.deepEqual(values, { beta: 1, head: 3, causal: true, layer: 4 });
});

test("a link replaces other tabs' settings only if its scope is all", () => {
  const settings = new PendingSettings();
  settings.assign("sdm", { radius: 9 }, {});
  settings.readLink("?beta=2", "attention", "tab", () => false);
  assert.equal(settings.getText("sdm", "radius"), "9");
  settings.readLink("?beta=2", "attention", "all", () => false);
  assert.equal(settings.getText("sdm", "radius"), undefined);
});
