// The pieces that views are made of.

import { repeat } from "./api.js";
import { fill, h, href, link } from "./dom.js";
import { count, ranges } from "./format.js";

export const badge = (text, tone = "quiet") => h(`span.badge.${tone}`, null, text);
export const code = (text) => h("code", null, text);
export const empty = (text) => h("p.empty", null, text);
export const number = (text) => (text === "" || text == null ? undefined : Number(text));
export const topicLink = (topic) => link(topic, "records", { topic });
export const assignment = (byTopic) =>
  Object.entries(byTopic).map(([topic, indexes]) => h("div", null, topicLink(topic), " ", ranges(indexes)));

export function tiles(entries) {
  const tile = ([label, value, tone]) => h("div.card.tile", null, h("span", null, label), h("strong", { class: tone }, value));
  return h("div.tiles", null, entries.map(tile));
}

// `columns` maps each title to what makes its cell. A title that begins with # is of numbers.
export function table(rows, columns, whenEmpty) {
  if (!rows.length) return h("div.card", null, empty(whenEmpty));
  const cells = (tag, content) =>
    Object.keys(columns).map((title) => h(title.startsWith("#") ? `${tag}.number` : tag, null, content(title)));
  const head = h("tr", null, cells("th", (title) => title.replace("#", "")));
  const body = rows.map((row) => h("tr", null, cells("td", (title) => columns[title](row))));
  return h("div.card", null, h("table", null, h("thead", null, head), h("tbody", null, body)));
}

export function pager(view, { page, size, total }, parameter = "page") {
  if (total <= size) return null;
  const to = (text, target) => link(text, view.name, { ...view.parameters, [parameter]: target });
  const last = Math.ceil(total / size) - 1;
  return h("nav.pager", { "aria-label": "Pages" },
    page > 0 && [to("First", 0), to("Previous", page - 1)],
    `${count(page * size + 1)}–${count(Math.min(total, (page + 1) * size))} of ${count(total)}`,
    page < last && [to("Next", page + 1), to("Last", last)]);
}

// A row that opens. Its inside is made only then.
export function openable(cells, inside) {
  const row = h("details.row", null, h("summary", null, cells.map((cell) => h("span", null, cell))));
  row.addEventListener("toggle", () => row.append(h("div", null, inside())), { once: true });
  return row;
}

export const headings = (titles) => h("div.head", null, titles.map((title) => h("span", null, title)));

// A part that keeps itself up to date. It leaves alone what has not changed, a selection, and a click under way.
export function live(view, load, draw) {
  const part = h("div", null, empty("Loading…"));
  let shown;
  repeat(view, async () => {
    const data = await load().catch((error) => {
      if (!shown) fill(part);
      throw error;
    });
    const text = JSON.stringify(data);
    const isSelecting = !getSelection().isCollapsed && part.contains(getSelection().anchorNode);
    if (text !== shown && !isSelecting && !part.matches(":active")) {
      fill(part, draw(data));
      shown = text;
    }
  });
  return part;
}

export function field(label, name, { width, tag = "input", ...attributes } = {}) {
  return h("label", { class: width }, label, h(tag, { name, autocomplete: "off", spellcheck: "false", ...attributes }));
}

export function choice(label, name, options, chosen) {
  const items = Object.entries(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label", null, label, h("select", { name }, items));
}

// What `submit` returns or throws is shown under the fields.
export function form(tag, children, submit) {
  const outcome = h("p.notice", { role: "status" });
  async function onsubmit(event) {
    event.preventDefault();
    try {
      outcome.textContent = (await submit(Object.fromEntries(new FormData(event.target)))) ?? "";
      outcome.className = "notice good";
    } catch (error) {
      outcome.textContent = error.message;
      outcome.className = "notice bad";
    }
  }
  return h(tag, { onsubmit }, children, outcome);
}

export const submitButton = (text) => h("button", { type: "submit" }, text);

// A form whose fields become the view's link.
export function search(view, fields, kept = {}, ...extras) {
  return form("form", [fields, submitButton("Search"), extras], (values) => view.go(href(view.name, { ...kept, ...values })));
}

export const filterField = (view, placeholder) =>
  field("Filter", "filter", { width: "wide", type: "search", placeholder, value: view.parameters.filter });
export const listing = ({ parameters }) => ({ filter: parameters.filter, page: number(parameters.page) });
