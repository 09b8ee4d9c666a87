"use strict";
// Everything from the logs or the wire enters the page through append(), so it stays text.
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 50;
const byId = (id) => document.getElementById(id);
const when = (ts) => new Date(ts * 1000).toISOString().slice(0, 19).replace("T", " ");
const count = (n, what) => `${n.toLocaleString("en")} ${what}${n === 1 ? "" : "s"}`;
const bytesOf = (text) => Uint8Array.from(atob(text), (c) => c.charCodeAt(0));

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function timeline({ edges, notices, connections }) {
  const most = Math.log1p(Math.max(1, ...connections));
  notices.forEach((here, bin) => {
    const bar = make("div", { className: "connections" });
    bar.style.height = `${(80 * Math.log1p(connections[bin])) / most}%`;
    const mark = make("div", { className: "notices" });
    mark.style.height = here ? "15%" : "0";
    const title = `${when(edges[bin])}: ${count(here, "notice")}, ${count(connections[bin], "flagged connection")}`;
    byId("timeline").append(make("div", { title }, mark, bar));
  });
  if (data.hosts.length) byId("axis").append(...[edges[0], edges.at(-1)].map((ts) => make("span", {}, `${when(ts)} UTC`)));
}

function picture(grey, width, height, caption, className = "") {
  const canvas = make("canvas", { width, height, className });
  const image = new ImageData(width, height);
  for (let at = 0; at < width * height; at++) image.data.set([grey[at] ?? 0, grey[at] ?? 0, grey[at] ?? 0, 255], 4 * at);
  canvas.getContext("2d").putImageData(image, 0, 0);
  return make("figure", {}, canvas, make("figcaption", {}, caption));
}

function hexView(payload, span) {
  const view = make("pre", {});
  const cell = (at, text) => (span && at >= span[0] && at <= span[1] ? make("mark", {}, text) : text);
  const width = innerWidth < 600 ? 8 : 16;
  for (let start = 0; start < payload.length; start += width) {
    const line = [...payload.subarray(start, start + width)];
    view.append(
      `${String(start).padStart(3)}  `,
      ...line.map((byte, i) => cell(start + i, `${byte.toString(16).padStart(2, "0")} `)),
      " ".repeat(3 * (width - line.length) + 1),
      ...line.map((byte, i) => cell(start + i, byte >= 32 && byte < 127 ? String.fromCharCode(byte) : ".")),
      "\n",
    );
  }
  requestAnimationFrame(() => (view.scrollTop = (view.querySelector("mark")?.offsetTop ?? 0) - 30));
  const unmarked = span === null ? "The packet pattern decided, not these bytes" : "The first payload bytes";
  const caption = span ? `Decisive bytes ${span[0]} to ${span[1]} are marked` : unmarked;
  return make("figure", {}, view, make("figcaption", {}, caption));
}

function copyable(heading, text) {
  const code = make("code", {}, text);
  const onclick = () => {
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(text);
  };
  return [make("h3", {}, heading), make("p", { className: "copy" }, code, make("button", { onclick }, "Copy"))];
}

function incidentBody({ note, details, story, wireshark, allow, pictures: { payload, span, channels } }) {
  const pictures = make("div", { className: "pictures" });
  if (payload) pictures.append(picture(bytesOf(payload), 28, 28, "Session image"), hexView(bytesOf(payload), span));
  const captions = ["Values: a row per flow", "Change from flow to flow", "Change from feature to feature"];
  channels?.forEach((channel, i) => pictures.append(picture(bytesOf(channel), 78, 224, captions[i], "channel")));
  return [
    make("p", {}, make("small", {}, `ZeekML::${note} ${details}`)),
    ...(story ? [make("h3", {}, "The whole incident"), make("p", {}, story)] : []),
    ...(wireshark ? copyable("Wireshark filter", wireshark) : []),
    ...(allow ? copyable("Allow-list rules", allow) : []),
    pictures,
  ];
}

