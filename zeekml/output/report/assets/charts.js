// Small charts of an incident's evidence.

const TIME_STEPS = [0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, DAY];
const FEW_PORTS = 10;
const CHART = { width: 440, height: 170, right: 26, top: 10, bottom: 22 };

const extent = (values) => values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
const timeStep = (least) => TIME_STEPS.find((step) => step >= least) ?? Math.ceil(least / DAY) * DAY;

function median(values) {
  const sorted = [...values].sort(compare);
  return (sorted[values.length >> 1] + sorted[(values.length - 1) >> 1]) / 2;
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step - 1e-6), count = Math.floor(high / step + 1e-6) - first + 1;
  return Array.from({ length: Math.max(count, 0) }, (_, at) => (first + at) * step);
}

// An axis has its two ends, and ticks that are each a value and its words.
function timeAxis(first, last, most = 4) {
  const [low, high] = last - first < 0.02 ? [first - 0.01, last + 0.01] : [first, last];
  const step = timeStep((high - low) / most);
  function words(time) {
    if (step >= DAY || (time % DAY === 0 && step >= 60)) return stamp(time).slice(0, 10);
    return step >= 60 ? clock(time).slice(0, 5) : clock(time + 1e-4) + (step < 1 ? ((time + 1e-4) % 1).toFixed(2).slice(1) : "");
  }
  return { low, high, ticks: multiples(low, high, step).map((time) => [time, words(time)]) };
}

function numberAxis(low, high, words = number) {
  const least = Math.max((high - low) / 5, 1), power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].find((factor) => factor * power >= least) * power;
  return { low, high: Math.max(high, low + 1), ticks: multiples(low, high, step).map((value) => [value, words(value)]) };
}

// The names have the places 0, 1, 2 and so on.
function namesAxis(names, most) {
  const count = Math.min(most, names.length);
  const places = Array.from({ length: count }, (_, at) => Math.round((at * (names.length - 1)) / Math.max(count - 1, 1)));
  const ticks = places.map((place) => [place, names[place].length > 16 ? `…${names[place].slice(-15)}` : names[place]]);
  return { low: -0.5, high: names.length - 0.5, ticks };
}

