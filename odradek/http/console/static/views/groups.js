import { change, query } from "../api.js";
import { chart, remember } from "../chart.js";
import { h, href, link } from "../dom.js";
import { count, counted, time } from "../format.js";
import { button, controlButton, filterField, listing, number, search } from "../forms.js";
import { live } from "../live.js";
import { assignment, badge, code, heading, known, missingCoordinators, pager, paragraph, table, tiles, topicLink, unknown, warning } from "../widgets.js";
import { deliveries, TASK_COLUMNS, topology } from "./group_types.js";

const TOPICS_SHOWN = 5;
const lagText = (lag) => (lag === null ? "unknown" : count(lag));
const toneOf = (state) => ({ Stable: "good", Empty: "quiet", Dead: "quiet" })[state] ?? "warn";
const deleted = (one) => one.deleted_unread > 0 && badge(`${count(one.deleted_unread)} deleted unread`, "bad");

// The list of groups samples too, so a group's chart has a past when it is opened.
const sample = (cluster, id, lag) => remember(`${cluster} lag ${id}`, { lag });

export function groups(view) {
  async function load() {
    const page = await query("groups", listing(view));
    for (const one of page.rows) sample(page.cluster_id, one.id, one.lag);
    return page;
  }
  const nothing = view.parameters.filter ? "No group matches." : "No groups.";
  return [h("h1", null, "Groups"), search(view, filterField(view, "Part of a name")), live(view, load, (page) => [
    missingCoordinators("groups", "__consumer_offsets", page.missing),
    table(page.rows, {
      Group: (one) => link(one.id || "(no name)", "group", { group: one.id }),
      State: (one) => badge(one.state, toneOf(one.state)),
      Protocol: (one) => one.protocol,
      Topics: ({ topics }) => [topics.slice(0, TOPICS_SHOWN).map((name) => [topicLink(name), " "]), topics.length > TOPICS_SHOWN && `and ${topics.length - TOPICS_SHOWN} more`],
      "#Members": (one) => count(one.members),
      "#Lag": (one) => [deleted(one), known(one.lag)],
    }, page.missing.length ? "The coordinators that are available have none." : nothing),
    pager(view, page),
  ])];
}

const positions = (rows, isShared, cause) => table(rows, {
  Partition: ({ topic, partition, committed }) =>
    link(`${topic}-${partition}`, "records", { topic, partition, from: "offset", at: committed ?? 0 }),
  [isShared ? "Members" : "Owner"]: (one) => one.owners.join(", ") || "–",
  [isShared ? "#Stored start offset" : "#Committed"]: (one) => (one.offset_cause ? unknown(one.offset_cause) : one.committed === null ? h("span.quiet", null, "none") : count(one.committed)),
  "#End": (one) => (one.end === null ? unknown(one.cause) : count(one.end)),
  "#Lag": (one) => [deleted(one), h(one.lag ? "span.warn" : "span", null, known(one.lag)), one.cause && h("div.quiet", null, one.cause)],
}, cause ? `Its offsets are unknown: ${cause}.` : "It has no offsets.");

const members = (rows, hasTasks) => table(rows, {
  Client: (one) => one.client_id,
  Member: (one) => code(one.id),
  Instance: (one) => one.instance_id ?? "–",
  Assignment: (one) => assignment(one.assignment.map((topic) => [topic.name, topic.partitions])),
  ...(hasTasks && TASK_COLUMNS),
}, "No members.");

const rebalances = (rows, unit) => table(rows, {
  When: (one) => (one.timestamp < 0 ? unknown() : h("span.unbroken", null, time(one.timestamp))),
  [`To ${unit.toLowerCase()}`]: (one) => one.generation,
  Who: (one) => (one.clients.length ? one.clients.map((client) => h("div", null, client.id, h("span.quiet", null, ` at ${client.host.replace("/", "")}`))) : "–"),
  Why: (one) => one.reason,
}, "None under this coordinator.");

function details(view, one) {
  const { page, ...unpaged } = view.parameters;
  const { rows, total } = one.positions;
  const unit = one.protocol === "classic" ? "Generation" : "Epoch";
  return [
    one.deleted_unread > 0 && warning(`${counted(one.deleted_unread, "offset")} ${one.deleted_unread > 1 ? "were" : "was"} deleted before this group read them. They count in its lag, and it will never get them.`),
    tiles([["State", one.state, toneOf(one.state)], ["Protocol", one.protocol], [unit, one.generation], ["Members", count(one.members.total)]]),
    h("h2", null, page ? "Partitions, by name" : "Partitions, furthest behind first"), positions(rows, one.protocol === "share", one.offsets_cause),
    page ? pager(view, one.positions) : rows.length < total && h("nav.pager", null, `${rows.length} of ${count(total)}`, link("All, by name", "group", { ...unpaged, page: 0 })),
    one.deliveries && deliveries(one.deliveries),
    h("h2", null, "Members"), members(one.members.rows, one.protocol === "streams"), pager(view, one.members, "members_page"),
    one.topology && topology(one.topology),
    h("h2", null, "Causes of rebalances, newest first"), rebalances(one.rebalances, unit),
  ];
}

export function group(view) {
  const { group: id = "", page, members_page } = view.parameters;
  const lag = h("div.charts");
  let cluster;
  function draw(value) {
    if (cluster) lag.replaceChildren(chart("Lag", sample(cluster, id, value), "lag", lagText, "warn"));
  }
  async function load() {
    const found = await query("group", { group: id, page: number(page), members_page: number(members_page) }).catch((error) => {
      draw(null);
      throw error;
    });
    cluster = found.cluster_id;
    draw(found.lag);
    return found;
  }
  const remove = () => ({
    title: `Delete the group ${id}?`, action: "Delete the group", destroys: true,
    content: paragraph("Its offsets go with it, so its consumers will start as new ones do. This cannot be undone."),
    submit: () => change("delete-group", { group: id }).then(() => view.go(href("groups"), `Deleted ${id}.`)),
  });
  return [
    heading(id, button("Reset offsets", () => view.go(href("reset", { group: id }))), controlButton(view, "Delete", remove)),
    lag, live(view, load, (one) => details(view, one)),
  ];
}
