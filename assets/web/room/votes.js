// @ts-check
// The votes, by sitting. The lecturer's browser stores them, so they survive a reload and a server restart.

import { randomSecret } from "../simulation/socket.js";
import { lectureVotes } from "../storage/slots.js";

/**
 * @typedef {object} Poll
 * @property {string} id  Random, so that phones treat each poll as a new question.
 * @property {string} scene
 * @property {string} [lessonId]
 * @property {string} lesson  The lesson's title.
 * @property {string} title
 * @property {string} question
 * @property {{text: string, right: boolean}[]} choices
 * @property {Record<string, number>} ballots  The choice index by ballot id. A ballot id is valid for one poll only.
 * @property {number[]} [counts]  Replaces `ballots` in an archived sitting.
 * @property {number} [closedAt]  When the experiment or the answer was first shown to the room.
 */
/** @typedef {{startedAt: number, activeAt: number, polls: Poll[]}} Sitting  Times are 0 if unknown. */

const SITTING_TIMEOUT_MS = 3_600_000;
/** Votes that the server accepted just before a poll closed arrive within this time. */
const DELIVERY_TIMEOUT_MS = 2000;

/** @param {Poll} poll */
export function countVotesByChoice({ choices, ballots, counts = choices.map(() => 0) }) {
  const totals = [...counts];
  for (const choice of Object.values(ballots)) totals[choice] += 1;
  return totals;
}

/** @param {Poll} poll */
export const countVotes = (poll) => countVotesByChoice(poll).reduce((sum, count) => sum + count, 0);

/** @returns {Sitting} */
const createSitting = () => ({ startedAt: 0, activeAt: 0, polls: [] });

export class VoteStore {
  current = createSitting();
  /** The sittings that have ended, newest first. */
  archive = /** @type {Sitting[]} */ ([]);

  /** @param {() => void} onchange  Called when another tab has changed the stored votes. */
  constructor(onchange) {
    this.#loadVotes();
    addEventListener("storage", ({ key }) => {
      if (key !== "gibbslab.votes") return;
      this.#loadVotes();
      onchange();
    });
  }

  #loadVotes() {
    try {
      const { version, polls, current, archive } = JSON.parse(lectureVotes.get() ?? "{}");
      this.current = current ?? createSitting();
      this.archive = archive ?? [];
      if (version === 1) this.#archiveSitting({ ...createSitting(), polls });
    } catch {}
  }

  #saveVotes() {
    const { current, archive } = this;
    lectureVotes.set(current.polls.length || archive.length ? JSON.stringify({ version: 2, current, archive }) : null);
  }

  /** @param {Sitting} sitting */
  #archiveSitting(sitting) {
    const polls = sitting.polls
      .filter(countVotes)
      .map((poll) => ({ ...poll, ballots: {}, counts: countVotesByChoice(poll) }));
    if (polls.length) this.archive.unshift({ ...sitting, polls });
  }

  #recordActivity() {
    this.current.activeAt = Date.now();
    this.current.startedAt ||= this.current.activeAt;
    this.#saveVotes();
  }

  get answeredPolls() {
    return this.current.polls.filter(countVotes);
  }

  /** Archives the current sitting. Returns the function that resumes it. */
  endSitting() {
    const endedSitting = this.current;
    this.#archiveSitting(endedSitting);
    this.current = createSitting();
    this.#saveVotes();
    return () => {
      this.archive = this.archive.filter(({ startedAt }) => startedAt !== endedSitting.startedAt);
      this.#archiveSitting(this.current);
      this.current = endedSitting;
      this.#recordActivity();
    };
  }

  endExpiredSitting() {
    const { activeAt } = this.current;
    if (activeAt && Date.now() - activeAt > SITTING_TIMEOUT_MS) this.endSitting();
  }

  /**
   * Returns the function that restores `sitting`.
   * @param {Sitting} sitting  An archived sitting.
   */
  deleteSitting(sitting) {
    this.archive = this.archive.filter(({ startedAt }) => startedAt !== sitting.startedAt);
    this.#saveVotes();
    return () => {
      this.archive = [...this.archive, sitting].sort((a, b) => b.startedAt - a.startedAt);
      this.#saveVotes();
    };
  }

  /**
   * Returns the latest poll on `scene` in `lesson`. A scene whose choices have changed counts as a new question.
   * @param {any} lesson
   * @param {any} scene
   */
  findLatestPoll(lesson, scene) {
    return this.#findRounds(lesson, scene).at(-1);
  }

  /** @type {(lesson: any, scene: any) => Poll[]} */
  #findRounds(lesson, scene) {
    /** @param {{text: string}[]} choices */
    const serializeChoices = (choices) => JSON.stringify(choices.map(({ text }) => text));
    return this.current.polls.filter(
      (poll) =>
        poll.lessonId === lesson.id &&
        poll.scene === scene.id &&
        serializeChoices(poll.choices) === serializeChoices(scene.choices),
    );
  }

  /**
   * Opens a new poll on `scene`. Earlier polls keep their tallies.
   * @param {any} lesson
   * @param {any} scene
   */
  openPoll(lesson, scene) {
    const round = this.#findRounds(lesson, scene).length + 1;
    const title = round > 1 ? `${scene.prose.title} (vote ${round})` : scene.prose.title;
    const choices = /** @type {Poll["choices"]} */ (scene.choices).map(({ text, right }) => ({ text, right }));
    const sceneFields = { scene: scene.id, lessonId: lesson.id, lesson: lesson.title, question: scene.prose.question };
    /** @type {Poll} */
    const poll = { id: randomSecret(), ...sceneFields, title, choices, ballots: {} };
    this.current.polls.push(poll);
    this.#recordActivity();
    return poll;
  }

  /**
   * A server that was unreachable when a poll closed kept accepting votes, so later changes are ignored.
   * @param {Record<string, Record<string, number>>} votes  Ballots, by poll.
   */
  addBallots(votes) {
    for (const poll of this.current.polls) {
      const isFinal = Date.now() - (poll.closedAt ?? Infinity) > DELIVERY_TIMEOUT_MS;
      poll.ballots = { ...poll.ballots, ...votes[poll.id], ...(isFinal && poll.ballots) };
    }
    this.#recordActivity();
  }

  /** @param {Poll} poll */
  closePoll(poll) {
    if (poll.closedAt) return;
    poll.closedAt = Date.now();
    this.#recordActivity();
  }
}
