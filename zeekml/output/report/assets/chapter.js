// One step of an incident's story: a server, a scan or a flood, with its evidence.

const FEWEST_TO_CHART = 4, FEWEST_BEATS = 6;

function connectionTable(chapter, connections, incident) {
  const cell = (value, show) => (value === null ? "" : show(value));
  const rows = connections.map((each) => [
    timeBeside(each.time, incident.first),
    incident.victim ? each.source : String(each.sourcePort),
    each.target,
    [each.port, each.service].join(" "),
    OUTCOMES[each.outcome],
    cell(each.duration, howLong),
    inBytes(each.sent),
    inBytes(each.received),
    cell(each.score, (score) => html(each.label ? "mark" : "span", {}, score.toFixed(3))),
    html("div", { class: "said" }, each.said.map((said) => html("p", {}, said)), each.download && html("b", {}, each.download)),
    each.uid,
  ]);
  const headings = ["Time", incident.victim ? "From" : ">From port", "To", "Port", "Result", ">Lasted", ">Sent", ">Received", ">Score", "What", "Uid"];
  const which = chapter.kind === "crowd" ? "An even sample of" : "The first";
  return [
    plainTable(headings, rows, { class: "connections" }),
    hint(connections.length > 1 && "In order of time. ", connections.some(({ label }) => label) && "A marked score was flagged. ",
      connections.length < chapter.total && `${which} ${number(connections.length)} of ${number(chapter.total)}; the Wireshark filter selects all.`),
  ];
}

function exhibitView(exhibit, incident) {
  const connection = connectionOf(exhibit.connection), isMarked = (reason) =>
    exhibit.marks.some((mark) => mark[3] === reason) || exhibit.fields.some((field) => field[2].includes(reason));
  const which = `${timeBeside(connection.time, incident.first)}, ${connection.uid}, score ${exhibit.score.toFixed(3)}`;
  const reasons = exhibit.reasons.map((words, at) =>
    html("li", {}, capital(words), !isMarked(at) && html("span", { class: "hint" }, " (no bytes to mark)")));
  return html("div", { class: "exhibit" },
    html("div", {},
      html("h5", {}, connection.label ? "Why it was flagged " : "One of its connections, not flagged by itself ", html("span", { class: "hint" }, which)),
      reasons.length && html("ol", { class: "reasons" }, reasons),
      conversation(exhibit, connection)),
    html("div", { class: "beside" }, packetsChart(exhibit.packets), sessionImage(exhibit)));
}

function crowdView(chapter, connections, incident) {
  const peersAre = incident.victim ? "sources" : "targets";
  // Where each has one connection, or the logs give no counts, there is no ranking.
  const top = (what, counts, show) => counts.length && (counts[0][1] > 1
    ? plainTable([capital(what), ">Connections"], counts.map(([name, count]) => [show(name), number(count)]))
    : html("dl", {}, html("dt", {}, capital(what)), html("dd", {}, joined(counts.map(([name]) => show(name)), ", "), counts.length >= 10 && ", …")));
  const hasCharts = connections.length >= FEWEST_TO_CHART;
  return html("div", { class: "figures" },
    hasCharts && spreadChart(connections, (each) => (incident.victim ? each.source : each.target), peersAre),
    hasCharts && rateChart(connections, chapter.total),
    html("div", { class: "tops" },
      top(peersAre, chapter.peers, searchLink),
      top("ports", chapter.ports, String),
      top("answered without a reset", chapter.answered, String)));
}

function evidenceOf(chapter, incident) {
  const connections = chapter.connections.map(connectionOf);
  const talks = connections.filter((each) => chapter.kind !== "server" || each.service !== "dns");
  const all = (what, names) => names?.some((name) => !chapter.title.includes(name)) && html("dl", {}, html("dt", {}, what), html("dd", {}, names.join(", ")));
  return [
    all("Addresses", chapter.addresses),
    chapter.kind !== "domain" && all("Names", chapter.names),
    chapter.kind === "crowd" && crowdView(chapter, connections, incident),
    chapter.beats?.length >= (chapter.labels.includes("beacon") ? FEWEST_TO_CHART : FEWEST_BEATS) && html("div", { class: "figures" },
      rhythmChart(chapter.beats), talks.length >= FEWEST_TO_CHART && sizesChart(talks)),
    chapter.exhibit && exhibitView(chapter.exhibit, incident),
    connections.length && (connections.length <= 5
      ? connectionTable(chapter, connections, incident)
      : folded(`List of ${counted(connections.length, "connection")}`, () => connectionTable(chapter, connections, incident), { class: "long" })),
  ];
}

// Other hosts that have evidence about this server, and victims that went on to have incidents of their own.
function spreadOf(chapter, incident) {
  const distinct = (some) => [...grouped(some, (each) => [each.host]).values()].map(([first]) => first);
  const links = (some) => joined([...some.slice(0, 8).map(incidentLink), some.length > 8 && `${number(some.length - 8)} more`], ", ");
  const callers = distinct((incidentsByServer().get(chapter.subject) ?? []).filter((other) => other.host !== incident.host));
  const targets = incident.victim || !chapter.evidence ? [] : [chapter.subject, ...chapter.connections.map((values) => connectionOf(values).target)];
  const later = distinct([...new Set(targets)].flatMap((host) => incidentsByCulprit().get(host) ?? [])
    .filter((other) => other.first >= chapter.first && other.host !== incident.host && isRaised(other)));
  return [
    callers.length && html("p", { class: "spread" }, "Also in the incidents of ", links(callers)),
    later.length && html("p", { class: "spread" }, "Of these hosts, some had incidents of their own afterwards: ", links(later)),
  ];
}

function chapterView(chapter, incident, { isFirst, isOpen }) {
  const [lookup] = chapter.lookups ?? [];
  const words = [lookup && `looked up through ${lookup[1]}`, ...chapter.words].filter(Boolean).join(" · ");
  const standing = chapter.evidence ? isFirst && "first bad contact" : chapter.kind === "other" ? "not flagged" : "only noted";
  const summary = [
    html("span", { class: "subject" }, shortened(chapter.title)), " ", tags(chapter.labels),
    standing && html("span", { class: `tag ${chapter.evidence ? "first" : "plain"}` }, standing),
    html("span", { class: "words" }, words),
  ];
  const details = folded(summary, () => html("div", { class: "evidence" },
    evidenceOf(chapter, incident),
    !chapter.total && hint("These logs do not list its connections. Zeek's conn.log beside them would, and so would ", captureOption(), "."),
    chapter.subject && html("p", { class: "screen hint" }, searchLink(chapter.subject, `Find all incidents with ${shortened(chapter.subject)}`))));
  if (isOpen) details.unfold();
  const kind = chapter.evidence ? "evident" : chapter.notable ? "aside" : "aside extra";
  return html("li", { class: kind },
    html("time", {}, !chapter.timed && "by ", timeBeside(chapter.first, incident.first)),
    html("div", {}, details, spreadOf(chapter, incident)));
}
