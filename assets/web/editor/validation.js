// @ts-check
// Validates a scene. Its text is validated here on each input, and everything else by Python.

import { renderParagraphs } from "../lessons/paragraphs.js";
import { buildSceneRequest } from "./python_client.js";

/** @typedef {import("./draft.js").Table} Table */
/** @typedef {Record<string, string>} FieldErrors  By field, such as "question", "choice.0.why" or "claim.1". */

export const TEXT_FIELDS = ["question", "experiment", "explanation", "derivation"];
const COLOUR_MACROS = ["energy", "entropy", "state", "weight", "muted"];
const textErrorCache = /** @type {Map<string, string>} */ (new Map());

/** @param {string} latex */
function findLatexError(latex) {
  const macros = Object.fromEntries(COLOUR_MACROS.map((name) => [`\\${name}`, "{#1}"]));
  try {
    // @ts-expect-error A global on the server, and an import on the static site.
    katex.renderToString(latex, { macros, strict: false });
    return "";
  } catch (/** @type {any} */ error) {
    const reason = String(error.rawMessage ?? error.message).replace(
      /^KaTeX parse error: | at (position|end of).*/gs,
      "",
    );
    const [, unknownCommand] = reason.match(/^Undefined control sequence: (.*)/) ?? [];
    if (unknownCommand) return `${unknownCommand} is not a LaTeX command that the page knows.`;
    if (reason.includes("'$'")) return "A formula cannot hold a $. Give $$…$$ a paragraph of its own.";
    return /got '(EOF|\})'|end of input/.test(reason)
      ? `The formula “${latex}” is unfinished, or its braces do not match.`
      : `The formula “${latex}” cannot be typeset: ${reason}.`;
  }
}

/**
 * Returns the first error in `text`, or "". The text is split exactly as the player splits it.
 * @param {string} text
 */
export function findTextError(text = "") {
  if (!/[$\\]/.test(text)) return "";
  if (!textErrorCache.has(text)) {
    const blocks = renderParagraphs(text);
    const formulas = blocks.flatMap((block) => [...block.querySelectorAll("[data-latex]")]);
    const latexError = formulas.map((node) => findLatexError(node.dataset.latex)).find(Boolean);
    for (const node of formulas) node.remove();
    const strayCommand = blocks.map((block) => block.textContent.match(/\\[a-zA-Z]+/)).find(Boolean);
    const advice = "is outside a formula. Put it between two $, with no space just inside them.";
    if (textErrorCache.size > 2000) textErrorCache.clear();
    textErrorCache.set(text, latexError ?? (strayCommand ? `${strayCommand} ${advice}` : ""));
  }
  return textErrorCache.get(text) ?? "";
}

/**
 * @param {Table} table
 * @returns {FieldErrors}
 */
function findSceneTextErrors(table) {
  const { title, equation = "", choice = /** @type {Table[]} */ ([]) } = table;
  const errors = Object.fromEntries(TEXT_FIELDS.map((name) => [name, findTextError(table[name])]));
  if (!title.trim()) errors.title = "A scene needs a title.";
  if (/\$\S*\\/.test(title)) errors.title = "A title is plain text. Type the symbol itself, such as β.";
  errors.equation = /(^|[^\\])\$/.test(equation)
    ? "All of this is LaTeX, so leave out the $."
    : findLatexError(equation);
  for (const [index, { text, why }] of choice.entries()) {
    const isDuplicate = choice.findIndex((/** @type {Table} */ other) => other.text === text) < index;
    const textError = isDuplicate ? "Another choice has the same words." : findTextError(text);
    errors[`choice.${index}.text`] = text.trim() ? textError : "This choice has no words yet.";
    errors[`choice.${index}.why`] = findTextError(why);
  }
  if (choice.length && !table.question) errors.question = "Choices need a question.";
  if (choice.length === 1) errors.choices = "A question needs at least two choices.";
  else if (choice.length && !choice.some((/** @type {Table} */ entry) => entry.right)) {
    errors.choices = "Tick the choice that is right.";
  }
  return errors;
}

/**
 * Returns the field that the parser's `message` refers to, and the message without its location prefix.
 * @param {string} message
 * @param {Table} table
 * @param {number} sceneNumber  The scene's number in the parsed lesson.
 */
function locateError(message, table, sceneNumber) {
  const prefix = [`scene ${sceneNumber} (${table.title}): `, `scene ${sceneNumber}: `].find((candidate) =>
    message.startsWith(candidate),
  );
  const unprefixedMessage = message.slice(prefix?.length);
  const [, key, claim, query, detail] =
    unprefixedMessage.match(/^(?:(link|run)|claim (\d+)|(\(\w+=\S*\))): (.*)$/s) ?? [];
  if (query) return [TEXT_FIELDS.find((name) => table[name]?.includes(query)) ?? "scene", unprefixedMessage];
  if (key || claim) return [key ?? `claim.${Number(claim) - 1}`, detail];
  if (/^choices need|^a question needs/.test(unprefixedMessage)) return ["scene", ""]; // already reported
  return [unprefixedMessage.startsWith("name ") ? "name" : "scene", unprefixedMessage];
}

/**
 * Returns the errors known so far. Python's errors are included once its responses are cached.
 * @param {import("./python_client.js").PythonClient} pythonClient
 * @param {import("./draft.js").Lesson} lesson
 * @param {number} index
 * @returns {FieldErrors}
 */
export function getSceneErrors(pythonClient, lesson, index) {
  const { table } = lesson.scenes[index];
  const errors = table.use ? {} : findSceneTextErrors(table);
  const requests = [buildSceneRequest("words", lesson, index), buildSceneRequest("check", lesson, index)];
  const [parseResult, checkResult] = requests.map((request) => pythonClient.getCachedResponse(request));
  if (table.name && lesson.scenes.findIndex((other) => other.table.name === table.name) < index) {
    errors.name = "Another scene already has this name.";
  }
  for (const { mistake } of [parseResult, checkResult].filter((response) => response?.mistake)) {
    const [field, message] = locateError(mistake, table, requests[0].lesson.scene.length);
    errors[checkResult?.instead ? "link" : field] = message;
  }
  if (checkResult?.idle) errors.run = "This experiment changes nothing that the figure shows.";
  for (const [claimIndex, { holds, found: value }] of checkResult?.claims?.entries() ?? []) {
    if (!holds) errors[table.use ? "scene" : `claim.${claimIndex}`] = `This claim is false. The figure gives ${value}.`;
  }
  return Object.fromEntries(Object.entries(errors).filter(([, message]) => message));
}
