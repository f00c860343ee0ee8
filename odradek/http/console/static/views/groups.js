import { query } from "../api.js";
import { chart, remember } from "../chart.js";
import { h, link } from "../dom.js";
import { count } from "../format.js";
import { assignment, badge, code, filterField, listing, live, number, pager, search, table, tiles, topicLink } from "../widgets.js";

const TOPICS_SHOWN = 5;
const lagText = (lag) => (lag === null ? "unknown" : count(lag));
const toneOf = (state) => ({ Stable: "good", Empty: "quiet", Dead: "quiet" })[state] ?? "warn";

// The list of groups samples too, so a group's chart has a past when it is opened.
const lags = new Map();
function sample(id, lag) {
  if (!lags.has(id)) lags.set(id, []);
  remember(lags.get(id), { at: Date.now() / 1000, lag });
  return lags.get(id);
}

export function groups(view) {
  async function load() {
    const page = await query("groups", listing(view));
    for (const one of page.rows) sample(one.id, one.lag);
    return page;
  }
  return [h("h1", null, "Groups"), search(view, filterField(view, "Part of a name")), live(view, load, (page) => [
    table(page.rows, {
      Group: (one) => link(one.id || "(no name)", "group", { group: one.id }),
      State: (one) => badge(one.state, toneOf(one.state)),
      Protocol: (one) => one.protocol,
      Topics: ({ topics }) => [topics.slice(0, TOPICS_SHOWN).map((name) => [topicLink(name), " "]), topics.length > TOPICS_SHOWN && "…"],
      "#Members": (one) => count(one.members),
      "#Lag": (one) => lagText(one.lag),
    }, "No groups."),
    pager(view, page),
  ])];
}

const positions = (rows) => table(rows, {
  Partition: ({ topic, partition, committed }) =>
    link(`${topic}-${partition}`, "records", { topic, partition, from: "offset", at: Math.max(committed ?? 0, 0) }),
  Owner: (one) => one.owner ?? "–",
  "#Committed": (one) => count(one.committed),
  "#End": (one) => count(one.end),
  "#Lag": (one) => h(one.lag ? "span.warn" : "span", null, lagText(one.lag)),
}, "It has committed nothing.");

const members = (rows) => table(rows, {
  Client: (one) => one.client_id,
  Member: (one) => code(one.id),
  Instance: (one) => one.instance_id ?? "–",
  Assignment: (one) => assignment(one.assignment),
}, "No members.");

export function group(view) {
  const { group: id = "", page, members_page } = view.parameters;
  async function load() {
    const found = await query("group", { group: id, page: number(page), members_page: number(members_page) });
    return { ...found, samples: sample(id, found.lag) };
  }
  return [h("h1", null, id), live(view, load, (one) => [
    tiles([
      ["State", one.state, toneOf(one.state)],
      ["Protocol", one.protocol],
      [one.protocol === "classic" ? "Generation" : "Epoch", one.generation],
      ["Members", count(one.members.total)],
    ]),
    chart("Lag", one.samples, "lag", lagText, "warn"),
    h("h2", null, "Partitions, furthest behind first"), positions(one.positions.rows), pager(view, one.positions),
    h("h2", null, "Members"), members(one.members.rows), pager(view, one.members, "members_page"),
    h("h2", null, "Rebalances"),
    table(one.rebalances, { "To generation": (each) => each.generation, Why: (each) => each.reason }, "None under this coordinator."),
  ])];
}
