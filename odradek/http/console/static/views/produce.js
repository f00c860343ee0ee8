// The form that writes a record: a new one, or one that is edited and sent again.

import { change, query } from "../api.js";
import { hex, octets, toBase64 } from "../content.js";
import { fill, h } from "../dom.js";
import { ask, button, choice, control, field, form, number, submitButton } from "../forms.js";
import { paragraph, partitionsText, warning } from "../widgets.js";
import { isCut } from "./record.js";
import { topicHeading } from "./topics.js";

const BYTES = { text: "Text", hex: "Hex", base64: "Base64" };
const BY_SCHEMA = { json: "JSON, by the subject's latest schema" };
const CLIENTS = { java: "Java clients", librdkafka: "librdkafka clients such as confluent-kafka" };

function encoded(what, encoding, text) {
  if (encoding === "text") return toBase64(new TextEncoder().encode(text));
  const digits = text.replace(/\s/g, "");
  if (encoding === "hex") {
    if (!/^(0x)?[0-9a-f]*$/i.test(digits) || digits.length % 2) throw new Error(`${what} is not hex: give two digits for each byte, as in 00 ff.`);
    return toBase64((digits.replace(/^0x/i, "").match(/../g) ?? []).map((pair) => parseInt(pair, 16)));
  }
  try {
    return btoa(atob(digits));
  } catch {
    throw new Error(`${what} is not Base64.`);
  }
}

// Content as a field holds it. A text field changes carriage returns, and takes an empty key for none.
function editable(content, emptyIsNull) {
  if (!content) return ["null", ""];
  if (content.base64) return ["hex", hex(octets(content.base64))];
  const isExact = !content.text.includes("\r") && (content.size || !emptyIsNull);
  return isExact ? ["text", content.text] : ["hex", hex(new TextEncoder().encode(content.text))];
}

// A text field and the choice of how to read it. `read` gives { base64 }, { json } or, for a null, {}.
function editor(label, { content, decoded, encodings, emptyIsNull = false, ...attributes }) {
  const [chosen, value] = content === undefined ? ["text", ""] : editable(content, emptyIsNull);
  const text = field(label, null, { tag: "textarea", rows: 1, width: "wide", value, ...attributes });
  const encoding = choice(`${label} as`, null, encodings, chosen);
  const drafts = { [chosen]: value, ...(decoded?.content && { json: decoded.content.text }) };
  let previous = chosen;
  function onChoice() {
    const now = control(encoding).value;
    control(text).disabled = now === "null";
    if (decoded?.content && control(text).value === drafts[previous] && now in drafts) control(text).value = drafts[now];
    previous = now;
  }
  control(encoding).addEventListener("change", onChoice);
  onChoice();
  function read() {
    const [how, typed] = [control(encoding).value, control(text).value];
    if (how === "null" || (how === "text" && !typed && emptyIsNull)) return {};
    return how === "json" ? { json: typed, id_in_header: typeof decoded?.schema_id === "string" } : { base64: encoded(`The ${label.toLowerCase()}`, how, typed) };
  }
  return { text, encoding, read };
}

function headerRow(rows, header) {
  const name = field("Header name", null, { width: "half", value: header?.name, placeholder: "name, or name: value" });
  const value = editor("Header value", { content: header?.value, encodings: { ...BYTES, null: "Null" } });
  control(name).addEventListener("change", ({ target }) => {
    const [, before, after] = target.value.match(/^([^=]+?)\s*(?::\s+|=)\s*(.+)$/) ?? [];
    if (before && !control(value.text).value) [target.value, control(value.text).value] = [before, after];
  });
  const element = h("div.fields", null, name, value.text, value.encoding, button("Remove", () => rows.delete(element) && element.remove(), "Remove this header"));
  const isBlank = () => !header && !control(name).value && !control(value.text).value;
  rows.set(element, () => (isBlank() ? [] : [{ name: control(name).value, value_base64: value.read().base64 }]));
  return element;
}

const offerToCreate = (topic, [similar]) => ask({
  title: `Create the topic ${topic}?`,
  content: paragraph("There is no such topic. ", similar && `Did you mean ${similar}?`),
  action: "Create and produce",
  submit: () => change("create-topic", { topic }),
});

