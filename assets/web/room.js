// A student's page: the lecturer's question and lattice, with no session.
import { numberText } from "./util/dom.js";
import { showAttempt } from "./simulation/attempt.js";
import { LatticeScreen } from "./simulation/screen.js";
import { FrameSocket, socketAt } from "./simulation/socket.js";
import { Ballot } from "./room/ballot.js";
import { roomToCopy } from "./storage/slots.js";

const ACKNOWLEDGE_MS = 300; // at a room's rate, the window is long enough for this
const room = location.pathname.split("/").at(-1);
const screen = new LatticeScreen({ showsRate: false });
const STATUS = {
  live: "The lecturer’s lattice, live",
  paused: "The lecturer’s lattice, paused",
  away: "The lecturer’s page is not connected, so this is its last picture",
};
let attempt = null;
let status = "away";
let sizes = "";
let showsLattice = false;
let trouble = "";

function write(id, text) {
  if (document.getElementById(id).textContent !== text) document.getElementById(id).textContent = text;
}

function paint(frame) {
  screen.paint(frame);
  if (attempt && frame.sweep !== (attempt.sweep ??= frame.sweep)) attempt = null;
  screen.mark(attempt);
  document.getElementById("attempt").hidden = !attempt;
  if (frame.view) {
    for (const id of ["temperature", "mu"]) write(id, "");
    sizes = `the simulation “${frame.view}”.`;
    return caption();
  }
  write("temperature", `T = ${numberText(frame.temperature, 3)}`);
  write("mu", `μ = ${numberText(frame.mu, 4)}`);
  const thinned = frame.side < frame.size ? ` To spare the Wi-Fi, you see an even sample of ${frame.side} × ${frame.side}.` : "";
  sizes = `${frame.geometry}, with ${frame.size} × ${frame.size} sites.${thinned}`;
  caption();
}

function caption() {
  write("caption", sizes && status ? `${STATUS[status]}: ${sizes}` : "");
}

// With a lattice in sight, trouble is written over it.
function arrange() {
  const asked = !document.getElementById("ballot").hidden;
  const away = status === "away" && (asked || !showsLattice) && "The lecturer’s page is not connected. Stay on this page, and it will catch up.";
  const idle = !asked && !showsLattice && "You are in the room. The lecturer’s questions will appear here.";
  document.getElementById("watch").hidden = !showsLattice;
  document.getElementById("copy").hidden = !!trouble;
  screen.trouble(trouble);
  write("state", trouble ? (asked || !showsLattice ? trouble : "") : away || idle || "");
  caption();
}

document.getElementById("lattice").append(screen.node);
document.getElementById("readings").append(screen.readings);
document.getElementById("copy").href = `${room}/copy`;
document.getElementById("copy").onclick = () => roomToCopy.set(room);

const ballot = new Ballot(document.getElementById("ballot"), (type, fields) => socket.send(type, fields));
const socket = new FrameSocket(socketAt("../frames"), {
  greeting: () => ({ type: "join", room }),
  hear(message) {
    if (message.type === "attempt") return showAttempt(document.getElementById("attempt"), (attempt = message));
    if (message.type === "status") ({ status, lattice: showsLattice } = message), (trouble = "");
    ballot.handleMessage(message);
    arrange();
  },
  note() {},
  paint,
  trouble(text) {
    if ((trouble = text)) status = null;
    arrange();
  },
}, ACKNOWLEDGE_MS);
