// The two lists: of incidents, and of their servers.

const shortTime = (time) => (report.period && isSameDay(...report.period) ? clock(time) : stamp(time));

// `low` incidents would match but for their severity.
function nothingFound(low) {
  if (low && !listOf(state.severity).includes("low")) {
    return ["Only low incidents match. ", button(`Show ${counted(low, "low incident")}`, () => choose({ severity: toggled(state.severity, "low") }))];
  }
  return ["Nothing matches. ", button("Clear the filters", () => choose(USUAL))];
}

const whenEmpty = () => nothingFound(matching().filter((incident) => !isRaised(incident)).length);

const drawIncidents = sortableTable(byId("incidents"), {
  columns: [
    { name: "Severity", cell: ({ severity }) => badge(severity), key: ({ rank }) => rank },
    {
      name: "Host",
      cell: (each) => [html("b", {}, hostOf(each)), each.victim && each.host && html("span", { class: "hint" }, " victim")],
      key: ({ host }) => sortKey(host),
    },
    {
      name: "What",
      cell: ({ labels, heldBack, why }) => html("div", { class: "clamped" },
        tags(labels), heldBack && html("span", { class: "tag plain" }, `${counted(heldBack, "notice")} held back`), shortened(why)),
      key: ({ labels }) => labels.join(),
    },
    { name: "Began", cell: ({ first }) => shortTime(first), key: ({ first }) => first },
    { name: "Lasted", cell: ({ first, last }) => howLong(last - first), key: ({ first, last }) => last - first, descends: true },
    { name: "Connections", cell: ({ count }) => number(count), key: ({ count }) => count, descends: true },
  ],
  idOf: ({ id }) => id,
  body: incidentView,
  whenEmpty,
});

const drawServers = sortableTable(byId("servers"), {
  columns: [
    { name: "Server", cell: ({ subject }) => html("b", {}, searchLink(subject, shortened(subject))), key: ({ subject }) => sortKey(subject) },
    { name: "Addresses", cell: ({ addresses }) => addresses.join(", "), key: ({ addresses }) => sortKey(addresses[0] ?? "") },
    { name: "Labels", cell: ({ labels }) => tags(labels), key: ({ labels }) => labels.join() },
    { name: "Began", cell: ({ first }) => shortTime(first), key: ({ first }) => first },
    {
      name: "Hosts",
      cell: ({ callers }) => joined([...callers.slice(0, 4).map(incidentLink), callers.length > 4 && `${number(callers.length - 4)} more`], ", "),
      key: ({ callers }) => callers.length,
      descends: true,
    },
  ],
  idOf: ({ subject }) => subject,
  whenEmpty: () => (matching().some(isRaised) ? "These incidents have no servers." : whenEmpty()),
});

// Those that several hosts called come first.
function serversOf(shown) {
  const contacts = shown.flatMap((incident) => incident.servers.map(([subject, addresses, first, labels]) => ({ incident, subject, addresses, first, labels })));
  return [...grouped(contacts, ({ subject }) => [subject])].map(([subject, some]) => ({
    subject,
    addresses: [...new Set(some.flatMap(({ addresses }) => addresses))].filter((address) => address !== subject).slice(0, 6),
    labels: [...new Set(some.flatMap(({ labels }) => labels))],
    first: extent(some.map(({ first }) => first))[0],
    callers: [...grouped(some, ({ incident }) => [incident.host]).values()].map(([{ incident }]) => incident),
  })).sort((one, other) => other.callers.length - one.callers.length);
}
