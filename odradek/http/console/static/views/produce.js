import { command } from "../api.js";
import { choice, field, form, number, submitButton } from "../widgets.js";
import { topicHeading } from "./topics.js";

function header(line) {
  const [, name, value] = line.match(/^([^=]*)(?:=(.*))?$/s);
  return { name: name.trim(), value };
}

async function send(topic, { key, value, encoding, partition, headers }) {
  const record = { key: key || null, partition: number(partition) };
  record.headers = headers.split("\n").filter((line) => line.trim()).map(header);
  if (encoding === "text") record.value = value;
  if (encoding === "base64") record.value_base64 = value.replace(/\s/g, "");
  const [written] = await command("produce", { topic, records: [record] });
  return `Written to partition ${written.partition} at offset ${written.offset}.`;
}

export const produce = (view) => [
  topicHeading(view),
  form("form.card.padded", [
    field("Key", "key", { width: "wide", placeholder: "null" }),
    field("Partition", "partition", { type: "number", min: 0, placeholder: "by key" }),
    choice("Send as", "encoding", { text: "Text", base64: "Base64", null: "Tombstone" }),
    field("Value", "value", { width: "whole", tag: "textarea", rows: 8 }),
    field("Headers", "headers", { width: "whole", tag: "textarea", rows: 2, placeholder: "name=value, one a line" }),
    submitButton("Produce"),
  ], (values) => send(view.parameters.topic, values)),
];
