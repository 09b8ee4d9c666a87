// Makes elements. Everything from the logs or the wire enters the page through append(), so it stays text.

const byId = (id) => document.getElementById(id);

// Children may be nested lists, and those that are null, false, 0 or "" are left out.
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function replace(element, ...children) {
  element.replaceChildren();
  fill(element, {}, children);
}

const joined = (items, between) => items.filter(Boolean).flatMap((item, at) => (at ? [between, item] : [item]));
const hint = (...children) => html("p", { class: "hint" }, children);
const badge = (severity) => html("span", { class: `badge ${severity}` }, severity);
const tags = (labels) => labels.map((label) => html("span", { class: "tag", title: MEANINGS.get(label) }, label));
const captureOption = () => html("code", { class: "option" }, "--capture");
const figure = (content, ...caption) => html("figure", {}, content, html("figcaption", {}, caption));
const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);

// Its content is made when it is first opened.
function folded(summary, makeContent, attributes = {}) {
  const details = html("details", attributes, html("summary", {}, summary));
  details.unfold = () => {
    if (details.children.length === 1) fill(details, {}, [makeContent()]);
    details.open = true;
  };
  details.addEventListener("toggle", () => details.open && details.unfold());
  return details;
}

function copyButton(text, what, label = "Copy") {
  async function copy({ currentTarget }) {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // A page that is served over plain HTTP has no such clipboard.
      const area = html("textarea", { class: "offstage" }, text);
      currentTarget.after(area);
      area.select();
      const isCopied = document.execCommand("copy");
      area.remove();
      currentTarget.focus();
      if (!isCopied) return void (currentTarget.textContent = "Not copied");
    }
    currentTarget.textContent = "Copied";
    setTimeout(() => (currentTarget.textContent = label), 1500);
  }
  return button(label, copy, { class: "small", "aria-label": `Copy ${what}` });
}

function plainTable(headings, rows, attributes = {}) {
  const alignment = (column) => (headings[column].startsWith(">") ? "number" : null);
  const head = headings.map((text, column) => html("th", { class: alignment(column) }, text.replace(">", "")));
  const body = rows.map((cells) =>
    html("tr", {}, cells.map((cell, column) => html("td", { class: alignment(column) }, cell))));
  const table = html("table", attributes, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
  return html("div", { class: "scrolls" }, table);
}
