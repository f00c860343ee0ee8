import { query } from "../api.js";
import { chart, remember } from "../chart.js";
import { h } from "../dom.js";
import { bytes, count } from "../format.js";
import { badge, code, live, table, tiles } from "../widgets.js";

const rates = [];
let before;

async function sample() {
  const now = await query("traffic");
  if (before && now.seconds > before.seconds) {
    const rate = (key) => [key, Math.max(now[key] - before[key], 0) / (now.seconds - before.seconds)];
    remember(rates, { at: Date.now() / 1000, ...Object.fromEntries(["produced", "fetched", "requests", "errors"].map(rate)) });
  }
  before = now;
  return rates;
}

const perSecond = (format) => (value) => `${format(value)}/s`;

const charts = (samples) => h("div.charts", null,
  chart("Produced", samples, "produced", perSecond(bytes)),
  chart("Fetched", samples, "fetched", perSecond(bytes), "good"),
  chart("Requests", samples, "requests", perSecond(count), "warn"),
  chart("Error codes", samples, "errors", perSecond(count), "bad"));

const summary = (cluster) => [
  h("p.quiet", null, "Cluster ", code(cluster.cluster_id), " at ", code(cluster.bootstrap_servers)),
  tiles([
    ["Topics", count(cluster.topics)],
    ["Partitions", count(cluster.partitions)],
    ["Under-replicated", count(cluster.under_replicated), cluster.under_replicated ? "warn" : null],
    ["Without a leader", count(cluster.offline), cluster.offline ? "bad" : null],
  ]),
  table(cluster.brokers, {
    Broker: (one) => one.id,
    State: (one) => [badge(one.state, one.state === "running" ? "good" : "bad"), one.is_controller && badge("controller", "accent")],
    Listeners: (one) => one.listeners.map((listener) => h("div", null, code(listener))),
    Rack: (one) => one.rack ?? "–",
    "#Leads": (one) => count(one.leaders),
    "#Replicas": (one) => count(one.replicas),
  }, "No broker has registered."),
];

export const brokers = (view) => [
  h("h1", null, "Brokers"),
  live(view, () => query("brokers"), summary),
  h("h2", null, "Clients' traffic"),
  live(view, sample, charts),
];
