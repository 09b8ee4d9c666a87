// The timeline: a lane for each of the most urgent hosts, and one for the rest. It shows the chosen time, and chooses it.

const LANES = 8, LANE_HEIGHT = 22, AXIS_HEIGHT = 20, BAR_WIDTH = 6;

function lanesOf(shown) {
  const lanes = [...grouped(shown, (incident) => [hostOf(incident)])];
  if (lanes.length <= LANES) return lanes;
  const rest = lanes.splice(LANES - 1);
  return [...lanes, [`${number(rest.length)} more hosts`, rest.flatMap(([, some]) => some), true]];
}

function timelinePeriod(shown) {
  const [first, last] = report.period ?? extent(shown.flatMap((each) => [each.first, each.last]));
  const from = state.from ? +state.from : Math.floor(first), to = state.to ? +state.to + 1 : Math.floor(last) + 1;
  return [from, Math.max(to, from + 1)];
}

function drawLane(some, top, from, to, bins) {
  const share = (time) => Math.min(Math.max((time - from) / (to - from), 0), 1);
  const bottom = top + LANE_HEIGHT - 2, counts = new Map(), notices = new Set();
  for (const { points, severity, notices: times } of some) {
    for (const [time, count] of points.filter(([time]) => time >= from && time < to)) {
      const bin = Math.floor(share(time) * bins), [before, worst] = counts.get(bin) ?? [0, severity];
      counts.set(bin, [before + count, worst]);
    }
    times.filter((time) => time >= from && time < to).forEach((time) => notices.add(Math.floor(share(time) * bins)));
  }
  const most = Math.log1p(Math.max(extent([...counts.values()].map(([count]) => count))[1], 3));
  const spans = some.length > 20 ? [] : some.map(({ first, last, severity, count, listed }) => {
    const height = listed ? 2 : 8, place = { x: `${100 * share(first)}%`, width: `${100 * (share(last) - share(first))}%` };
    const words = `${counted(count, "connection")} from ${period(first, last)}${listed ? "" : ", not all of which have a bar"}`;
    return svg("rect", { class: `span ${severity}`, ...place, y: bottom - height, height }, svg("title", {}, words));
  });
  const bars = [...counts].map(([bin, [count, severity]]) => {
    const height = 3 + ((LANE_HEIGHT - 11) * Math.log1p(count)) / most;
    const words = `${stamp(from + (bin * (to - from)) / bins)}: ${counted(Math.max(count, 1), "connection")}`;
    const place = { x: `${(100 * bin) / bins}%`, width: `${85 / bins}%`, y: bottom - height, height };
    return svg("rect", { class: `bar ${severity}`, ...place }, svg("title", {}, words));
  });
  const glyphs = [...notices].map((bin) =>
    svg("svg", { x: `${(100 * (bin + 0.42)) / bins}%`, y: top + 4 }, svg("path", { class: "notice", d: "M0-3 3 0 0 3-3 0z" })));
  return [svg("line", { class: "grid", x1: 0, x2: "100%", y1: bottom, y2: bottom }), spans, bars, glyphs];
}

function letChooseTime(plot, from, to) {
  const band = svg("rect", { class: "band", y: 0, height: "100%", width: 0 });
  plot.append(band);
  let start = null;
  function shareAt({ clientX }) {
    const { left, width } = plot.getBoundingClientRect();
    return Math.min(Math.max((clientX - left) / width, 0), 1);
  }
  plot.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    start = shareAt(event);
    plot.setPointerCapture(event.pointerId);
  });
  plot.addEventListener("pointermove", (event) => {
    if (start === null) return;
    band.setAttribute("x", `${100 * Math.min(start, shareAt(event))}%`);
    band.setAttribute("width", `${100 * Math.abs(start - shareAt(event))}%`);
  });
  plot.addEventListener("pointercancel", () => {
    start = null;
    band.setAttribute("width", 0);
  });
  plot.addEventListener("pointerup", (event) => {
    if (start === null) return;
    const end = shareAt(event), reach = Math.abs(end - start) < 0.01 ? 0.04 : 0;
    const [first, last] = [Math.max(Math.min(start, end) - reach, 0), Math.min(Math.max(start, end) + reach, 0.9999)]
      .map((share) => String(Math.floor(from + share * (to - from))));
    start = null;
    choose({ from: first, to: last });
  });
}

function drawTimeline(shown) {
  const container = byId("timeline"), lanes = lanesOf(shown), [from, to] = timelinePeriod(incidents);
  const width = Math.max(container.clientWidth - 130, 150), height = Math.max(lanes.length, 1) * LANE_HEIGHT;
  const percent = (time) => (100 * (time - from)) / (to - from);
  const ticks = timeAxis(from, to, Math.max(width / 80, 4)).ticks.map(([time, words]) => {
    const x = `${percent(time)}%`, fits = (Math.min(percent(time), 100 - percent(time)) * width) / 100 > 3.5 * words.length;
    return [
      svg("line", { class: "grid", x1: x, x2: x, y1: 0, y2: height + 3 }),
      fits && svg("text", { x, y: height + 15, "text-anchor": "middle" }, words),
    ];
  });
  const gaps = report.gaps.filter(([first, last]) => last > from && first < to).map(([first, last, count]) => {
    const [left, right] = [Math.max(percent(first), 0), Math.min(percent(last), 100)];
    const place = { x: `${left}%`, width: `${right - left}%`, y: 0, height };
    return svg("rect", { class: "gap", ...place }, svg("title", {}, `${counted(count, "connection")} shed`));
  });
  const plot = svg("svg", { height: height + AXIS_HEIGHT, role: "img", "aria-label": `Incidents from ${period(from, to)}` },
    gaps, ticks, lanes.map(([, some], at) => drawLane(some, at * LANE_HEIGHT, from, to, Math.round(width / BAR_WIDTH))));
  letChooseTime(plot, from, to);
  const names = lanes.map(([name, [{ host }], isRest]) =>
    (host && !isRest ? button(name, () => choose({ q: `host:${host}` }), { title: `Only ${name}` }) : html("span", {}, name)));
  replace(container, html("div", { class: "lanes" }, names), plot);
}
