import { command, query } from "../api.js";
import { chart, remember } from "../chart.js";
import { h, href, link } from "../dom.js";
import { bytes, count } from "../format.js";
import { button, controlButton } from "../forms.js";
import { live } from "../live.js";
import { badge, code, known, paragraph, table, tiles } from "../widgets.js";

const LONGEST_INTERVAL_S = 10;
const TONES = { running: "good", starting: "warn", unknown: "quiet" };
let before;

async function sample() {
  const now = await query("traffic");
  const seconds = before?.cluster_id === now.cluster_id ? now.seconds - before.seconds : 0;
  const rate = (key) => [key, Math.round((10 * Math.max(now[key] - before[key], 0)) / seconds) / 10];
  const rates = seconds > 0 && seconds < LONGEST_INTERVAL_S && Object.fromEntries(["produced", "fetched", "requests", "errors"].map(rate));
  before = now;
  return remember(`${now.cluster_id} traffic`, rates);
}

const perSecond = (format) => (value) => `${format(value)}/s`;

const charts = (samples) => h("div.charts", null,
  chart("Produced", samples, "produced", perSecond(bytes)),
  chart("Fetched", samples, "fetched", perSecond(bytes), "good"),
  chart("Requests", samples, "requests", perSecond(count), "warn"),
  chart("Error codes", samples, "errors", perSecond(count), "bad"));

function switchOf(view, { id: broker, state }) {
  const start = () => command("start-broker", { broker });
  if (state === "stopped") return button("Start", () => view.act(start), `Start broker ${broker}`);
  return controlButton(view, "Stop", () => ({
    title: `Stop broker ${broker}?`, action: "Stop",
    content: paragraph("It hands its partitions to other replicas, where there are any. Its data stays."),
    submit: () => command("stop-broker", { broker }),
  }), `Stop broker ${broker}`);
}

function summary(view, cluster) {
  const trouble = (label, only, tone) => {
    const amount = cluster.troubles[only];
    return [label, known(amount), amount ? tone : null, amount ? href("partitions", { only }) : null];
  };
  return [
    h("p.quiet", null, "Cluster ", code(cluster.cluster_id), " at ", code(cluster.bootstrap_servers)),
    tiles([
      ["Topics", count(cluster.topics), null, href("topics")],
      ["Partitions", count(cluster.partitions), null, href("partitions")],
      trouble("Under-replicated", "under_replicated", "warn"),
      trouble("Without a leader", "offline", "bad"),
    ]),
    table(cluster.brokers, {
      Broker: (one) => one.id,
      State: (one) => [badge(one.state, TONES[one.state] ?? "bad"), one.is_controller && badge("controller", "accent")],
      Listeners: (one) => one.listeners.map((listener) => h("div", null, code(listener))),
      Rack: (one) => one.rack ?? "–",
      "#Leads": (one) => known(one.leaders),
      "#Replicas": (one) => count(one.replicas),
      ...(cluster.brokers.some((one) => one.can_be_controlled) && { "#Actions": (one) => one.can_be_controlled && switchOf(view, one) }),
    }, "No broker has registered."),
    h("p.quiet", null, "Features: ", Object.entries(cluster.features).map(([name, level]) => [code(`${name}=${level}`), " "])),
  ];
}

export const brokers = (view) => [
  h("h1", null, "Brokers"),
  live(view, () => query("brokers"), (cluster) => summary(view, cluster)),
  h("h2", null, "Clients' traffic"),
  live(view, sample, charts),
  paragraph(link("The metrics that clients push", "telemetry")),
];
