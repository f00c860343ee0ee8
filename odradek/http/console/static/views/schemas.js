import { query } from "../api.js";
import { h, href, link } from "../dom.js";
import { field, filterField, form, listing, number, search, submitButton } from "../forms.js";
import { live } from "../live.js";
import { badge, code, empty, pager, table, tiles, warning } from "../widgets.js";

const SIGNS = { "+": "ins.good", "-": "del.bad", " ": "span" };

export const subjects = (view) => [
  h("h1", null, "Schemas"),
  search(view, filterField(view, "Part of a subject")),
  live(view, () => query("subjects", listing(view)), (page) => [
    page.cause && warning(`Some subjects and versions may be missing. For _schemas, ${page.cause}.`),
    table(page.rows, {
      Subject: (one) => link(one.subject, "subject", { subject: one.subject }),
      Type: (one) => badge(one.schema_type, "accent"),
      Compatibility: (one) => one.compatibility,
      "#Latest version": (one) => one.version,
      "#Id": (one) => one.id,
    }, view.parameters.filter ? "No subject matches." : page.cause ? "None is known." : "No subjects."),
    pager(view, page),
  ]),
];

function verdict(title, { reasons, error }) {
  const mark = !reasons ? badge("unknown", "warn") : reasons.length ? badge("no", "bad") : badge("yes", "good");
  return [h("p", null, title, " ", mark, error), reasons?.length > 0 && h("ul", null, reasons.map((reason) => h("li", null, reason)))];
}

function difference({ chosen, difference: places, backward, forward }, against) {
  const lines = (place) => h("pre.difference", null, place.map(([sign, line]) => h(SIGNS[sign], null, `${sign} ${line}`)));
  return [
    h("h2", null, `From version ${against} (old) to version ${chosen.version} (new)`),
    h("div.card.padded", null,
      verdict("Backward: the new one reads the old one's records", backward),
      verdict("Forward: the old one reads the new one's records", forward),
      places.length ? places.map(lines) : empty("They are the same.")),
  ];
}

const text = ({ chosen, text: schema }) => [
  h("h2", null, `Version ${chosen.version} `, chosen.deleted && badge("deleted", "warn")),
  h("div.card.padded", null, h("pre", null, schema),
    chosen.references.map((one) => h("h3", null, `${one.name} is `, link(`${one.subject} version ${one.version}`, "subject", { subject: one.subject, version: one.version })))),
];

export function subject(view) {
  const { subject: name, version, against, page } = view.parameters;
  const fields = { subject: name, version: number(version), against: number(against), page: number(page) };
  const versionField = (label, key, placeholder, value) => field(label, key, { type: "number", min: 1, placeholder, value });
  const part = h("div", null, empty("Loading…"));
  // It is loaded once, since a version never changes and a comparison can be costly.
  view.attempt(async () => {
    const found = await query("subject", fields).finally(() => part.replaceChildren());
    const { chosen, rows } = found;
    const compare = (one, index) => rows[index + 1] && link(`Changes from version ${rows[index + 1].version}`, "subject", { subject: name, version: one.version, against: rows[index + 1].version });
    part.append(h("div", null,
      tiles([["Type", chosen.schema_type], ["Compatibility", found.compatibility], ["Version", chosen.version], ["Id", chosen.id]]),
      found.is_cut && h("p.notice.warn", null, "Only the first 20,000 lines are shown and compared."),
      found.difference ? difference(found, against) : text(found),
      h("h2", null, "Versions"),
      table(rows, {
        Version: (one) => [link(`Version ${one.version}`, "subject", { subject: name, version: one.version }), " ", one.deleted && badge("deleted", "warn")],
        Id: (one) => one.id,
        GUID: (one) => code(one.guid),
        Difference: (one) => compare(one, rows.indexOf(one)),
      }),
      pager(view, found)));
  });
  return [
    h("h1", null, name),
    form("form", [versionField("Version", "version", "latest", version), versionField("Compare with", "against", "none", against), submitButton("Show")],
      (values) => view.go(href("subject", { subject: name, ...values }))),
    part,
  ];
}

// A record has only an id, which leads on to a subject's version.
export function schema(view) {
  view.attempt(async () => {
    const found = await query("schema", { id: view.parameters.id, subject: view.parameters.subject });
    if (view.isOpen) location.replace(href("subject", { subject: found.subject, version: found.version }));
  });
  return h("h1", null, `Schema ${view.parameters.id}`);
}
