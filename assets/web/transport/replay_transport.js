// @ts-check
// Answers a figure's messages from precomputed results, in place of a session.
// It serves exported pages, handouts, and the static site until Python has loaded.

/** @import {Message, Reply, Values} from "./protocol.js" */
/** @typedef {{values: Values, result: any, link?: string}} Sample  The result at one value of the slider. */
/** @typedef {{head: Reply, samples: Sample[]}} Archive */
/**
 * @typedef {object} Recording
 * @property {() => Promise<Archive>} loadInitial  Its first sample is displayed when the recording opens.
 * @property {() => Promise<Archive | null>} loadSweep  The samples along the view's slider.
 * @property {(values: Values) => Promise<Archive> | undefined} [loadMove]  The result of a link in a lesson's text.
 */

/** @type {(text: unknown, value: unknown) => boolean} */
export const isSameValue = (text, value) => text === value || (value !== undefined && Number(text) === Number(value));

export class ReplayTransport {
  isIdle = true;
  /** The head of the displayed recording: its view, controls and bridges. */
  head = /** @type {Reply | null} */ (null);
  sample = /** @type {Sample | null} */ (null);
  /** False if the sample is only the nearest one to the requested slider value. */
  isExact = true;
  #recording = /** @type {Recording | null} */ (null);
  #opening = Promise.resolve();
  #requestCount = 0;

  /**
   * @param {(reply: Reply) => void} onreply
   * @param {(link: string) => Recording | undefined} [findRecording]
   */
  constructor(onreply, findRecording = () => undefined) {
    this.onreply = onreply;
    this.findRecording = findRecording;
  }

  /** @param {Message} message */
  async sendMessage({ type, link, values }) {
    if (type === "link") await this.openRecording(this.findRecording(link));
    else if (type === "set") await this.showValues(values);
  }

  isSettingPending() {
    return false;
  }

  close() {
    this.#recording = null;
  }

  /** @param {Recording | undefined} recording */
  openRecording(recording) {
    this.#recording = recording ?? null;
    this.#requestCount += 1;
    const showInitial = (/** @type {Archive} */ { head, samples }) => {
      if (recording !== this.#recording) return;
      this.head = head;
      this.#showSample(samples[0], true, head.view);
    };
    this.#opening = recording?.loadInitial().then(showInitial, () => this.close()) ?? Promise.resolve();
    return this.#opening;
  }

  /**
   * Displays the recorded move with these values, or else the sample nearest to the slider's value.
   * @param {Values} values  A value may also be its text in a link.
   */
  async showValues(values) {
    const requestId = ++this.#requestCount;
    await this.#opening;
    const [recording, slider] = [this.#recording, this.head?.view.slider];
    const move = await recording?.loadMove?.(values);
    const sweep = !move && slider in values ? await recording?.loadSweep() : null;
    if (requestId !== this.#requestCount || recording !== this.#recording) return;
    if (move) this.#showSample(move.samples[0], true);
    if (!sweep) return;
    const isLastStep = this.head?.controls?.[slider]?.kind === "playhead" && Number(values[slider]) < 0;
    const target = isLastStep ? Number.MAX_SAFE_INTEGER : Number(values[slider]);
    /** @param {Sample} sample */
    const getDistance = ({ values: { [slider]: value } }) =>
      isSameValue(values[slider], value) ? 0 : Math.abs(Number(value) - target) || Infinity;
    const nearest = sweep.samples.reduce((best, sample) => (getDistance(sample) < getDistance(best) ? sample : best));
    this.#showSample(nearest, isLastStep || getDistance(nearest) === 0);
  }

  /** @type {(sample: Sample, isExact: boolean, view?: any) => void} */
  #showSample(sample, isExact, view) {
    Object.assign(this, { sample, isExact });
    this.onreply({ ...this.head, view, values: sample.values, result: sample.result });
  }
}
