// Who may do what, and how much: ACLs, SCRAM users, delegation tokens and quotas.

import { change, query } from "../api.js";
import { h } from "../dom.js";
import { count, time } from "../format.js";
import { choice, controlButton, field, filterField, listing, number, search } from "../forms.js";
import { live } from "../live.js";
import { badge, code, empty, heading, pager, paragraph, table, tabs } from "../widgets.js";

const TABS = { acls: "ACLs", users: "Users", tokens: "Tokens", quotas: "Quotas" };
const MECHANISMS = ["SCRAM-SHA-256", "SCRAM-SHA-512"];
const QUOTAS = ["producer_byte_rate", "consumer_byte_rate", "request_percentage", "controller_mutation_rate", "connection_creation_rate"];
const ENTITY = { user: "User", "client-id": "Client id", ip: "IP address" };
const DEFAULT = "<default>";
const NO_AUTHORIZER = "The brokers have no authorizer, so every client may do everything. ACLs need the setting authorizer.class.name.";

function list(view, action, placeholder, draw) {
  return [
    heading("Access", action), tabs(view, "Access", TABS), search(view, filterField(view, placeholder)),
    live(view, () => query(view.name, listing(view)), (page) => [draw(page), page.rows && pager(view, page)]),
  ];
}

const nothing = (view, text) => (view.parameters.filter ? "Nothing matches." : text);
const aclText = (one) => `${one.permission} ${one.principal} to ${one.operation} ${one.resource_type} ${one.name}`;

async function addAcl() {
  const { has_authorizer, choices } = await query("acls");
  if (!has_authorizer) throw new Error(NO_AUTHORIZER);
  const pick = (label, name, chosen) => choice(label, name, choices[name], chosen);
  return {
    title: "Add an ACL", action: "Add",
    content: [
      field("Principal", "principal", { required: true, placeholder: "User:alice" }), field("From host", "host", { required: true, value: "*" }),
      pick("Permission", "permission", "ALLOW"), pick("Operation", "operation", "READ"), pick("Resource", "resource_type", "TOPIC"), pick("Pattern", "pattern_type", "LITERAL"),
      field("Name", "name", { width: "whole", placeholder: "a name, a prefix or *, and none for the cluster" }),
    ],
    submit(values) {
      const acl = Object.fromEntries(Object.entries(values).map(([name, text]) => [name, text.trim()]));
      if (acl.resource_type === "CLUSTER") acl.name ||= "kafka-cluster";
      return change("create-acl", acl).then(() => `Added: ${aclText(acl)}.`);
    },
  };
}

const deleteAcl = (acl) => ({
  title: "Delete this ACL?", action: "Delete", destroys: true, content: paragraph(`${aclText(acl)}, from host ${acl.host}.`),
  submit: () => change("delete-acl", acl).then(() => `Deleted: ${aclText(acl)}.`),
});

export const acls = (view) => list(view, controlButton(view, "Add an ACL", addAcl), "Part of a principal or a name", (page) =>
  !page.has_authorizer ? h("div.card", null, empty(NO_AUTHORIZER)) : table(page.rows, {
    Principal: (one) => one.principal,
    Host: (one) => one.host,
    Permission: (one) => badge(one.permission, one.permission === "ALLOW" ? "good" : "bad"),
    Operation: (one) => one.operation,
    Resource: (one) => one.resource_type,
    Name: (one) => [code(one.name), " ", one.pattern_type === "PREFIXED" && badge("prefix")],
    "#Actions": (one) => controlButton(view, "Delete", () => deleteAcl(one), `Delete ${aclText(one)}`),
  }, nothing(view, "No ACLs.")));

const setPassword = (known) => ({
  title: "Set a user's password", action: "Save",
  content: [
    paragraph("A user that exists loses the present password for this mechanism."),
    field("User", "user", { required: true, value: known?.user }), choice("Mechanism", "mechanism", MECHANISMS, known?.mechanism),
    field("Password", "password", { width: "whole", type: "password", required: true, autocomplete: "new-password" }),
  ],
  submit: (values) => change("set-password", values).then(() => `Set the password of ${values.user}.`),
});

const deleteUser = ({ user, mechanism }) => ({
  title: `Delete the ${mechanism} password of ${user}?`, action: "Delete", destroys: true,
  content: paragraph("The user can no longer log in with it. Its ACLs and quotas stay."),
  submit: () => change("delete-user", { user, mechanism }).then(() => `Deleted the ${mechanism} password of ${user}.`),
});

export const users = (view) => list(view, controlButton(view, "Add a user", setPassword), "Part of a name", (page) => [
  h("p.quiet", null, "These are the SCRAM users. Those of PLAIN are in the brokers' settings."),
  table(page.rows, {
    User: (one) => one.user,
    Mechanism: (one) => one.mechanism,
    "#Iterations": (one) => count(one.iterations),
    "#Actions": (one) => [
      controlButton(view, "Set password", () => setPassword(one), `Set the ${one.mechanism} password of ${one.user}`),
      controlButton(view, "Delete", () => deleteUser(one), `Delete the ${one.mechanism} password of ${one.user}`),
    ],
  }, nothing(view, "No SCRAM users.")),
]);

export const tokens = (view) => list(view, null, "Part of an id or a principal", (page) => table(page.rows, {
  "Token id": (one) => code(one.id),
  Owner: (one) => one.owner,
  Requester: (one) => one.requester,
  Renewers: (one) => one.renewers.map((renewer) => h("div", null, renewer)),
  Issued: (one) => time(one.issued),
  Expires: (one) => [time(one.expires), " ", one.has_expired && badge("expired", "bad")],
  "At the latest": (one) => time(one.latest_expiry),
}, nothing(view, "No delegation tokens.")));

function setQuota(known) {
  const amount = field("Value", "value", { type: "number", step: "any", min: 0, required: true, value: known?.value });
  const whose = [
    paragraph(`Name a user, a client id, both, or an address. ${DEFAULT} stands for each that has no quota of its own.`),
    Object.entries(ENTITY).map(([kind, label]) => field(label, kind)), choice("Quota", "quota", QUOTAS),
  ];
  function submit(values) {
    const named = Object.keys(ENTITY).map((kind) => [kind, values[kind]?.trim()]).filter(([, name]) => name);
    if (!known && !named.length) throw new Error("Give a user, a client id or an address.");
    const entity = known?.entity ?? Object.fromEntries(named.map(([kind, name]) => [kind, name === DEFAULT ? null : name]));
    const quota = known?.quota ?? values.quota;
    return change("change-quota", { entity, quota, value: number(values.value) }).then(() => `Set ${quota}.`);
  }
  return { title: known ? `Change ${known.quota} of ${known.text}` : "Add a quota", action: "Save", content: [!known && whose, amount], submit };
}

const deleteQuota = ({ entity, quota, text }) => ({
  title: `Delete ${quota} of ${text}?`, action: "Delete", destroys: true,
  submit: () => change("change-quota", { entity, quota, value: null }).then(() => `Deleted ${quota} of ${text}.`),
});

export const quotas = (view) => list(view, controlButton(view, "Add a quota", setQuota), "Part of a name", (page) => table(page.rows, {
  For: (one) => one.text,
  Quota: (one) => code(one.quota),
  "#Value": (one) => one.value.toLocaleString("en-US", { maximumSignificantDigits: 17 }),
  "#Actions": (one) => [
    controlButton(view, "Edit", () => setQuota(one), `Edit ${one.quota} of ${one.text}`),
    controlButton(view, "Delete", () => deleteQuota(one), `Delete ${one.quota} of ${one.text}`),
  ],
}, nothing(view, "No quotas.")));
