// Client telemetry: the subscriptions, the clients that have pushed, and what one of them pushed last.

import { query } from "../api.js";
import { h, link } from "../dom.js";
import { time } from "../format.js";
import { filterField, listing, search } from "../forms.js";
import { live } from "../live.js";
import { code, known, pager, table } from "../widgets.js";

const pairs = (values) => Object.entries(values).map(([name, value]) => h("div", null, code(`${name}=${value}`)));
const precisely = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 3, maximumSignificantDigits: 4, roundingPriority: "morePrecision" });

export const telemetry = (view) => [
  h("h1", null, "Client metrics"),
  search(view, filterField(view, "Part of a client id")),
  live(view, () => query("telemetry", listing(view)), (page) => [
    table(page.rows, {
      "Client id": (one) => one.client_id,
      Instance: (one) => link(one.instance, "pushed", { instance: one.instance }),
      "Last push": (one) => time(one.received),
      "#To broker": (one) => one.broker,
    }, view.parameters.filter ? "No client matches." : "No client has pushed metrics."),
    pager(view, page),
    h("h2", null, "Subscriptions"),
    table(page.subscriptions, {
      Name: (one) => one.name,
      Settings: (one) => pairs(one.configs),
    }, "There is no subscription, so no client is asked for metrics."),
  ]),
];

export function pushed(view) {
  const { instance } = view.parameters;
  return [
    h("h1", null, "Metrics of ", code(instance)),
    search(view, filterField(view, "Part of a name"), { instance }),
    live(view, () => query("pushed", { instance, ...listing(view) }), (page) => [
      h("p.quiet", null, "As ", code(page.client_id), ` pushed them at ${time(page.received)}. A delta is what was added since the push before.`),
      table(page.rows, {
        Name: (one) => code(one.name),
        Labels: (one) => pairs(one.labels),
        Kind: (one) => one.kind,
        "#Value": (one) => known(one.value, precisely),
      }, "No metric matches."),
      pager(view, page),
    ]),
  ];
}