// Java and librdkafka hash a key differently, so its partition is taken from the topic's records. In doubt, ask.
async function partitionOf({ found_in: found, choices, fitting, has_keys, is_complete }) {
  if (!choices) return {};
  if (found.length === 1) return { partition: found[0], why: "That partition has this key's earlier records." };
  if (!found.length && choices.java === choices.librdkafka && (fitting.length || is_complete)) return { partition: choices.java };
  if (!found.length && (fitting.length === 1 || (!has_keys && is_complete))) {
    const like = has_keys ? ", like the topic's newest records" : `. ${CLIENTS.librdkafka} would choose ${choices.librdkafka}`;
    return { partition: choices[fitting[0]], why: `The key was placed as ${CLIENTS[fitting[0]]} do${like}.` };
  }
  const options = Object.fromEntries(found.map((index) => [index, `${index}, which has this key`]));
  for (const name in choices) options[choices[name]] = `${options[choices[name]] ?? choices[name]}, as ${CLIENTS[name]} choose`;
  const doubt = found.length ? `This key is in ${partitionsText(found)}.` : `This key was not found${is_complete ? "" : " in the part of the topic that was searched"}, and clients differ on where it belongs.`;
  const content = [paragraph(doubt, " A tombstone deletes a key only in its own partition."), choice("Partition", "partition", options)];
  return ask({ title: "Which partition?", content, action: "Produce", submit: (values) => ({ partition: Number(values.partition) }) });
}

async function send(topic, record, partition, why) {
  const placement = await query("placement", { topic, key: partition === undefined ? record.key.base64 : undefined });
  if (!placement.exists) return (await offerToCreate(topic, placement.similar)) ? send(topic, record, partition) : "Nothing was written.";
  const place = partition === undefined ? await partitionOf(placement) : { partition, why };
  if (!place) return "Nothing was written.";
  const written = await change("write-record", { topic, ...record, partition: place.partition });
  return [`Written to partition ${written.partition} at offset ${written.offset}.`, place.why].filter(Boolean).join(" ");
}

function recordForm(topic, original) {
  const key = editor("Key", { content: original?.key ?? undefined, decoded: original?.key_decoded, encodings: { ...BYTES, ...BY_SCHEMA }, emptyIsNull: true, placeholder: "none" });
  const value = editor("Value", { content: original?.value, decoded: original?.value_decoded, encodings: { ...BYTES, ...BY_SCHEMA, null: "Tombstone" }, rows: 8, width: "whole" });
  const rows = new Map();
  const headers = h("div.whole", null, (original?.headers.length ? original.headers : [undefined]).map((header) => headerRow(rows, header)));
  const originalKeys = [JSON.stringify(key.read().base64), JSON.stringify(original?.key_decoded?.content?.text)];
  function submit(values) {
    const record = { key: key.read(), value: value.read() };
    const isReplaced = ({ name }) => ["key", "value"].some((part) => record[part].id_in_header && name === `__${part}_schema_id`);
    record.headers = [...rows.values()].flatMap((read) => read()).filter((header) => !isReplaced(header));
    const staysInPlace = original && !values.partition && JSON.stringify(record.key.json ?? record.key.base64) === originalKeys[Number("json" in record.key)];
    return staysInPlace ? send(topic, record, original.partition, "That is the original's partition.") : send(topic, record, number(values.partition));
  }
  return form("form.card.padded", [
    key.text, key.encoding, value.encoding,
    field("Partition", "partition", { type: "number", min: 0, placeholder: "by key" }),
    value.text, headers,
    submitButton("Produce"), button("Add a header", () => headers.appendChild(headerRow(rows)).querySelector("input").focus()),
  ], submit);
}

export function produce(view) {
  const { topic, partition, offset } = view.parameters;
  const part = h("div", null, offset === undefined && recordForm(topic));
  if (offset !== undefined) view.attempt(async () => {
    const original = await query("record", { topic, partition: number(partition), offset: number(offset) });
    if (original.absent) throw new Error(`There is no record at offset ${offset} of partition ${partition}. ${original.absent}`);
    if (isCut(original) || !original.has_exact_names) throw new Error("This record is too large to edit here, or a header's name is not text. Download it, and use odradek produce --json.");
    fill(part, warning(`This is a copy of offset ${offset} of partition ${partition}. It is written as a new record, and the original stays.`), recordForm(topic, original));
  });
  return [topicHeading(view), part];
}
