// Joins the controls to the reader's choice, and draws what that leaves.

const MOST_PRINTED = 10;
let shown = [];

const severityButtons = SEVERITIES.map((severity) =>
  button("", () => choose({ severity: toggled(state.severity, severity) }), { class: severity }));
const viewButtons = ["incidents", "servers"].map((view) => button(capital(view), () => choose({ view, sort: "" }), { "data-view": view }));

function drawControls(found) {
  if (byId("search").value !== state.q) byId("search").value = state.q;
  ["from", "to"].forEach((end, at) => {
    byId(end).value = state[end] && stamp(+state[end]);
    byId(end).placeholder = report.period ? stamp(report.period[at]) : "YYYY-MM-DD hh:mm:ss";
    byId(end).removeAttribute("aria-invalid");
  });
  SEVERITIES.forEach((severity, at) => {
    severityButtons[at].textContent = `${capital(severity)} ${number(found.filter((each) => each.severity === severity).length)}`;
    severityButtons[at].setAttribute("aria-pressed", listOf(state.severity).includes(severity));
  });
  const isServers = state.view === "servers";
  viewButtons.forEach((each, at) => each.setAttribute("aria-pressed", Boolean(at) === isServers));
  [byId("incidents").hidden, byId("servers").hidden] = [isServers, !isServers];
  byId("clear").disabled = ["q", "severity", "from", "to"].every((name) => state[name] === USUAL[name]);

  const hidden = found.length - shown.length;
  const filters = [state.q && `matching ${state.q}`, state.from && `from ${stamp(+state.from)}`, state.to && `to ${stamp(+state.to)}`];
  replace(byId("status"), joined([`${number(shown.length)} of ${counted(incidents.length, "incident")}`, ...filters], " "),
    hidden && `; ${number(hidden)} of another severity`);
}

function draw() {
  if (!incidents.length) return;
  const found = matching(), severities = listOf(state.severity);
  shown = found.filter((incident) => severities.includes(incident.severity));
  drawControls(found);
  drawTimeline(shown);
  if (state.view === "servers") drawServers(serversOf(shown));
  else drawIncidents(shown);
}

// A time of day alone is on the report's first day.
function chooseTime({ target }) {
  const [, day, time] = /^(\d{4}-\d\d-\d\d)?[ T]?(\d\d:\d\d(?::\d\d)?)?Z?$/.exec(target.value.trim()) ?? [];
  const edge = target.id === "to" ? "23:59:59" : "00:00:00";
  const seconds = Date.parse(`${day ?? stamp(report.period?.[0] ?? 0).slice(0, 10)}T${time ?? edge}Z`) / 1000;
  if (!target.value.trim()) choose({ [target.id]: "" });
  else if ((day || time) && seconds >= 0) choose({ [target.id]: String(seconds) });
  else target.setAttribute("aria-invalid", true);
}

function onKey(event) {
  if (event.target.matches("input:not([type=checkbox])") || event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { j: 1, k: -1 }[event.key], openers = [...document.querySelectorAll(".opener")];
  if (event.key === "/") byId("search").focus();
  else if (step) openers[Math.max(openers.findIndex((each) => each.closest("tbody").contains(event.target)) + step, 0)]?.focus();
  else return;
  event.preventDefault();
}

// Paper gets the open incidents, or else the most urgent, with the evidence of their first steps unfolded.
function preparePrint() {
  if (!state.open && state.view !== "servers") drawIncidents(shown, shown.slice(0, MOST_PRINTED).map(({ id }) => id));
  const steps = [...document.querySelectorAll(".open .story")].flatMap((story) => [...story.querySelectorAll(".evident > div > details")].slice(0, MOST_PRINTED));
  const folds = steps.filter((details) => !details.open);
  folds.forEach((details) => details.unfold());
  byId("glossary").open = true;
  addEventListener("afterprint", () => {
    [...folds, byId("glossary")].forEach((details) => (details.open = false));
    draw();
  }, { once: true });
}

function listen() {
  // All the letters that are typed in one go are one step in the browser's history.
  let typed = null;
  byId("search").addEventListener("input", ({ target }) => {
    choose({ q: target.value }, { isSmall: typed === location.hash });
    typed = location.hash;
  });
  byId("search").addEventListener("change", () => (typed = null));
  for (const end of ["from", "to"]) byId(end).addEventListener("change", chooseTime);
  byId("clear").addEventListener("click", () => choose({ ...USUAL, view: state.view, sort: state.sort, open: state.open }));
  addEventListener("keydown", onKey);
  addEventListener("hashchange", readAddress);
  addEventListener("pageshow", ({ persisted }) => persisted && readAddress());
  addEventListener("resize", () => incidents.length && drawTimeline(shown));
  addEventListener("beforeprint", preparePrint);
}

byId("severities").append(...severityButtons);
byId("views").append(...viewButtons);
listeners.push(draw);
drawOverview();
listen();
readAddress();
if (/^#\w+$/.test(location.hash)) byId("filters").scrollIntoView();
