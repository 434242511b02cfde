// @ts-check
// Exports a sitting's votes as a CSV file.

import { save } from "../util/dom.js";
import { countVotesByChoice, countVotes } from "./votes.js";

/**
 * Prefixes an apostrophe to text that starts like a formula, which a spreadsheet would otherwise evaluate.
 * @param {string | number} value
 */
function formatCell(value) {
  if (typeof value === "number") return value;
  const text = value.trim().replace(/\s+/g, " ");
  return `"${text.replace(/^[=+\-@]/, "'$&").replaceAll('"', '""')}"`;
}

/**
 * Saves one row per choice. The byte order mark makes Excel decode the file as UTF-8.
 * @param {import("./votes.js").Sitting} sitting
 * @param {string} fileName
 */
export function saveSitting({ polls }, fileName) {
  const rows = polls.filter(countVotes).flatMap((poll) =>
    countVotesByChoice(poll).map((votes, index) => {
      const { text, right } = poll.choices[index];
      return [poll.lesson, poll.title, poll.question, "ABCDEF"[index], text, Number(right), votes];
    }),
  );
  const lines = [
    "\ufefflesson,scene,question,letter,choice,right,votes",
    ...rows.map((row) => row.map(formatCell)),
    "",
  ];
  save(new Blob([lines.join("\r\n")], { type: "text/csv" }), fileName);
}
