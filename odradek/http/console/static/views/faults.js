import { command, query, read } from "../api.js";
import { h } from "../dom.js";
import { count, errorOf } from "../format.js";
import { button, choice, field, form, number, show, submitButton } from "../forms.js";
import { live } from "../live.js";
import { badge, table } from "../widgets.js";

// Each action: its title, and the fields of add-fault that it makes from the form.
const ACTIONS = {
  error: ["Answer an error", (values) => ({ error: errorOf(values.error) })],
  delay: ["Delay", (values) => ({ delay_s: Number(values.seconds) })],
  throttle: ["Throttle", (values) => ({ throttle_s: Number(values.seconds) })],
  hold: ["Hold", () => ({ hold: true })],
  drop: ["Drop the request", () => ({ disconnect: "before" })],
  lose: ["Lose the reply", () => ({ disconnect: "after" })],
  corrupt: ["Corrupt records", () => ({ corrupt: true })],
};
const NAMES = { api: "API", topic: "Topic", group: "Group", client_id: "Client id", transactional_id: "Transactional id" };
const NUMBERS = { broker: "Broker", partition: "Partition", times: "Times", probability: "Probability" };

async function add(values) {
  const fields = ACTIONS[values.action][1](values);
  for (const name in NAMES) fields[name] = values[name].trim() || undefined;
  for (const name in NUMBERS) fields[name] = number(values[name]);
  return `Added fault ${(await command("add-fault", fields)).id}.`;
}

function faultForm() {
  const error = field("Error", "error", { width: "wide", required: true, placeholder: "a name or a number", value: "NOT_LEADER_OR_FOLLOWER" });
  const seconds = field("Seconds", "seconds", { width: "wide", type: "number", step: "any", min: 0, required: true, value: 1 });
  const action = choice("Action", "action", Object.fromEntries(Object.entries(ACTIONS).map(([name, [title]]) => [name, title])));
  show(seconds, false);
  action.addEventListener("change", ({ target }) => {
    show(error, target.value === "error");
    show(seconds, ["delay", "throttle"].includes(target.value));
  });
  return form("form.card.padded", [
    Object.entries(NAMES).map(([name, label]) => field(label, name, { placeholder: "any", value: name === "api" ? "Produce" : "" })),
    Object.entries(NUMBERS).map(([name, label]) => field(label, name, { type: "number", step: "any", min: 0, placeholder: "any" })),
    action, error, seconds, submitButton("Add fault"),
  ], add);
}

export function faults(view) {
  const action = (title, name, id) => button(title, () => view.act(() => command(name, { id })), `${title} fault ${id}`);
  const off = h("p.notice.warn", { hidden: true }, "This data folder lasts, so adding a fault needs --allow-test-controls.");
  view.attempt(async () => (off.hidden = (await query("about")).test_controls));
  return [
    h("h1", null, "Faults"),
    live(view, () => read("list-faults"), (rows) => table(rows, {
      Id: (one) => one.id,
      Rule: (one) => one.rule,
      State: (one) => (one.active ? badge("active", "warn") : badge("spent")),
      "#Matched": (one) => count(one.matches),
      "#Fired": (one) => count(one.hits),
      "#Held": (one) => count(one.held),
      "#Actions": (one) => [one.held > 0 && action("Release", "release-fault", one.id), action("Remove", "remove-fault", one.id)],
    }, "No faults are in force.")),
    h("h2", null, "Add a fault"), off, faultForm(),
  ];
}
