// A list that sorts, and that draws one page of rows at a time. Rows are kept, so sorting leaves open ones as they are.

const PAGE = 50;

// A column has a `name`, a `cell` for an item, and a `key` if it sorts. With `body`, rows open.
function sortableTable(container, { columns, idOf, body, whenEmpty }) {
  const drawn = new Map();
  const table = html("table", { class: "list" });
  const footer = html("p", { class: "more" });
  const headings = columns.map(({ name, key, descends }) => {
    const id = name.toLowerCase(), [first, second] = descends ? [`-${id}`, id] : [id, `-${id}`];
    const sort = () => choose({ sort: state.sort === first ? second : first });
    return html("th", { class: id, scope: "col" }, key ? button(name, sort) : name);
  });
  table.append(html("thead", {}, html("tr", {}, headings)));
  container.append(table, footer);
  let shown = PAGE, lastChoice;

  function makeRow(item) {
    const cells = columns.map(({ name, cell }) => html("td", { class: name.toLowerCase() }, cell(item)));
    const row = html("tr", { class: "row" }, cells);
    if (!body) return html("tbody", {}, row);
    cells[0].prepend(html("button", { type: "button", class: "opener", "aria-label": `Details of ${idOf(item)}` }));
    row.addEventListener("click", ({ target }) => {
      const isSelecting = !target.closest("button") && !getSelection().isCollapsed;
      if (!target.closest("a") && !isSelecting) choose({ open: toggled(state.open, idOf(item)) }, { isSmall: true });
    });
    return html("tbody", { "data-id": idOf(item) }, row);
  }

  function setOpen(group, item, isOpen) {
    group.classList.toggle("open", isOpen);
    group.querySelector(".opener").setAttribute("aria-expanded", isOpen);
    if (isOpen && group.rows.length === 1) {
      group.append(html("tr", { class: "body" }, html("td", { colspan: columns.length }, body(item))));
    }
  }

  function sorted(items) {
    const sign = state.sort.startsWith("-") ? -1 : 1;
    const at = columns.findIndex(({ name, key }) => key && name.toLowerCase() === state.sort.replace("-", ""));
    headings.forEach((heading) => heading.removeAttribute("aria-sort"));
    if (at < 0) return items;
    headings[at].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = items.map((item) => [columns[at].key(item), item]);
    return keyed.sort(([one], [other]) => sign * compare(one, other)).map(([, item]) => item);
  }

  return function draw(items, open = listOf(state.open)) {
    const choice = addressOf({ ...state, open: "" });
    if (choice !== lastChoice) [shown, lastChoice] = [PAGE, choice];
    const page = sorted(items).filter((item, at) => at < shown || open.includes(idOf(item)));
    const groups = page.map((item) => {
      const group = (body && drawn.get(idOf(item))) || makeRow(item);
      if (body) setOpen(drawn.set(idOf(item), group).get(idOf(item)), item, open.includes(idOf(item)));
      return group;
    });
    // Moving a row would take the focus from it.
    if (groups.length !== table.tBodies.length || groups.some((group, at) => group !== table.tBodies[at])) {
      [...table.tBodies].forEach((group) => group.remove());
      table.append(...groups);
    }
    table.hidden = !items.length;
    const left = items.length - page.length;
    const more = () => {
      shown += 4 * PAGE;
      draw(items);
    };
    replace(footer, !items.length && whenEmpty(), left && [`${number(left)} more are not shown. `, button("Show more", more)]);
  };
}
