// What the two sides of a connection said, with the parts that decided marked.

const BINARY_SHOWN = 96;
const isPlain = (byte) => (byte >= 32 && byte < 127) || byte === 9 || byte === 10 || byte === 13;
const isText = (bytes) => bytes.every((byte, at) => at >= 64 || isPlain(byte)) && bytes.filter(isPlain).length >= 0.95 * bytes.length;
const reasonNumbers = (reasons) => reasons.map((reason) => html("sup", {}, String(reason + 1)));

// The bytes from `start` to `stop`, each as `show` writes it. `reasonsAt` says why a byte is marked.
function runs(start, stop, reasonsAt, show) {
  const pieces = [];
  for (let at = start; at < stop; at++) {
    const reasons = reasonsAt(at);
    if (pieces.length && String(pieces.at(-1).reasons) === String(reasons)) pieces.at(-1).text += show(at);
    else pieces.push({ reasons, text: show(at) });
  }
  return pieces;
}

function textView(bytes, stop, reasonsAt) {
  const show = (at) => (bytes[at] === 13 ? "" : isPlain(bytes[at]) ? String.fromCharCode(bytes[at]) : "·");
  const end = bytes.subarray(0, stop).findLastIndex((byte) => byte !== 10 && byte !== 13) + 1;
  const pieces = runs(0, end, reasonsAt, show);
  return html("pre", {}, pieces.map(({ reasons, text }) => (reasons.length ? [html("mark", {}, text), reasonNumbers(reasons)] : text)));
}

function hexView(bytes, start, stop, reasonsAt) {
  const width = innerWidth < 640 ? 8 : 16, told = new Set(), lines = [];
  const marked = ({ reasons, text }) => (reasons.length ? html("mark", {}, text) : text);
  for (let from = start; from < stop; from += width) {
    const to = Math.min(from + width, stop);
    const digits = runs(from, to, reasonsAt, (at) => `${bytes[at].toString(16).padStart(2, "0")} `);
    const letters = runs(from, to, reasonsAt, (at) => (bytes[at] >= 32 && bytes[at] < 127 ? String.fromCharCode(bytes[at]) : "."));
    const news = digits.flatMap(({ reasons }) => reasons).filter((reason) => !told.has(reason) && told.add(reason));
    const offset = html("span", { class: "offset" }, `${String(from).padStart(4)}  `);
    lines.push(offset, digits.map(marked), " ".repeat(3 * (from + width - to) + 1), letters.map(marked), reasonNumbers(news), "\n");
  }
  return html("pre", { class: "hex" }, lines);
}

// Text is shown as text. So is the head of an HTTP message with a binary body.
function textLength(bytes) {
  const head = /^[ -~\t\r\n]+?\r\n\r\n/.exec(String.fromCharCode(...bytes))?.[0].length ?? 0;
  return isText(bytes.subarray(head)) ? bytes.length : head;
}

function turnView([fromServer, data, size], marks, { source, target }, isWhole) {
  const bytes = bytesOf(data), text = isWhole ? 0 : textLength(bytes);
  const reasonsAt = (at) => [...new Set(marks.filter(([, start, stop]) => at >= start && at < stop).map((mark) => mark[3]))];
  const marksEnd = Math.max(0, ...marks.map(([, start, stop]) => Math.min(stop, start + 64)));
  const stop = isWhole ? bytes.length : Math.min(bytes.length, Math.max(text + BINARY_SHOWN, marksEnd));
  const who = fromServer ? `← From the server ${target}` : `→ From the client ${source}`;
  const shown = stop ? `the first ${number(stop)} shown` : "which the models did not read";
  const amount = counted(size, "byte") + (stop < size ? `, ${shown}` : "");
  return html("div", { class: `turn ${fromServer ? "answer" : "request"}` },
    html("p", {}, html("b", {}, who), " ", html("span", { class: "hint" }, amount)),
    text > 0 && textView(bytes, text, reasonsAt),
    stop > text && hexView(bytes, text, stop, reasonsAt));
}

function conversation({ turns, marks, fields }, connection) {
  const view = html("div");
  const decoded = fields.map(([name, value, reasons]) =>
    [html("dt", {}, name), html("dd", {}, reasons.length ? html("mark", {}, value) : value, reasonNumbers(reasons))]);
  function draw(isWhole) {
    // Unless all is asked for, it ends with the first answer or the last mark.
    const count = isWhole ? turns.length : Math.max(2, ...marks.map(([turn]) => turn + 1));
    replace(view, turns.slice(0, count).map((turn, at) => turnView(turn, marks.filter(([own]) => own === at), connection, isWhole)));
  }
  draw(false);
  const whole = html("input", { type: "checkbox", onchange: () => draw(whole.checked) });
  return html("div", { class: "conversation" },
    fields.length && html("dl", { class: "fields" }, decoded),
    view,
    html("label", { class: "screen hint" }, whole, " All that was kept, in hexadecimal"));
}
