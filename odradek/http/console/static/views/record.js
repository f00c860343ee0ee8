// One record: its line in a list, what is inside it, and its own view.

import { query } from "../api.js";
import { preview, section } from "../content.js";
import { fill, h, href, link } from "../dom.js";
import { count, time } from "../format.js";
import { button, number } from "../forms.js";
import { live } from "../live.js";
import { badge, code, empty, openable, warning } from "../widgets.js";
import { download } from "./download.js";
import { topicHeading } from "./topics.js";

const TONES = { committed: "good", uncommitted: "warn", aborted: "bad" };

export const isCut = (one) => one.header_count > one.headers.length ||
  [one.key, one.value, one.decoded, one.key_decoded?.content, one.value_decoded?.content, ...one.headers.map((header) => header.value)]
    .some((content) => content?.is_cut);

// `log` has the `start` and the last `stable` offset of the record's partition.
export function marks(one, log) {
  const unstable = (text) => h("span.badge.warn", { title: "read_committed consumers do not get it yet" }, text);
  return [
    one.transaction && badge(one.transaction, TONES[one.transaction]),
    one.offset >= log?.stable && unstable(one.offset === log.stable ? "last stable offset" : "unstable"),
    one.offset < log?.start && badge("deleted since", "bad"),
  ];
}

// What a schema cannot decode is shown as its bytes, with the reason.
function part(title, topic, bytes, decoded, whenNull) {
  if (!decoded) return section(title, bytes, whenNull);
  if (decoded.error) return [section(title, bytes), h("p.notice.warn.reason", null, `Not decoded with schema ${decoded.schema_id}: ${decoded.error}`)];
  const [heading, body] = section(title, { ...decoded.content, size: bytes.size });
  heading.append("· decoded with ", link(`schema ${decoded.schema_id}`, "schema", { id: decoded.schema_id, subject: `${topic}-${title.toLowerCase()}` }));
  return [heading, body];
}

const brief = (bytes, decoded, whenNull) => [decoded?.error && badge("not decoded", "warn"), preview(decoded?.content ?? bytes, whenNull)];

const inside = (topic, one) => [
  one.decoded && section("Decoded", one.decoded),
  part("Key", topic, one.key, one.key_decoded, "no key"),
  part("Value", topic, one.value, one.value_decoded, "tombstone"),
  one.headers.map((header) => section(["Header ", code(header.name)], header.value)),
  one.header_count > one.headers.length && warning(`Only the first ${count(one.headers.length)} of its ${count(one.header_count)} headers are shown.`),
];

function actions(view, { partition, offset }) {
  const { topic } = view.parameters;
  const fields = { topic, partition, offset, until: { [partition]: offset + 1 } };
  const save = () => download(view, fields, `${topic}-${partition}-${offset}`);
  return h("div.actions", null,
    view.name !== "record" && h("a", { href: href("record", { topic, partition, offset }) }, "Link to this record"),
    link("Edit and resend", "produce", { topic, partition, offset }),
    view.name === "record" && [link("Show in the list", "records", { topic, partition, from: "offset", at: offset }), button("Download", () => view.act(save))]);
}

// A list has only the start of a long record. The rest is loaded when its row is opened.
export function recordRow(view, one) {
  const { topic } = view.parameters;
  const { partition, offset } = one;
  const cells = [partition, offset, h("span.quiet", null, time(one.timestamp)),
    brief(one.key, one.key_decoded, "no key"), brief(one.decoded ?? one.value, one.value_decoded, "tombstone"), null];
  return openable(`${partition}:${offset}`, cells, () => {
    const content = h("div", null, inside(topic, one));
    const complete = (whole) => (whole.absent ? content.prepend(warning(whole.absent)) : fill(content, inside(topic, whole)));
    if (isCut(one)) query("record", { topic, partition, offset }).then(complete, (error) => content.prepend(warning(`The rest was not loaded. ${error.message}`)));
    return [content, actions(view, one)];
  });
}

export function record(view) {
  const { topic, partition, offset } = view.parameters;
  async function load() {
    const { stable, ...one } = await query("record", { topic, partition: number(partition), offset: number(offset) });
    return { ...one, stable: stable <= one.offset ? stable : undefined }; // a stable record is not redrawn as its log grows
  }
  return [topicHeading(view), live(view, load, (one) => h("div.card.padded", null, one.absent
    ? empty(`There is no record at offset ${offset} of partition ${partition}. ${one.absent}`)
    : [`Partition ${one.partition} · offset ${one.offset} · ${time(one.timestamp)} (${one.timestamp}) `, marks(one, one), inside(topic, one), actions(view, one)]))];
}
