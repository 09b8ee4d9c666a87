// Decides which incidents the reader's choice leaves. "How to search" in page.html has the terms.

const EXACT_WORDS = new Set([
  ...MEANINGS.keys(), ...SEVERITIES, "inbound", "outbound", "internal", "external", "victim", "open",
  ...incidents.flatMap((incident) => incident.labels.map((label) => label.toLowerCase())),
]);

// Worked out for an incident when it is first searched.
function indexOf(incident) {
  const { id, host, labels, techniques, severity, direction, victim, open, peers, uids, why } = incident;
  return (incident.index ??= {
    exact: [...labels, severity, direction, victim && "victim", open && "open"].filter(Boolean).map((w) => w.toLowerCase()),
    text: [id, host, ...peers, ...labels, inWords(labels), ...techniques, ...uids, why].join(" ").toLowerCase(),
    addresses: once(() => [host, ...peers].map(addressKey).filter(Boolean)),
  });
}

function inSubnet(text) {
  const [, address, bits] = /^\[?([^/\]]*)\]?(?:\/(\d{1,3}))?$/.exec(text) ?? [];
  const key = address && addressKey(address);
  if (!key) return null;
  const length = bits === undefined ? 128 : Math.min(+bits + (address.includes(":") ? 0 : 96), 128);
  const whole = length >> 2, spare = 4 - (length % 4);
  const nextDigit = (digits) => parseInt(digits[whole] ?? "0", 16) >> spare;
  return (other) => Boolean(other?.startsWith(key.slice(0, whole))) && nextDigit(other) === nextDigit(key);
}

function atWordStart(text) {
  const escaped = text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  // A name is no part of a longer label, and the start of an address no part of another one.
  const before = /^[\d.]+$/.test(text) ? "(?:^|[^\\w.])" : /^\w.*\./.test(text) ? "(?:^|[^\\w-])" : /^\w/.test(text) ? "\\b" : "";
  return new RegExp(before + escaped);
}

function testOf(term) {
  const [, port, protocol] = /^(?:port:)?(\d{1,5})(?:\/(tcp|udp))?$/.exec(term) ?? [];
  if (port) return ({ ports }) => ports.some((each) => each.startsWith(`${+port}/${protocol ?? ""}`));
  if (term.startsWith("host:")) {
    const start = term.slice("host:".length), holds = inSubnet(start);
    return ({ host }) => (holds ? holds(addressKey(host)) : host.startsWith(start));
  }
  const holds = inSubnet(term);
  if (holds) return (incident) => indexOf(incident).addresses().some(holds);
  if (EXACT_WORDS.has(term)) return (incident) => indexOf(incident).exact.includes(term);
  const pattern = atWordStart(term.replaceAll('"', "").replace(/^\*\./, ""));
  return (incident) => pattern.test(indexOf(incident).text);
}

function testsOf(query) {
  // Names and addresses are often passed on as example[.]net, so that no one clicks them.
  const plain = query.toLowerCase().replaceAll("[.]", ".").replace(/(^|[\s-])port\s+(?=\d)/g, "$1port:");
  return [...plain.matchAll(/(-?)("[^"]+"?|[^\s"]+)/g)].map(([, not, term]) => {
    const test = testOf(term);
    return not ? (incident) => !test(incident) : test;
  });
}

// "to" is a whole second, and is included.
const chosenPeriod = () => [+state.from || 0, state.to ? +state.to + 1 : Infinity];

// Of any severity.
function matching() {
  const tests = testsOf(state.q), [from, to] = chosenPeriod();
  return incidents.filter((each) => each.last >= from && each.first < to && tests.every((test) => test(each)));
}