function hostBody({ address, connections, strongest }) {
  const onclick = () => {
    byId("filter").value = address;
    byId("filter").dispatchEvent(new Event("input"));
    byId("filter").scrollIntoView();
  };
  const lines = strongest.map(([score, ts, uid, , peer, port, label, server]) =>
    make("p", {}, make("code", {}, `${when(ts)} ${score.toFixed(3)} ${label} ${peer} port ${port} ${server} ${uid}`)));
  const heading = connections ? [make("h3", {}, `Strongest ${strongest.length} of ${count(connections, "flagged connection")}`)] : [];
  return [make("button", { onclick }, "Show its incidents"), ...heading, ...lines];
}

// A sortable list that draws one page of rows at a time, and a row's body when it is opened.
function list(id, items, columns, body, words) {
  let shown = PAGE, order = null;
  const rows = make("div", {});
  const more = make("button", { className: "more", onclick: () => { shown += PAGE; draw(); } });
  const buttons = columns.map(([name, value]) => make("button", {
    onclick({ target }) {
      const sign = target.ariaSort === "descending" ? 1 : -1;
      buttons.forEach((button) => (button.ariaSort = null));
      target.ariaSort = sign > 0 ? "ascending" : "descending";
      order = (a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b)));
      draw();
    },
  }, name));
  const searchable = new Map(items.map((item) => [item, words(item).join(" ").toLowerCase()]));

  function row(item) {
    const cells = columns.map(([, value, show = String]) => make("span", {}, show(value(item))));
    const details = make("details", {}, make("summary", {}, ...cells));
    details.addEventListener("toggle", () => details.append(make("div", { className: "body" }, ...body(item))), { once: true });
    return details;
  }

  function draw() {
    const wanted = byId("filter").value.toLowerCase().split(/\s+/);
    const whole = wanted.map((word) => (/^(\d+\.){3}\d+$/.test(word) ? ` ${word} ` : word));
    const matching = items.filter((item) => whole.every((word) => ` ${searchable.get(item)} `.includes(word)));
    if (order) matching.sort(order);
    rows.replaceChildren(...(matching.length ? matching.slice(0, shown).map(row) : [make("p", {}, "None.")]));
    more.hidden = matching.length <= shown;
    more.textContent = `Show more (${(matching.length - shown).toLocaleString("en")} left)`;
  }

  byId(id).append(make("div", { className: "head" }, ...buttons), rows, more);
  byId("filter").addEventListener("input", () => { shown = PAGE; draw(); });
  draw();
}

const flagged = data.timeline.connections.reduce((a, b) => a + b, 0);
const totals = [count(data.notices.length, "notice"), count(flagged, "flagged connection"), count(data.hosts.length, "host")];
byId("summary").append(`${data.title}: ${totals.join(", ")}`);
byId("health").append(...data.health.slice(-20).map((n) => make("li", {}, `${when(n.ts)} ${n.note}: ${n.msg}`)));
timeline(data.timeline);
list("incidents", data.notices, [
  ["Time (UTC)", (n) => n.ts, when],
  ["Host", (n) => n.src ?? (n.dst ? `${n.dst} (victim)` : "outside hosts")],
  ["Label", (n) => `${n.label} ${n.severity}`.trim()],
  ["Score", (n) => n.score, (score) => score.toFixed(3)],
  ["Reason", (n) => n.msg],
], incidentBody, (n) => [n.src, n.dst, n.note, n.msg, n.story, n.details]);
list("hosts", data.hosts, [
  ["Host", (h) => h.address],
  ["Notices", (h) => h.notices],
  ["Connections", (h) => h.connections],
  ["Windows", (h) => h.windows],
  ["Top score", (h) => h.score, (score) => score.toFixed(3)],
], hostBody, (h) => [h.address, ...h.strongest.flatMap((connection) => connection.slice(4))]);
