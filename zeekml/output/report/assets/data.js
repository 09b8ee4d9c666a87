// The data that zeekml/output/report/data.py wrote. An incident's file is parsed when it is opened.

const report = JSON.parse(byId("overview").textContent);
const incidents = report.incidents;
incidents.forEach((incident, rank) => (incident.rank = rank));
const incidentsById = new Map(incidents.map((incident) => [incident.id, incident]));

const SEVERITIES = ["high", "medium", "low"];
const CONNECTION = "time uid source sourcePort target port service outcome duration sent received score label download said";

const isRaised = (incident) => incident.severity !== "low";
const hostOf = (incident) => (incident.host || "outside scanners") + (incident.vlan && ` on VLAN ${incident.vlan}`);
const connectionOf = (values) => Object.fromEntries(CONNECTION.split(" ").map((name, at) => [name, values[at]]));

function once(make) {
  let made;
  return () => (made ??= make());
}

function grouped(items, keysOf) {
  const groups = new Map();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}

const files = once(() => byId("files").textContent.split("\n"));
const fileOf = (incident) => JSON.parse(files()[incident.rank]);

const incidentsByCulprit = once(() => grouped(incidents, ({ host, victim }) => (victim ? [] : [host])));
const incidentsByServer = once(() => grouped(incidents, ({ servers }) => servers.map(([subject]) => subject)));
