// The pieces that views are made of.

import { h, href, link } from "./dom.js";
import { count, ranges } from "./format.js";

export const badge = (text, tone = "quiet") => h(`span.badge.${tone}`, null, text);
export const code = (text) => h("code", null, text);
export const empty = (text) => h("p.empty", null, text);
export const warning = (...content) => h("p.notice.warn", null, content);
export const paragraph = (...content) => h("p", null, content);
export const unknown = (cause) => h("span.quiet", { title: cause }, "unknown");
export const known = (value, format = count) => (value == null ? unknown() : format(value));
export const topicLink = (topic) => link(topic, "records", { topic });
export const assignment = (entries) => entries.map(([topic, indexes]) => h("div", null, topicLink(topic), " ", ranges(indexes)));

export const heading = (title, ...actions) => h("header", null, h("h1", null, title), h("div.actions", null, actions));

export function tabs(view, label, titles, parameters) {
  const tab = ([name, title]) => h("a", { href: href(name, parameters), "aria-current": name === view.name && "page" }, title);
  return h("nav.tabs", { "aria-label": label }, Object.entries(titles).map(tab));
}

// Each entry is a label, a value, and perhaps a tone and a link.
export function tiles(entries) {
  const tile = ([label, value, tone, target]) =>
    h(target ? "a.card.tile" : "div.card.tile", { href: target }, h("span", null, label), h("strong", { class: tone }, value));
  return h("div.tiles", null, entries.map(tile));
}

// `columns` maps each title to what makes its cell. A title that begins with # is of numbers.
export function table(rows, columns, whenEmpty) {
  if (!rows.length) return h("div.card", null, empty(whenEmpty));
  const cells = (tag, content) => Object.keys(columns).map((title) =>
    h(title.startsWith("#") ? `${tag}.number` : tag, { "data-title": title.replace("#", "") }, content(title)));
  const head = h("tr", null, cells("th", (title) => title.replace("#", "")));
  const body = rows.map((row) => h("tr", null, cells("td", (title) => h("div", null, columns[title](row)))));
  return h("div.card", null, h("table", null, h("thead", null, head), h("tbody", null, body)));
}

export function pager(view, { start, size, total, previous, next, last }, parameter = "page") {
  if (size === total) return null;
  const to = (text, target) => link(text, view.name, { ...view.parameters, [parameter]: target });
  return h("nav.pager", { "aria-label": "Pages" },
    previous && [to("First", 0), to("Previous", previous)],
    `${count(start + 1)}–${count(start + size)} of ${count(total)}`,
    next && [to("Next", next), to("Last", last)]);
}

// A row that opens. Its inside is made only then. `key` tells it from rows that look the same.
export function openable(key, cells, inside) {
  const row = h("details.row", null, h("summary", { "data-key": key }, cells.map((cell) => h("span", null, cell))));
  row.addEventListener("toggle", () => row.append(h("div", null, inside())), { once: true });
  return row;
}

export const headings = (titles) => h("div.head", null, titles.map((title) => h("span", null, title)));

export const partitionsText = (indexes) => `${indexes.length > 1 ? "partitions" : "partition"} ${ranges(indexes)}`;

// Says that a list may lack what some coordinators know.
export const missingCoordinators = (what, topic, missing) => missing.length > 0 &&
  warning(`Some ${what} may be missing.`, missing.map(({ cause, partitions }) => ` For ${partitionsText(partitions)} of ${topic}, ${cause}.`));
