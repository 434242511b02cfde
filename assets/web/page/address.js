// The page's own URL. Opening a view or a scene is a step of the history; a control only rewrites it.

const LESSON_KEYS = ["lesson", "scene", "reached"];
const PAGE_KEYS = ["embed", "present", "theme", "article", ...LESSON_KEYS];
// Safari allows 100 writes in 30 seconds. So a short run is written at once, and a long one is paced.
const WRITE_MS = 400;
const BURST = 20;
const OURS = { gibbslab: true }; // an entry without this mark was typed into the address bar
const query = new URLSearchParams(location.search);

export const pageKeys = Object.fromEntries(PAGE_KEYS.filter((key) => query.has(key)).map((key) => [key, query.get(key)]));
// An address with no settings is the Start page. Sites that link here add keys of their own.
const UNSETTING = /^(utm_|fbclid|gclid|article$)/;
function addressed() {
  const bare = [...new URLSearchParams(location.search).keys()].every((key) => UNSETTING.test(key)) && !location.hash.includes("=");
  return bare ? "?tab=start" : location.search + location.hash;
}
let labLink = addressed();
let wanted = labLink;
let timer = null;
let busyUntil = 0;

export function withKeys(keys, link = labLink) {
  const [settings, ...fragment] = link.split("#");
  const extra = new URLSearchParams(Object.entries(keys).filter(([, value]) => value != null)).toString();
  const base = settings.slice(1).split("&").filter((pair) => pair && !PAGE_KEYS.includes(pair.split("=")[0]));
  return [`?${[...base, extra].filter(Boolean).join("&")}`, ...fragment].join("#");
}

export const currentLink = () => labLink;

function flush() {
  timer = clearTimeout(timer);
  if (wanted === location.search + location.hash && history.state) return;
  history.replaceState(OURS, "", wanted);
  busyUntil = Math.max(busyUntil, performance.now()) + WRITE_MS;
  const wait = busyUntil - performance.now() - BURST * WRITE_MS;
  if (wait > 0) timer = setTimeout(flush, wait);
}

export function writeAddress(link = labLink) {
  wanted = withKeys(pageKeys, (labLink = link));
  if (!timer) flush();
}

// A frame shares its history with the page around it, so there nothing is added.
export function pushAddress(link) {
  if (window === top) {
    flush();
    history.pushState(OURS, "", withKeys(pageKeys, link));
  }
  writeAddress(link);
}

// After Back or Forward. `onarrive` hears whether only the named tab is to change.
export function watchHistory(onarrive) {
  addEventListener("popstate", ({ state }) => {
    timer = clearTimeout(timer);
    wanted = labLink = addressed();
    const arrived = new URLSearchParams(location.search);
    const sameScene = ["lesson", "scene"].every((key) => String(pageKeys[key] ?? null) === String(arrived.get(key)));
    for (const key of [...LESSON_KEYS, "article"]) pageKeys[key] = arrived.get(key);
    onarrive(Boolean(state) && sameScene);
  });
}
