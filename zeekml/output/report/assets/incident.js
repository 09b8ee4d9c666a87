// An opened incident: why it was raised, its story in order of time, and what to do with it.

const MOST_STOPS = 12;
const section = (heading, ...content) => html("section", {}, html("h4", {}, heading), content);

function reasonsView({ why }) {
  const kinds = why.split(/; (?=also [^:;]*(?::|;|$))/).map((kind) => kind.split("; "));
  return html("ul", { class: "why" }, kinds.map(([lead, ...rest]) =>
    html("li", {}, shortened(lead), rest.length && html("ul", {}, rest.map((part) => html("li", {}, shortened(part)))))));
}

function factsView(incident, file) {
  const peers = counted(file.peerCount, incident.victim ? "source" : "peer");
  const facts = {
    When: `${period(incident.first, incident.last)} (${howLong(incident.last - incident.first)})${incident.open ? ", and still open" : ""}`,
    Connections: `${number(file.counted)}, with ${peers}${incident.count > file.counted ? `; the story has ${number(incident.count)}, with those around them` : ""}`,
    Payload: file.logged && `${inBytes(file.sent)} sent, ${inBytes(file.received)} received, in ${counted(file.packets, "packet")}`,
    Direction: incident.direction,
    "Claims to act for": file.clients.join(", "),
    "ATT&CK": incident.techniques.join(", "),
    Detectors: file.detectors.join(", "),
    "Held back": incident.heldBack && `${counted(incident.heldBack, "notice")}, by the budget`,
    Incident: file.logged ? incident.id : `${incident.id}: it has no row in these logs, so its totals are not known`,
  };
  return html("dl", { class: "facts" }, Object.entries(facts).map(([name, value]) => value && [html("dt", {}, name), html("dd", {}, value)]));
}

// The whole story at a glance. Each stop leads to its step, which is the one in the same place in `steps`.
function routeView(incident, evidence, steps) {
  const stops = evidence.slice(0, MOST_STOPS).map(({ subject, labels, first }, at) => {
    function go() {
      steps[at].querySelector("details").unfold();
      steps[at].querySelector("summary").focus({ preventScroll: true });
      steps[at].scrollIntoView();
    }
    return button([hint(timeBeside(first, incident.first)), shortened(subject) || inWords(labels)], go);
  });
  const more = evidence.length > MOST_STOPS && `${number(evidence.length - MOST_STOPS)} more`;
  return html("nav", { class: "route screen", "aria-label": "Steps" }, joined([...stops, more], " → "));
}

function storyView(incident, { chapters }) {
  const evidence = chapters.filter((chapter) => chapter.evidence);
  const hasRhythm = (chapter) => chapter.labels.includes("beacon") || chapter.words.some((words) => words.startsWith("about every"));
  const opened = [evidence[0], evidence.find(hasRhythm), evidence.find((chapter) => chapter.kind === "crowd")];
  const list = html("ol", { class: "story" }, chapters.map((chapter) =>
    chapterView(chapter, incident, { isFirst: chapter === evidence[0] && evidence.length > 1, isOpen: opened.includes(chapter) })));
  const extras = list.querySelectorAll(".extra").length;
  const box = html("input", { type: "checkbox", onchange: () => list.classList.toggle("all", box.checked) });
  return html("section", {},
    html("div", { class: "heading" },
      html("h4", {}, "What happened"),
      extras && html("label", { class: "hint screen" }, box, ` Show the host's ${counted(extras, "other contact")}`)),
    evidence.length > 1 && routeView(incident, evidence, list.querySelectorAll(".evident")),
    list);
}

function windowsView({ windows, windowCount, window }) {
  const rows = windows.map(([first, last, score, label, reason]) => [period(first, last), score?.toFixed(3), label, reason]);
  return windowCount && section("What the window model saw",
    window ? windowImages(window) : !report.hasCapture && hint("Its pictures need ", captureOption(), "."),
    folded(counted(windowCount, "flagged window"), () => [
      plainTable(["Time", ">Score", "Label", "What its abnormal connections do"], rows),
      windowCount > rows.length && hint(`The first ${rows.length}. All are in zeekml_window.log.`),
    ], { class: "long" }));
}

function actionsView(incident, { wireshark, rules, indicators, logged }) {
  const action = (what, text, note, command) => text && html("div", { class: "action" },
    html("div", { class: "heading" }, html("h5", {}, what), copyButton(text, what)),
    html("pre", { tabindex: 0 }, text),
    hint(note, command && logged && html("code", {}, `zeekml ${command} LOGS ${incident.id}`)));
  const leftOut = indicators.filter(([, why]) => why).map(([value, why]) => `${shortened(value)} (${why})`);
  const kept = indicators.filter(([, why]) => !why).map(([value]) => value);
  return section("What to do with it", html("div", { class: "actions" },
    action("Wireshark filter", wireshark, "It selects all of the incident's connections."),
    action("Indicators", kept.join("\n"), leftOut.length ? `Left out: ${leftOut.slice(0, 5).join(", ")}. ` : "To block, or to hunt for. ", "indicators"),
    rules
      ? action("Allow-list rules", rules.join("\n"), "If it is harmless. ", "allow")
      : action("Allow-list command", `zeekml allow LOGS ${incident.id}`, "If it is harmless. It has too many rules to list here.")));
}

function noticesView({ notices }) {
  const rows = notices.map(([time, note, message, keys]) => [stamp(time), `ZeekML::${note}`, [message, hint(keys)]]);
  return notices.length && folded(counted(notices.length, "notice"), () => plainTable(["Time", "Note", "Message"], rows, { class: "notices" }), { class: "long" });
}

function incidentView(incident) {
  const file = fileOf(incident), link = `${location.href.split("#")[0]}#${encodeURIComponent(incident.id)}`;
  const isFlagged = file.detectors.includes("session");
  return html("article", { "aria-label": `Incident of ${hostOf(incident)}` },
    html("div", { class: "heading" },
      html("h3", {}, `${capital(inWords(incident.labels))} ${incident.victim && incident.host ? "against" : "from"} ${hostOf(incident)}`),
      html("span", { class: "screen" }, html("a", { href: link, class: "permalink" }, "Link"), " ", copyButton(link, "the link", "Copy link"))),
    html("div", { class: "about" }, section("Why", reasonsView(incident)), section("In all", factsView(incident, file))),
    storyView(incident, file),
    isFlagged && !report.hasCapture && hint("What was said, and the session image, need ", captureOption(), "."),
    windowsView(file),
    actionsView(incident, file),
    noticesView(file));
}
