// What clients are doing: their open transactions, their requests and their mistakes.

import { command, query, repeat } from "../api.js";
import { json } from "../content.js";
import { fill, h } from "../dom.js";
import { count, time } from "../format.js";
import { assignment, badge, code, empty, field, filterField, headings, listing, live, openable, pager, search, table } from "../widgets.js";

const JOURNAL_ROWS = 100;
const SELECTORS = { api: "API", client_id: "Client id", topic: "Topic", group: "Group", error: "Error" };
const SEVERITIES = { error: "bad", warning: "warn", note: "quiet" };

export const transactions = (view) => [
  h("h1", null, "Open transactions"),
  search(view, filterField(view, "Part of a transactional id")),
  live(view, () => query("transactions", listing(view)), (page) => [
    page.is_partial && h("p.notice.warn", null, "A coordinator is not ready, so some may be missing."),
    table(page.rows, {
      "Transactional id": (one) => one.id,
      State: (one) => badge(one.state, "warn"),
      Started: (one) => time(one.started),
      Partitions: (one) => assignment(one.partitions),
      "#Producer": (one) => one.producer_id,
      "#Epoch": (one) => one.epoch,
      "#Timeout": (one) => `${count(one.timeout_ms / 1000)} s`,
    }, "No transaction is open."),
    pager(view, page),
  ]),
];

function entry(one) {
  const body = (title, value) => [h("h3", null, title), h("pre", null, value ? json(JSON.stringify(value)) : "none kept")];
  return openable([
    h("span.quiet", null, time(one.timestamp)),
    [one.api, h("span.quiet", null, ` v${one.version}`)],
    one.client_id,
    [...one.topics, ...one.groups, ...one.transactional_ids].join(", "),
    one.duration_s == null ? "–" : `${count(one.duration_s * 1000)} ms`,
    [one.faults.map((id) => badge(`fault ${id}`, "warn")), one.errors.length ? one.errors.map((name) => badge(name, "bad")) : badge(one.outcome)],
  ], () => [h("h3", null, `Broker ${one.broker} · connection ${one.connection}`), body("Request", one.request), body("Response", one.response)]);
}

export function journal(view) {
  const selection = Object.fromEntries(Object.keys(SELECTORS).map((name) => [name, view.parameters[name]]));
  const list = h("div");
  repeat(view, async () => {
    if (list.querySelector("[open]")) return;
    const entries = await command("read-journal", { ...selection, limit: JOURNAL_ROWS });
    if (!list.querySelector("[open], :active")) fill(list, entries.length ? entries.reverse().map(entry) : empty("No such request."));
  });
  return [
    h("h1", null, "Journal"),
    search(view, Object.entries(SELECTORS).map(([name, label]) => field(label, name, { placeholder: "any", value: selection[name] }))),
    h("div.card.journal", null, headings(["Time", "API", "Client", "About", "Took", "Outcome"]), list),
    h("div.pager", null, `The last ${JOURNAL_ROWS} requests that fit. It pauses while one is open.`),
  ];
}

export const findings = (view) => [
  h("h1", null, "Client findings"),
  live(view, () => command("read-findings"), (rows) => table(rows, {
    Severity: (one) => badge(one.severity, SEVERITIES[one.severity]),
    Client: (one) => one.client_id,
    Finding: (one) => [code(one.kind), h("div", null, one.message), h("div.quiet", null, one.advice)],
    "Last seen": (one) => time(one.last_timestamp),
    "#Times": (one) => count(one.count),
  }, "Clients have done nothing wrong so far.")),
];
