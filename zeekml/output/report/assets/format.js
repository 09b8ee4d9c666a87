// Times, numbers and addresses in words. All times are seconds, and are shown in UTC.

const MEANINGS = new Map(Object.entries({
  malware: "malware traffic",
  web: "web attack",
  exfil: "data smuggled out",
  beacon: "regular check-ins",
  tunnel: "tunnel",
  dga: "generated domains",
  lateral: "lateral movement",
  scan: "scan",
  dos: "flood",
  bruteforce: "password guessing",
  malicious: "malicious traffic",
  abnormal: "abnormal traffic",
}));
const OUTCOMES = ["unanswered", "reset", "no conversation", "answered"];
const DAY = 86400;

const NUMBERS = new Intl.NumberFormat("en");
const number = (value) => NUMBERS.format(Math.round(value));
const counted = (count, what) => `${number(count)} ${what}${Math.round(count) === 1 ? "" : "s"}`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const inWords = (labels) => labels.map((label) => MEANINGS.get(label) ?? label).join(", ");
const stamp = (time) => new Date(Math.floor(time) * 1000).toISOString().slice(0, 19).replace("T", " ");
const clock = (time) => stamp(time).slice(11);
const isSameDay = (one, other) => Math.floor(one / DAY) === Math.floor(other / DAY);
const timeBeside = (time, known) => (isSameDay(time, known) ? clock(time) : stamp(time));
const period = (first, last) => `${stamp(first)} to ${timeBeside(last, first)}`;
const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

function howLong(seconds) {
  if (seconds >= 2 * DAY) return `${+(seconds / DAY).toFixed(1)} days`;
  if (seconds >= 7200) return `${+(seconds / 3600).toFixed(1)} h`;
  if (seconds >= 600) return `${Math.round(seconds / 60)} min`;
  if (seconds >= 1) return `${+seconds.toFixed(seconds >= 10 ? 0 : 1)} s`;
  return seconds ? `${+(seconds * 1000).toFixed(seconds >= 0.01 ? 0 : 1)} ms` : "0 s";
}

function inBytes(count) {
  const [size, unit] = [[1e9, "GB"], [1e6, "MB"], [1e3, "kB"]].find(([least]) => count >= least) ?? [1, "B"];
  return `${+(count / size).toFixed(count < 100 * size ? 1 : 0)} ${unit}`;
}

// A name that carries data would fill a row by itself.
const shortened = (text) => text.replace(/\S{64,}/g, (word) => `${word.slice(0, 12)}…${word.slice(-36)}`);

// The address as 32 hexadecimal digits, which sort and compare as the address does. Null for anything else.
function addressKey(text) {
  const bytes = /^(\d{1,3})\.(\d{1,3})\.(\d{1,3})\.(\d{1,3})$/.exec(text)?.slice(1);
  if (bytes) {
    const digits = bytes.map((byte) => (+byte).toString(16).padStart(2, "0")).join("");
    return digits.length === 8 ? `ffff${digits}`.padStart(32, "0") : null;
  }
  if (!/^[\da-f]*:[\da-f]*:[\da-f:]*$/i.test(text)) return null;
  const halves = text.toLowerCase().split("::").map((half) => half.split(":").filter(Boolean));
  const missing = 8 - halves.flat().length;
  if (halves.length > 2 || missing < 0 || (halves.length === 1 && missing)) return null;
  const digits = [...halves[0], ...Array(missing).fill(""), ...(halves[1] ?? [])].map((group) => group.padStart(4, "0"));
  return digits.join("").length === 32 ? digits.join("") : null;
}

// Addresses come first, and then names, by their domains.
const sortKey = (text) => addressKey(text) ?? `~${text.split(".").reverse().join(".")}`;
const compare = (one, other) => (one > other) - (one < other);
