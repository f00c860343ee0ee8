// What only some types of group have: a share group's records in flight, and a streams group's tasks and topology.

import { h, link } from "../dom.js";
import { count, counted } from "../format.js";
import { badge, code, table, topicLink, warning } from "../widgets.js";

const TONES = { AVAILABLE: "warn", ACQUIRED: "accent", ACKNOWLEDGED: "good" };

export const deliveries = ({ rows, left_out, unknown_partitions }) => [
  h("h2", null, "Records in flight"),
  unknown_partitions > 0 && warning(`Unknown for ${counted(unknown_partitions, "partition")}: no member has fetched from its present leader, or it has none.`),
  table(rows, {
    Offsets: ({ topic, partition, run }) => link(`${topic}-${partition}: ${run.first}${run.last > run.first ? `–${run.last}` : ""}`,
      "records", { topic, partition, from: "offset", at: run.first }),
    State: ({ run }) => badge(run.state.toLowerCase(), TONES[run.state] ?? "bad"),
    "Held by": ({ client, run }) => client ?? (run.member_id ? code(run.member_id) : "–"),
    "#Deliveries": ({ run }) => count(run.delivery_count),
  }, unknown_partitions ? "None is known." : "None: all that was delivered is done with."),
  left_out > 0 && h("p.quiet", null, `And ${counted(left_out, "later range")}.`),
];

export const TASK_COLUMNS = {
  "Active tasks": (member) => member.active_tasks.join(" ") || "–",
  "Standby tasks": (member) => member.standby_tasks.join(" ") || "–",
};

const topics = (entries) => (entries.length ? entries.map(([name, partitions]) =>
  h("div", null, partitions === null ? [name, " ", badge("missing", "bad")] : [topicLink(name), h("span.quiet", null, ` ${counted(partitions, "partition")}`)])) : "–");

export const topology = (rows) => [
  h("h2", null, "Topology"),
  table(rows, {
    Subtopology: (one) => one.id,
    Reads: (one) => topics(one.sources),
    "Repartitions to": (one) => topics(one.sinks),
    Changelogs: (one) => topics(one.changelogs),
  }, "No member has sent one."),
];
