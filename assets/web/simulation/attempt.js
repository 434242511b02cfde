// One Metropolis attempt, magnified. Every number comes from the server.
import { el, numberText } from "../util/dom.js";
import { fixed } from "./screen.js";

function shape(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

const signed = (value) => (value > 0 ? "+" : "") + numberText(value, 3);

function loupe({ around, delta_n: change, accepted }) {
  const svg = shape("svg", { viewBox: "-2.9 -2.9 5.8 5.8", class: "loupe", "aria-hidden": true });
  for (const [x, y, occupied, bonded] of around) {
    if (bonded) svg.append(shape("line", { x2: x, y2: y, class: occupied ? "bond" : "no-bond" }));
  }
  for (const [cx, cy, occupied, bonded] of around) {
    const kind = `${occupied ? "particle" : "vacancy"} ${bonded ? "" : "far"}`;
    svg.append(shape("circle", { cx, cy, r: occupied ? 0.32 : 0.08, class: kind }));
  }
  const fate = `${change > 0 ? "arriving" : "leaving"} ${accepted ? "accepted" : ""}`;
  svg.append(shape("circle", { r: 0.46, class: "chosen" }), shape("circle", { r: 0.32, class: `particle ${fate}` }));
  return svg;
}

export function showAttempt(holder, attempt) {
  const { site, neighbours, delta_n: change, delta_e: energy, cost, probability, draw, accepted } = attempt;
  const line = (name, value, colour = "ink") => [el("dt", {}, name), el("dd", { style: `color:var(--${colour})` }, value)];
  const chance = probability < 0.001 && probability > 0 ? probability.toExponential(1).replace("-", "−") : fixed(probability);
  holder.replaceChildren(el("div.attempt", { "data-accepted": String(accepted) }, loupe(attempt), el("div", {},
    el("p", {}, `${change > 0 ? "Add" : "Remove"} a particle at (${site.join(", ")})?`),
    el("dl", {},
      line("Occupied neighbours", neighbours.toLocaleString("en")),
      line("Change in particles, ΔN", signed(change)),
      line("Change in energy, ΔH", signed(energy), "energy"),
      line("Cost, ΔH − μΔN", signed(Number(cost.toFixed(9)))),
      line("Acceptance probability", chance, "weight"),
      line("Random draw", fixed(draw))),
    el("div.odds", { style: `--chance:${100 * probability}%;--draw:${100 * draw}%` }),
    el("p.verdict", {}, accepted ? "The draw is below the probability: accepted." : "The draw is too high: rejected."))));
}
