import { query } from "../api.js";
import { h, href, link } from "../dom.js";
import { bytes, count } from "../format.js";
import { badge, code, filterField, listing, live, pager, search, table, topicLink } from "../widgets.js";

const TABS = { records: "Records", partitions: "Partitions", settings: "Settings", produce: "Produce" };

export function topicHeading({ name, parameters: { topic } }) {
  const tab = ([view, title]) => h("a", { href: href(view, { topic }), "aria-current": view === name && "page" }, title);
  return [h("h1", null, topic), h("nav.tabs", { "aria-label": "Topic" }, Object.entries(TABS).map(tab))];
}

function health(topic) {
  if (topic.offline) return badge(`${count(topic.offline)} without a leader`, "bad");
  return topic.under_replicated ? badge(`${count(topic.under_replicated)} under-replicated`, "warn") : badge("in sync", "good");
}

export const topics = (view) => [
  h("h1", null, "Topics"),
  search(view, filterField(view, "Part of a name")),
  live(view, () => query("topics", listing(view)), (page) => [
    table(page.rows, {
      Topic: (one) => [topicLink(one.name), " ", one.is_internal && badge("internal")],
      Health: health,
      "#Partitions": (one) => count(one.partitions),
      "#Replicas": (one) => one.replicas,
      "#Offsets": (one) => count(one.offsets),
      "#Size": (one) => bytes(one.bytes),
    }, "No topics."),
    pager(view, page),
  ]),
];

export function partitions(view) {
  const { topic } = view.parameters;
  return [topicHeading(view), live(view, () => query("partitions", { topic, ...listing(view) }), (page) => [
    table(page.rows, {
      Partition: (one) => link(one.index, "records", { topic, partition: one.index }),
      Leader: (one) => (one.leader < 0 ? badge("none", "bad") : one.leader),
      Epoch: (one) => one.epoch,
      Replicas: (one) => one.replicas.join(", "),
      "In sync": (one) => badge(one.isr.join(", ") || "none", one.isr.length < one.replicas.length ? "warn" : "good"),
      "#Start": (one) => count(one.start),
      "#Last stable": (one) => count(one.stable),
      "#High watermark": (one) => count(one.watermark),
      "#End": (one) => count(one.end),
      "#Size": (one) => bytes(one.bytes),
    }),
    pager(view, page),
  ])];
}

export const settings = (view) => [
  topicHeading(view),
  live(view, () => query("settings", { topic: view.parameters.topic }), (rows) => table(rows, {
    Setting: (one) => code(one.name),
    Value: (one) => code(one.value),
    Source: (one) => badge(one.source.replaceAll("_", " "), one.source === "default" ? "quiet" : "accent"),
  })),
];
