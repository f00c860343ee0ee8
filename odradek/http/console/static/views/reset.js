// Moves a stopped group's offsets: first a preview, and then exactly the offsets that it showed.

import { change, query } from "../api.js";
import { fill, h, href, link } from "../dom.js";
import { count, counted, parseTime } from "../format.js";
import { choice, control, controlButton, field, form, number, show, submitButton } from "../forms.js";
import { badge, heading, paragraph, table } from "../widgets.js";

// Each target: its title, and the fields of plan-reset that it makes from the value.
const TARGETS = {
  earliest: ["The oldest record", () => ({ time: "earliest" })],
  latest: ["The end", () => ({ time: "latest" })],
  time: ["A time", (value) => ({ time: parseTime(value) }), "2030-01-31 14:05"],
  offset: ["An offset", (value) => ({ offset: number(value) }), "400"],
  shift: ["Back or forward by", (value) => ({ shift: number(value) }), "-10"],
};

function effect({ old, new: next }) {
  if (old === null) return badge("first offset");
  if (old === next) return badge("stays");
  return next < old ? badge(`reads ${count(old - next)} again`, "accent") : badge(`skips ${count(next - old)}`, "warn");
}

function preview(view, group, rows) {
  const apply = () => ({
    title: `Move the offsets of ${group}?`, action: "Move the offsets", destroys: true,
    content: paragraph(`Its offsets in ${counted(rows.length, "partition")} become those of the preview, and the present ones are not kept.`),
    submit: () => change("reset-offsets", { group, offsets: rows.map((one) => [one.topic, one.partition, one.new]) })
      .then(() => view.go(href("group", { group }), "The offsets were moved.")),
  });
  return [
    h("h2", null, "Preview. Nothing has changed yet."),
    table(rows, {
      Partition: ({ topic, partition, new: at }) => link(`${topic}-${partition}`, "records", { topic, partition, from: "offset", at }),
      "#Now": (one) => (one.old === null ? "none" : count(one.old)),
      "#After": (one) => count(one.new),
      "#Effect": effect,
    }),
    h("div.pager.sticky", null, controlButton(view, "Apply", apply)),
  ];
}

export function reset(view) {
  const { group = "" } = view.parameters;
  const result = h("div");
  const target = choice("Move to", "target", Object.fromEntries(Object.entries(TARGETS).map(([name, [title]]) => [name, title])));
  const value = field("Value", "value", { required: true, pattern: ".*\\S.*" });
  show(value, false);
  control(target).addEventListener("change", () => {
    const example = TARGETS[control(target).value][2];
    show(value, Boolean(example));
    control(value).placeholder = example ?? "";
  });
  let edits = 0;
  async function plan(values) {
    const asked = edits;
    fill(result);
    const fields = { group, topic: values.topic.trim() || undefined, partition: number(values.partition), ...TARGETS[values.target][1](values.value) };
    const rows = await query("plan-reset", fields);
    if (asked === edits) fill(result, preview(view, group, rows));
  }
  const element = form("form.card.padded", [
    field("Topic", "topic", { width: "half", placeholder: "all that it has offsets in" }),
    field("Partition", "partition", { type: "number", min: 0, placeholder: "all" }),
    target, value, submitButton("Preview"),
  ], plan);
  element.addEventListener("input", () => {
    edits += 1;
    fill(result); // a preview is always of what the form says
  });
  return [heading(["Reset the offsets of ", link(group, "group", { group })]), element, result];
}
