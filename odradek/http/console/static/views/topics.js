import { change, query } from "../api.js";
import { h, href, link } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { ask, button, controlButton, field, filterField, listing, number, search } from "../forms.js";
import { live } from "../live.js";
import { badge, code, heading, known, pager, paragraph, table, tabs, topicLink, unknown } from "../widgets.js";

const TABS = { records: "Records", partitions: "Partitions", settings: "Settings", produce: "Produce" };
const TROUBLES = { offline: ["without a leader", "bad"], under_replicated: ["under-replicated", "warn"] };

// `name=value` or `name: value`, one a line.
function parseSettings(text) {
  return Object.fromEntries(text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = line.trim().match(/^([^=:]+?)\s*[=:]\s*(.*)$/) ?? [];
    if (!name) throw new Error(`Write the setting “${line.trim()}” as name=value.`);
    return [name, value];
  }));
}

function createButton(view) {
  async function submit(values) {
    const topic = values.topic.trim();
    await change("create-topic", { topic, partitions: number(values.partitions), replicas: number(values.replicas), settings: parseSettings(values.settings) });
    view.go(href("partitions", { topic }), `Created ${topic}.`);
  }
  const amount = (label, name) => field(label, name, { type: "number", min: 1, placeholder: "the broker's default" });
  return button("Create a topic", () => ask({ title: "Create a topic", action: "Create", submit, content: [
    field("Name", "topic", { width: "whole", required: true }), amount("Partitions", "partitions"), amount("Replicas", "replicas"),
    field("Settings", "settings", { width: "whole", tag: "textarea", rows: 3, placeholder: "cleanup.policy=compact, one a line" }),
  ] }));
}

function topicActions(view, topic) {
  const partitionCount = async () => (await query("partitions", { topic })).total;
  const grow = async () => {
    const now = await partitionCount();
    return {
      title: `Add partitions to ${topic}?`, action: "Grow",
      content: [paragraph(`It has ${counted(now, "partition")}. Keys will go to other partitions than before, and a topic cannot shrink.`),
        field("Partitions in all", "partitions", { type: "number", min: now + 1, required: true, value: now + 1 })],
      submit: (values) => change("grow-topic", { topic, partitions: number(values.partitions) }).then(() => `${topic} has ${values.partitions} partitions.`),
    };
  };
  const clear = () => ({
    title: `Delete the records of ${topic}?`, action: "Delete the records", destroys: true,
    content: [paragraph("This cannot be undone. The topic, its settings and its groups' offsets stay."),
      field("Only in partition", "partition", { type: "number", min: 0, placeholder: "all" })],
    submit: (values) => change("empty-topic", { topic, partition: number(values.partition) })
      .then(() => view.go(href("records", { topic }), `Emptied ${values.partition && `partition ${values.partition} of `}${topic}.`)),
  });
  const remove = async () => ({
    title: `Delete the topic ${topic}?`, action: "Delete the topic", destroys: true,
    content: paragraph(`All records in its ${counted(await partitionCount(), "partition")} go, with its settings and its groups' offsets. This cannot be undone.`),
    submit: () => change("delete-topic", { topic }).then(() => view.go(href("topics"), `Deleted ${topic}.`)),
  });
  return [controlButton(view, "Grow", grow), controlButton(view, "Empty", clear), controlButton(view, "Delete", remove)];
}

export function topicHeading(view) {
  const { topic = "" } = view.parameters;
  return [heading(topic, topicActions(view, topic)), tabs(view, "Topic", TABS, { topic })];
}

function health({ name, troubles }) {
  if (troubles.offline === null) return unknown();
  const found = Object.entries(TROUBLES).filter(([only]) => troubles[only]);
  if (!found.length) return badge("in sync", "good");
  return found.map(([only, [text, tone]]) => link(badge(`${count(troubles[only])} ${text}`, tone), "partitions", { topic: name, only }));
}

export const topics = (view) => [
  heading("Topics", createButton(view)),
  search(view, filterField(view, "Part of a name")),
  live(view, () => query("topics", listing(view)), (page) => [
    table(page.rows, {
      Topic: (one) => [topicLink(one.name), " ", one.is_internal && badge("internal")],
      Health: health,
      "#Partitions": (one) => count(one.partitions),
      "#Replicas": (one) => one.replicas,
      "#Offsets": (one) => known(one.offsets),
      "#Size": (one) => known(one.bytes, bytes),
    }, view.parameters.filter ? "No topic matches." : "No topics."),
    pager(view, page),
  ]),
];

// Those of one topic or of all, and perhaps only those in one kind of trouble.
export function partitions(view) {
  const { topic, only } = view.parameters;
  const which = `Partitions ${TROUBLES[only]?.[0].replace("under", "that are under") ?? ""}`.trim();
  const offset = (name, format = count) => (one) => (one.cause ? unknown(one.cause) : format(one[name]));
  return [
    topic ? topicHeading(view) : heading(which),
    topic && only && paragraph(`${which}. `, link("Show all", "partitions", { topic })),
    live(view, () => query("partitions", { topic, only, page: listing(view).page }), (page) => [
      table(page.rows, {
        Partition: (one) => link(topic ? one.index : `${one.topic}-${one.index}`, "records", { topic: one.topic, partition: one.index }),
        Leader: (one) => (one.leader === null ? h("span", { title: one.cause }, badge("none", "bad")) : [one.leader, one.cause && h("div.quiet", null, one.cause)]),
        Epoch: (one) => one.epoch,
        Replicas: (one) => one.replicas.join(", "),
        "In sync": (one) => badge(one.isr.join(", ") || "none", one.isr.length < one.replicas.length ? "warn" : "good"),
        "#Start": offset("start"),
        "#Last stable": offset("stable"),
        "#High watermark": offset("watermark"),
        "#End": offset("end"),
        "#Size": offset("bytes", bytes),
      }, "There are none."),
      pager(view, page),
    ]),
  ];
}

export function settings(view) {
  const { topic, filter = "" } = view.parameters;
  const set = (name, value) => change("change-setting", { topic, name, value });
  const risk = (name) => /retention|cleanup|compact/.test(name) && paragraph("This setting decides which records are deleted, and that cannot be undone.");
  const edit = ({ name, value }) => ({
    title: `Change ${name} of ${topic}?`, action: "Save", content: [risk(name), field("Value", "value", { width: "whole", value })],
    submit: (values) => set(name, values.value.trim()).then(() => `Changed ${name}.`),
  });
  const restore = ({ name }) => ({
    title: `Put ${name} back to the broker's value?`, action: "Put back", content: risk(name),
    submit: () => set(name, null).then(() => `${name} follows the broker.`),
  });
  return [
    topicHeading(view),
    search(view, filterField(view, "Part of a name"), { topic }),
    live(view, () => query("settings", { topic }), (rows) => table(rows.filter((one) => one.name.includes(filter.trim().toLowerCase())), {
      Setting: (one) => code(one.name),
      Value: (one) => code(one.value),
      Source: (one) => badge(one.source.replaceAll("_", " "), one.source === "default" ? "quiet" : "accent"),
      "#Actions": (one) => [
        one.source === "topic" && controlButton(view, "Put back", () => restore(one), `Put back ${one.name}`),
        controlButton(view, "Edit", () => edit(one), `Edit ${one.name}`),
      ],
    }, "No setting matches.")),
  ];
}
