// The top of the page: the verdict, what was covered, and the hosts to look at first.

const CARDS = 6;

function verdict(culprits, others) {
  if (culprits.length) return `${counted(culprits.length, "host")} to look at`;
  if (others.length) return `${counted(others.length, "attack")} by many hosts`;
  if (report.connections === 0) return "No traffic was seen";
  if (report.blind) return "No notices, but no payload was scored";
  return report.warnings.length || report.connections === null ? "No notices, but not all may have been seen" : "No notices";
}

function card([incident, ...more]) {
  const { id, severity, labels, contact, why, servers, direction } = incident;
  const [title, time, isTimed] = contact ?? [];
  // The reason begins with the strongest connection's server, and ends with totals.
  const parts = why.split("; also ")[0].split("; ");
  const namesServer = /^\S+ (to|for) /.test(parts[0]);
  const reasons = namesServer ? parts.slice(1).filter((part) => !/^(the other |[\d,]+ connections\b)/.test(part)) : parts;
  const later = servers.length > 1 && `, then ${counted(servers.length - 1, "more server")}`;
  const chosen = more.length ? { q: `host:${incident.host}`, open: id } : onlyIncident(id);
  return linkTo(chosen, { class: `card ${severity}` },
    html("span", { class: "heading" }, html("b", {}, hostOf(incident)), badge(severity)),
    html("span", { class: "kind" }, capital(inWords(labels)), direction === "inbound" && ", from outside", more.length && `; ${counted(more.length, "more incident")}`),
    html("span", { class: "clamped" }, shortened(reasons.length ? capital(reasons.join("; ")) : why)),
    contact && html("span", { class: "hint" }, `${isTimed ? "From" : "By"} ${shortTime(time)}: ${shortened(title)}`, later));
}

function drawOverview() {
  const raised = incidents.filter(isRaised), low = incidents.length - raised.length;
  const culprits = [...grouped(raised, (each) => (each.victim ? [] : [hostOf(each)])).values()];
  const others = raised.filter((incident) => incident.victim);
  document.title = `${report.title} - zeekml report`;
  byId("title").append(report.title);
  byId("verdict").append(verdict(culprits, others));
  const [first, last] = report.period ?? [];
  fill(byId("coverage"), {}, [report.period && `${period(first, last)} UTC (${howLong(last - first)}). `, report.summary]);
  fill(byId("warnings"), {}, report.warnings.map((warning) => html("li", {}, capital(warning))));

  const attacks = others.slice(0, CARDS).map((each) => [incidentLink(each), ` (${inWords(each.labels)})`]);
  const notes = [
    culprits.length > CARDS && `${counted(culprits.length - CARDS, "more host")} in the list below.`,
    others.length && ["Attacks by many hosts: ", joined([...attacks, others.length > CARDS && `${number(others.length - CARDS)} more`], ", "), "."],
    low && [linkTo({ severity: "low" }, {}, counted(low, "low incident")), " to hunt through."],
    incidents.length && !report.hasCapture && ["Payload and pictures need ", captureOption(), "."],
  ];
  replace(byId("start"), culprits.length && html("div", { class: "cards" }, culprits.slice(0, CARDS).map(card)), hint(joined(notes, " ")));
  byId("work").hidden = !incidents.length;
  const sources = ["zeekml's logs", report.hasConnLog && "Zeek's own logs", report.hasCapture && "the capture"];
  const payload = report.hasCapture ? "This file holds payload." : "Without --capture, this file holds no payload but servers' names.";
  byId("colophon").append(`Made by zeekml ${report.version} from ${new Intl.ListFormat("en").format(sources.filter(Boolean))}. All times are UTC. ${payload}`);
}
