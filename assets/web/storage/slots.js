// Small things that the browser remembers. A value that storage refuses stays in memory until the page closes.

import { requestPersistence } from "./eviction.js";

const unsaved = new Map();

// `work` names the user's work that the slot holds. If it cannot be saved, the window gets a "storagefailure" event.
function slot(storage, key, work = "") {
  return {
    get() {
      if (unsaved.has(key)) return unsaved.get(key);
      try {
        return window[storage].getItem(key);
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        if (value) window[storage].setItem(key, value);
        else window[storage].removeItem(key);
        unsaved.delete(key);
        if (value && work) requestPersistence();
      } catch {
        const isFirstFailure = !unsaved.has(key);
        unsaved.set(key, value || null);
        if (value && work && isFirstFailure) dispatchEvent(new CustomEvent("storagefailure", { detail: work }));
      }
    },
  };
}

export const chosenTheme = slot("localStorage", "gibbslab.theme");
export const roomKey = slot("localStorage", "gibbslab.room-key");
export const hostedRoom = slot("sessionStorage", "gibbslab.room");
export const lectureVotes = slot("localStorage", "gibbslab.votes", "the room’s votes. Save them as CSV under Room");
export const ownBallots = slot("localStorage", "gibbslab.ballots");
export const slideStep = slot("sessionStorage", "gibbslab.slide");
export const heldVersions = slot("sessionStorage", "gibbslab.versions");
export const linkBeforeLesson = slot("sessionStorage", "gibbslab.before-lesson");
export const lessonProgress = slot("localStorage", "gibbslab.progress", "your answers");
export const editorPlace = slot("sessionStorage", "gibbslab.editor");
export const draftOf = (key) => slot("sessionStorage", `gibbslab.draft.${key}`, "the text that you typed");
export const latticesOfTab = (name) => slot("sessionStorage", `gibbslab.lattices.${name}`);
export const paintedLattices = slot("localStorage", "gibbslab.painted", "the lattice that you painted");
export const articlePosition = slot("sessionStorage", "gibbslab.article");
export const roomToCopy = slot("sessionStorage", "gibbslab.copy");

// A random name for this browser, so that the server can give all its tabs one share of the time.
export function visitorId() {
  const kept = slot("localStorage", "gibbslab.visitor");
  if (!kept.get()) kept.set(crypto.getRandomValues(new Uint32Array(3)).join("-"));
  return kept.get() ?? "";
}
