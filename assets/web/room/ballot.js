// @ts-check
// Renders the question on a student's phone, and sends the student's vote.

import { el, prose } from "../util/dom.js";
import { renderChoices } from "../lessons/story.js";
import { randomSecret } from "../simulation/socket.js";
import { renderParagraphs } from "../lessons/paragraphs.js";
import { ownBallots } from "../storage/slots.js";
import { showTally } from "./tally.js";

/** @typedef {{ballot: string, choice: number, counted?: number}} Vote  `counted` is the accepted choice. */

const MAX_STORED_VOTES = 100; // the votes on the latest questions
const CHOICE_LETTERS = "ABCDEF";

let katexPromise = /** @type {Promise<unknown> | null} */ (null);

/** KaTeX is several times the size of this page, so it is fetched only when a formula first appears. */
function loadKatex() {
  katexPromise ??= new Promise((onload, onerror) => {
    document.head.append(el("script", { src: "katex.js", onload, onerror }));
  }).catch(() => {
    katexPromise = null; // the next slide retries
  });
  return katexPromise;
}

// While KaTeX is loading, or if it fails to load, a formula is shown as LaTeX source and voting still works.
const katexFallback = {
  /** @type {(latex: string, node: HTMLElement) => void} */
  render(latex, node) {
    node.textContent = latex;
  },
};
const globals = /** @type {any} */ (window);
globals.katex = katexFallback;

export class Ballot {
  #slide = /** @type {any} */ (null);
  #status = el("p.ballot-note", { role: "status" });

  /**
   * @param {HTMLElement} node
   * @param {(type: string, fields: object) => void} sendMessage
   */
  constructor(node, sendMessage) {
    this.node = node;
    this.sendMessage = sendMessage;
    addEventListener("storage", ({ key }) => key === "gibbslab.ballots" && this.#updateVoteState());
  }

  /** The votes are shared by all of this browser's tabs, so a second tab cannot cast a second vote. */
  get #votes() {
    try {
      return /** @type {Record<string, Vote>} */ (JSON.parse(ownBallots.get() ?? "{}") ?? {});
    } catch {
      return {};
    }
  }

  /** @type {(poll: string, changes: Partial<Vote>) => void} */
  #storeVote(poll, changes) {
    const votes = this.#votes;
    votes[poll] = { ...(votes[poll] ?? { ballot: randomSecret() }), ...changes };
    ownBallots.set(JSON.stringify(Object.fromEntries(Object.entries(votes).slice(-MAX_STORED_VOTES))));
  }

  /** @param {any} message */
  handleMessage(message) {
    if (message.type === "slide") this.#showSlide(message.slide);
    if (message.type === "voted" && message.counted) this.#storeVote(message.poll, { counted: message.choice });
    if (message.type === "voted") this.#updateVoteState();
    if (message.type === "error") this.#status.textContent = message.text;
  }

  /** @param {any} slide */
  #showSlide(slide) {
    const previousSlide = this.#slide;
    this.#slide = slide;
    this.#sendVote(); // resend, in case the server has restarted or the connection dropped the vote
    if (JSON.stringify(slide) === JSON.stringify(previousSlide)) return;
    this.#renderSlide();
    if (slide?.place !== previousSlide?.place) scrollTo(0, 0);
    if (globals.katex === katexFallback && this.node.querySelector(".math"))
      loadKatex().then(() => this.#renderSlide());
  }

  #sendVote() {
    const { poll, open } = this.#slide ?? {};
    const vote = this.#votes[poll];
    if (open && vote) this.sendMessage("vote", { poll, ballot: vote.ballot, choice: vote.choice });
  }

  /** @param {number} choice */
  #selectChoice(choice) {
    if (!this.#slide.open) return;
    this.#storeVote(this.#slide.poll, { choice });
    this.#sendVote();
    this.#updateVoteState();
  }

  #renderSlide() {
    this.node.hidden = !this.#slide;
    if (!this.#slide) return this.node.replaceChildren();
    const { place, title, question, choices: texts, answer, poll } = this.#slide;
    /** @type {(text: string, index: number) => object} */
    const buildChoice = (text, index) => ({ text, ...answer?.choices[index] });
    const renderOptions = {
      answer: texts[this.#votes[poll]?.counted ?? -1],
      isRevealed: Boolean(answer),
      renderText: renderParagraphs,
    };
    const list = renderChoices({ choices: texts.map(buildChoice) }, renderOptions);
    for (const [index, button] of list?.querySelectorAll("li > button").entries() ?? []) {
      button.addEventListener("click", () => this.#selectChoice(index));
    }
    const parts = [
      el("p.note", {}, place),
      el("h2", {}, prose(title)),
      el("div.question", {}, renderParagraphs(question)),
      list,
      list && this.#status,
      answer?.explanation && el("div.explanation", {}, el("h3", {}, "Why"), renderParagraphs(answer.explanation)),
    ];
    this.node.replaceChildren(...parts.filter(Boolean));
    showTally(
      this.node,
      answer?.choices.map((/** @type {{votes: number}} */ { votes }) => votes),
    );
    this.#updateVoteState();
  }

  #updateVoteState() {
    if (!this.#slide) return;
    const { poll, open, answer } = this.#slide;
    const { choice, counted } = this.#votes[poll] ?? {};
    for (const [index, button] of this.node.querySelectorAll(".answers > li > button").entries()) {
      button.ariaPressed = String(index === (open ? choice : counted));
      button.ariaDisabled = String(!open);
    }
    const countedLetter = CHOICE_LETTERS[counted ?? -1];
    let statusText = "Tap your prediction. Your vote is anonymous.";
    if (open && choice !== counted) statusText = "Sending your vote…";
    else if (open && countedLetter)
      statusText = `Your vote for ${countedLetter} is counted. You can change it until the experiment is run.`;
    else if (!open) {
      const lateVoteText = choice === undefined ? "" : " Your vote did not arrive in time.";
      const closedText = answer ? "The numbers are the room’s votes." : "Voting on this question has closed.";
      statusText = closedText + (countedLetter ? ` You voted for ${countedLetter}.` : lateVoteText);
    }
    if (this.#status.textContent !== statusText) this.#status.textContent = statusText;
  }
}
