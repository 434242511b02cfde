// @ts-check
// Renders the room's dialog: its QR code, the settings that it publishes, and its votes.

import { counted, el } from "../util/dom.js";
import { isLoopback } from "../util/links.js";
import { saveSitting } from "./csv.js";

const ROOM_DESCRIPTION =
  "Students see your lesson’s question and your lattice on their phones, and vote anonymously. " +
  "They cannot steer anything, and they see none of your pictures or text.";
const LOOPBACK_WARNING =
  "Only this computer can open that address. " +
  "Start the server with --address 0.0.0.0 and a --public-url that students can reach.";

/** @type {(label: string, onclick: () => void, classSuffix?: string) => HTMLElement} */
const renderButton = (label, onclick, classSuffix = "") =>
  el(`button.action${classSuffix}`, { type: "button", onclick }, label);

/** @typedef {import("./room_host.js").RoomHost} RoomHost */

/**
 * @param {RoomHost} host
 * @param {import("./votes.js").Sitting} sitting
 */
function createArchiveItem(host, sitting) {
  const date = sitting.startedAt ? new Date(sitting.startedAt) : null;
  const label = date?.toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }) ?? "Undated";
  const fileName = `votes-${label.replace(/\W+/g, "-")}.csv`;
  const buttons = [
    renderButton("CSV", () => saveSitting(sitting, fileName)),
    renderButton("Delete", () => host.deleteSitting(sitting)),
  ];
  return el("div.buttons", {}, el("span", {}, `${label}: ${counted(sitting.polls.length, "question")}`), buttons);
}

/** @param {RoomHost} host */
export function renderVotesSection(host) {
  const { answeredPolls, archive, current } = host.votes;
  const canReopen = host.room && host.poll?.closedAt && !host.lessons.hasRun;
  const buttons = [
    renderButton("Save as CSV", () => saveSitting(current, "votes.csv")),
    canReopen && renderButton("Reopen this vote", () => host.reopenVote()),
    renderButton("Start a new lecture", () => host.startNewSitting()),
  ];
  const summary = el("p", {}, `This sitting has votes on ${counted(answeredPolls.length, "question")}.`);
  const items = archive.map((sitting) => createArchiveItem(host, sitting));
  const archiveSection = el("details", { open: !answeredPolls.length }, el("summary", {}, "Earlier sittings"), items);
  return [
    ...(answeredPolls.length ? [summary, el("div.buttons", {}, buttons)] : []),
    ...(archive.length ? [archiveSection] : []),
  ];
}

/**
 * @param {RoomHost} host
 * @param {{viewerCountLabel: Node, publishedSettings: Node, votesSection: Node}} liveNodes  Updated in the open dialog.
 */
export function renderRoomDialog(host, { viewerCountLabel, publishedSettings, votesSection }) {
  const { room } = host;
  if (host.isOccupied) {
    const takeOverButton = renderButton("Use this tab instead", () => host.requestRoom("host"), ".primary");
    return [el("div", {}, el("p", {}, "Another tab of this browser has your room."), takeOverButton)];
  }
  if (!room) {
    const openButton = renderButton("Open a room", () => host.requestRoom("claim"), ".primary");
    const newLinkButton = host.hasPreviousLink && renderButton("Use a new link", () => host.requestRoom("claim", true));
    const sameLinkNote = host.hasPreviousLink && el("p", {}, "The room will have the same link as before.");
    return [
      el(
        "div",
        {},
        el("p", {}, ROOM_DESCRIPTION),
        sameLinkNote,
        el("div.buttons", {}, openButton, newLinkButton),
        votesSection,
      ),
    ];
  }
  const parts = [
    el("a", { href: room.url, target: "_blank", rel: "noopener" }, room.url),
    isLoopback(room.url) && el("p.room-warning", {}, LOOPBACK_WARNING),
    el("p", { role: "status" }, viewerCountLabel),
    el("p", {}, ROOM_DESCRIPTION),
    publishedSettings,
    votesSection,
    renderButton("Close the room", () => host.closeRoom()),
  ];
  return [el("img", { src: room.image, alt: "QR code of the room's address" }), el("div", {}, parts)];
}
