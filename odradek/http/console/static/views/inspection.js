// What clients are doing: their requests and their mistakes.

import { read } from "../api.js";
import { json } from "../content.js";
import { h } from "../dom.js";
import { count, errorOf, time } from "../format.js";
import { field, search } from "../forms.js";
import { live } from "../live.js";
import { badge, code, empty, headings, openable, table, tabs } from "../widgets.js";

const JOURNAL_ROWS = 100;
const SELECTORS = { api: "API", client_id: "Client id", topic: "Topic", group: "Group", error: "Error" };
const SEVERITIES = { error: "bad", warning: "warn", note: "quiet" };

function entry(one) {
  const body = (title, value) => [h("h3", null, title), h("pre", null, value ? json(JSON.stringify(value)) : "none kept")];
  const about = [...one.topics, ...one.groups, ...one.transactional_ids];
  return openable(one.id, [
    h("span.quiet", null, time(one.timestamp)),
    [one.api, h("span.quiet", null, ` v${one.version}`)],
    one.client_id,
    about.join(", "),
    one.duration_s == null ? "–" : `${count(one.duration_s * 1000)} ms`,
    [one.faults.map((id) => badge(`fault ${id}`, "warn")), one.errors.length ? one.errors.map((name) => badge(name, "bad")) : badge(one.outcome)],
  ], () => [h("h3", null, [`Broker ${one.broker}`, `connection ${one.connection}`, one.client_id, ...about].join(" · ")), body("Request", one.request), body("Response", one.response)]);
}

export const journalTabs = (view) => tabs(view, "Journal", { journal: "Requests", timeline: "Timeline" });

export function journal(view) {
  const selection = Object.fromEntries(Object.keys(SELECTORS).map((name) => [name, view.parameters[name]]));
  const load = () => read("read-journal", { ...selection, error: selection.error && errorOf(selection.error), limit: JOURNAL_ROWS });
  const draw = (entries) => h("div.card.journal", null,
    headings(["Time", "API", "Client", "About", "Took", "Outcome"]), entries.length ? entries.toReversed().map(entry) : empty("No such request."));
  return [
    h("h1", null, "Journal"),
    journalTabs(view),
    search(view, Object.entries(SELECTORS).map(([name, label]) => field(label, name, { placeholder: "any", value: selection[name] }))),
    live(view, load, draw),
    h("div.pager", null, `The last ${JOURNAL_ROWS} requests that fit. It pauses while one is open.`),
  ];
}

export const findings = (view) => [
  h("h1", null, "Client findings"),
  live(view, () => read("read-findings"), (rows) => table(rows, {
    Severity: (one) => badge(one.severity, SEVERITIES[one.severity]),
    Client: (one) => one.client_id,
    Finding: (one) => [code(one.kind), h("div", null, one.message), h("div.quiet", null, one.advice)],
    "Last seen": (one) => time(one.last_timestamp),
    "#Times": (one) => count(one.count),
  }, "No findings so far.")),
];
