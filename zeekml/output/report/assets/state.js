// What the reader has chosen. It lives in the page's address, so Back, reloading and links all keep it.

const USUAL = { q: "", severity: "high,medium", from: "", to: "", view: "incidents", sort: "", open: "" };
const state = { ...USUAL };
const listeners = [];

// An incident's id alone is a link to it.
function readAddress() {
  const hash = location.hash.slice(1);
  const chosen = /^\w+$/.test(hash) ? onlyIncident(hash) : Object.fromEntries(new URLSearchParams(hash));
  for (const key in USUAL) state[key] = chosen[key] ?? USUAL[key];
  for (const key of ["from", "to"]) if (!/^\d{1,10}$/.test(state[key])) state[key] = "";
  listeners.forEach((listener) => listener());
}

function addressOf(chosen) {
  const unusual = Object.entries(chosen).filter(([key, value]) => value !== USUAL[key]);
  return `#${new URLSearchParams(unusual)}`;
}

// A small change, such as one more letter, does not get a step of its own in the browser's history.
function choose(changes, { isSmall = false } = {}) {
  history[isSmall ? "replaceState" : "pushState"](null, "", addressOf({ ...state, ...changes }));
  readAddress();
}

const listOf = (text) => text.split(",").filter(Boolean);
const toggled = (text, item) =>
  (listOf(text).includes(item) ? listOf(text).filter((each) => each !== item) : [...listOf(text), item]).join(",");
const onlyIncident = (id) => ({ q: id, severity: SEVERITIES.join(","), open: id });

// A link to another choice, which also brings the list into view.
function linkTo(chosen, attributes, ...children) {
  function onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose({ ...USUAL, ...chosen });
    byId("filters").scrollIntoView();
  }
  return html("a", { href: addressOf(chosen), onclick, ...attributes }, children);
}

const searchLink = (q, text = q) =>
  linkTo({ q, severity: SEVERITIES.join(",") }, { title: "Find all incidents with it" }, text);
const incidentLink = (incident) => linkTo(onlyIncident(incident.id), {}, hostOf(incident));