// `draw` gets a function for each axis, from a value to its place.
function chart(label, across, up, draw) {
  const { width, height, right, top, bottom } = CHART, inset = 6;
  const left = 12 + 6.4 * Math.max(4, ...up.ticks.map(([, words]) => words.length));
  const x = (value) => left + inset + ((value - across.low) / (across.high - across.low)) * (width - left - right - 2 * inset);
  const y = (value) => height - bottom - ((value - up.low) / (up.high - up.low)) * (height - top - bottom);
  return svg("svg", { class: "chart", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    up.ticks.map(([value, words]) => [
      svg("line", { class: "grid", x1: left, x2: width - right, y1: y(value), y2: y(value) }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, words),
    ]),
    across.ticks.map(([value, words]) => [
      svg("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: height - bottom + 3 }),
      svg("text", { x: Math.min(x(value), width - 3.2 * words.length), y: height - 5, "text-anchor": "middle" }, words),
    ]),
    draw(x, y));
}

const dot = (cx, cy, kind, words, r = 3) => svg("circle", { cx, cy, r, class: kind }, svg("title", {}, words));
const stick = (x, y1, y2, kind, words, width = 3) =>
  svg("rect", { x: x - width / 2, width, y: Math.min(y1, y2), height: Math.max(Math.abs(y1 - y2), 1), class: kind }, svg("title", {}, words));
const key = (kind, words) => html("span", { class: `key ${kind}` }, words);

function rhythmChart(beats) {
  const intervals = beats.slice(1).map((time, at) => time - beats[at]);
  const usual = median(intervals), high = Math.min(extent(intervals)[1], 4 * usual) * 1.2;
  const up = { low: 0, high, ticks: multiples(0, high, timeStep(high / 4)).map((value) => [value, howLong(value)]) };
  const drawn = chart("Intervals over time", timeAxis(beats[0], beats.at(-1)), up, (x, y) => [
    svg("line", { class: "usual", x1: x(beats[0]), x2: x(beats.at(-1)), y1: y(usual), y2: y(usual) }),
    intervals.map((interval, at) => {
      const words = `${clock(beats[at + 1])}, after ${howLong(interval)}`;
      return dot(x(beats[at + 1]), y(Math.min(interval, high)), interval > high ? "beyond" : "sent", words);
    }),
  ]);
  const beyond = intervals.some((interval) => interval > high) && " Rings are off the scale.";
  return figure(drawn, html("b", {}, "Rhythm. "), `The time since the contact before; the median is ${howLong(usual)}. A timer keeps to the line.`, beyond);
}

// What the host sent goes up from the middle, and what it received goes down. Each half has its own scale.
function bothWays(label, across, items) {
  const [sent, received] = ["sent", "received"].map((way) => extent(items.map((item) => item[way]))[1]);
  const up = { low: -1.1, high: 1.1, ticks: [[1, sent ? inBytes(sent) : ""], [0, "0"], [-1, received ? inBytes(received) : ""]] };
  const width = Math.min(Math.max(200 / items.length, 1.5), 6);
  return chart(label, across, up, (x, y) => items.map((item) => [
    item.sent > 0 && stick(x(item.at), y(0), y(item.sent / sent), "sent", item.words, width),
    item.received > 0 && stick(x(item.at), y(0), y(-item.received / received), "received", item.words, width),
    !item.sent && !item.received && dot(x(item.at), y(0), "quiet", item.words, 2),
  ]));
}

function sizesChart(connections) {
  const items = connections.map(({ time, sent, received }) =>
    ({ at: time, sent, received, words: `${clock(time)}: ${inBytes(sent)} sent, ${inBytes(received)} received` }));
  const drawn = bothWays("Sizes over time", timeAxis(items[0].at, items.at(-1).at), items);
  return figure(drawn, html("b", {}, "Sizes. "), "Each connection's payload, ", key("sent", "sent"), " and ", key("received", "received"), ".");
}

function packetsChart(packets) {
  let time = 0;
  const items = packets.map(([direction, size, gap], at) => {
    time += gap;
    const words = `Packet ${at + 1}: ${counted(size, "byte")}, ${howLong(gap)} after the one before`;
    return { at, time, sent: direction > 0 ? size : 0, received: direction < 0 ? size : 0, words };
  });
  const drawn = bothWays("Sizes and timing of the packets", namesAxis(items.map((item) => howLong(item.time)), 5), items);
  const ways = [key("sent", "sent"), " and ", key("received", "received")];
  return figure(drawn, html("b", {}, "Sizes and timing. "), "The first packets in order, ", ways, ", with the time since the first. Dots carry no payload.");
}

// Ports against hosts. Where there is only one of either, the other goes against time.
function spreadChart(connections, peerOf, peersAre) {
  const peers = [...new Set(connections.map(peerOf))].map((peer) => [sortKey(peer), peer]).sort().map(([, peer]) => peer);
  const places = new Map(peers.map((peer, place) => [peer, place]));
  const portOf = (each) => parseInt(each.port) || 0, [lowest, highest] = extent(connections.map(portOf));
  const tried = [...new Set(connections.map(portOf))].sort(compare), margin = (highest - lowest) / 20;
  const ports = tried.length <= FEW_PORTS
    ? ["Ports", (each) => tried.indexOf(portOf(each)), namesAxis(tried.map(String), FEW_PORTS)]
    : ["Ports", portOf, { ...numberAxis(lowest, highest, String), low: lowest - margin, high: highest + margin }];
  const hosts = (most) => [peersAre, (each) => places.get(peerOf(each)), namesAxis(peers, most)];
  const times = ["time", (each) => each.time, timeAxis(connections[0].time, connections.at(-1).time)];
  if (peers.length === 1 && lowest === highest) return null;
  const [up, across] = lowest === highest ? [hosts(5), times] : [ports, peers.length > 1 ? hosts(3) : times];
  const label = `${capital(up[0])} against ${across[0]}`;
  const drawn = chart(label, across[2], up[2], (x, y) => connections.map((each) => {
    const words = `${clock(each.time)} ${peerOf(each)} ${each.port}, ${OUTCOMES[each.outcome] ?? "flagged"}`;
    return dot(x(across[1](each)), y(up[1](each)), `outcome${each.outcome}`, words, connections.length > 100 ? 1.8 : 3);
  }));
  const keys = OUTCOMES.map((words, at) => connections.some((each) => each.outcome === at) && key(`outcome${at}`, words));
  return figure(drawn, html("b", {}, `${label}. `), "A dot for each connection: ", joined(keys, ", "), ".");
}

// `connections` are an even sample of `total`.
function rateChart(connections, total) {
  const first = connections[0].time, last = connections.at(-1).time, step = timeStep((last - first) / 50);
  const bins = [...grouped(connections, ({ time }) => [Math.floor(time / step)])]
    .map(([bin, some]) => [(bin + 0.5) * step, (some.length * total) / connections.length]);
  const across = timeAxis(bins[0][0] - step, bins.at(-1)[0] + step);
  const drawn = chart("Connections over time", across, numberAxis(0, 1.1 * extent(bins.map(([, count]) => count))[1]), (x, y) =>
    bins.map(([time, count]) => stick(x(time), y(0), y(count), "sent", counted(count, "connection"), 0.8 * (x(time + step) - x(time)))));
  return figure(drawn, html("b", {}, "Rate. "), `Connections in each ${howLong(step)}.`);
}
