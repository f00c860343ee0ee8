// The record browser: a search, and either a page of what it finds or the live tail.

import { query } from "../api.js";
import { fill, h, href } from "../dom.js";
import { count, parseTime, time } from "../format.js";
import { button, choice, control, field, filterField, form, number, submitButton } from "../forms.js";
import { reasonToPause, repeat } from "../live.js";
import { empty, warning } from "../widgets.js";
import { download } from "./download.js";
import { cutText, parseCut, RecordList } from "./record_list.js";
import { topicHeading } from "./topics.js";

const PAGE = 50;
const TAIL_ROWS = 500;
const STARTS = { "": "Newest", oldest: "Oldest", offset: "Offset", time: "Time" };
const ANEW = "The topic was deleted and made anew.";
const CUT_BACK = "The log was cut back, so records that were listed are gone.";

// A value under “At” always counts: twelve digits or more are milliseconds, and fewer an offset.
function startOf({ from = "", at = "" }) {
  if (!at.trim() || from === "offset" || from === "time") return from;
  return /^\d{1,11}$/.test(at.trim()) ? "offset" : "time";
}

function request(parameters) {
  const { topic, partition, filter, field, at = "", tail } = parameters;
  const fields = { topic, filter, field, partition: number(partition) };
  const from = tail ? "" : startOf(parameters);
  if (from === "time") return { ...fields, timestamp: parseTime(at) };
  if (from !== "offset") return { ...fields, from_newest: !from };
  if (!/^\d{1,15}$/.test(at.trim())) throw new Error("Give the offset under “At”, as a whole number.");
  return { ...fields, offset: Number(at) };
}

// The broker searches for a moment and says where it stopped, so a long search shows progress and ends with the view.
async function gather(view, fields, status) {
  let page = await query("records", fields);
  const { begin, is_anew, now } = page;
  const rows = [...page.rows];
  while (page.left && rows.length < PAGE && view.isOpen) {
    fill(status, `Searching… ${count(rows.length)} found, ${count(page.left)} offsets to go`);
    page = await query("records", { ...fields, cut: page.end, topic_id: page.topic_id, limit: PAGE - rows.length });
    if (page.is_anew) throw new Error(ANEW);
    for (const index in page.begin) begin[index] ??= page.begin[index];
    rows.push(...page.rows);
  }
  const [low, high] = fields.backwards ? [page.end, begin] : [begin, page.end];
  const { topic_id, logs, missing } = page;
  return { rows, low, high, is_anew, now, topic_id, logs, missing, lacked: missing.flatMap((one) => one.partitions), open: new Set() };
}

const lossIn = (page) => (page.is_anew ? ANEW : Object.values(page.logs).some((log) => log.was_cut_back) && CUT_BACK);

class Browser {
  constructor(view) {
    this.view = view;
    this.list = new RecordList(view);
    this.status = h("span", { role: "status" });
    this.events = h("div");
    this.nothing = h("div");
    this.isNewestFirst = Boolean(view.parameters.tail) || !startOf(view.parameters);
    this.sides = Object.fromEntries(["newer", "older"].map((side) => [side, button(side === "older" ? "Older" : "Newer", () => this.turn(side))]));
    for (const side in this.sides) this.sides[side].disabled = true;
    this.list.card.append(this.nothing);
  }

  turn(side) {
    const { older, newer, id, tail, ...kept } = this.view.parameters;
    const { low, high, topic_id } = this.list.state;
    this.view.go(href("records", { ...kept, [side]: cutText(side === "older" ? low : high), id: topic_id }));
  }

  report(...more) {
    const { filter, field, older, newer } = this.view.parameters;
    const { rows, missing } = this.list.state;
    for (const side in this.sides) this.sides[side].disabled = !this.list.has(side);
    const { timestamp } = request(this.view.parameters);
    const text = [`${count(rows.length)} shown`, timestamp != null && !older && !newer && `from ${time(timestamp)} local time`, ...more].filter(Boolean).join(" · ");
    if (this.status.textContent !== text) fill(this.status, text);
    const what = older ? "No older record" : newer ? "No newer record" : "No record";
    const where = missing.length ? " in the partitions that can be read" : "";
    const why = filter?.trim() || field?.trim() ? `${what} matches${where}.` : `${what} is here${where}.`;
    if (this.nothing.textContent !== (rows.length ? "" : why)) fill(this.nothing, !rows.length && empty(why));
  }

  // What a poll finds. Rows that could not be checked are dimmed.
  async poll(fields) {
    const { high, topic_id } = this.list.state;
    const page = await query("records", { ...request(this.view.parameters), cut: high, topic_id, ...fields }).catch((error) => {
      this.list.card.classList.add("stale");
      throw error;
    });
    this.list.card.classList.remove("stale");
    return page;
  }
}

// One page, which stays as it is. Only its marks and its buttons follow the topic.
function showPage(browser) {
  const { view, list, status } = browser;
  const { older, newer, id } = view.parameters;
  const retry = button("Try again", () => view.attempt(load));
  async function load() {
    retry.hidden = true;
    try {
      const backwards = older ? true : !newer && browser.isNewestFirst;
      const cut = older || newer ? parseCut(older || newer) : undefined;
      const state = await gather(view, { ...request(view.parameters), backwards, cut, topic_id: id }, status);
      if (state.is_anew) return view.isOpen && restart(ANEW);
      if (backwards !== browser.isNewestFirst) state.rows.reverse();
      if (view.isOpen) show((view.saved.page = state));
    } catch (error) {
      retry.hidden = false;
      fill(status, "Not loaded");
      throw error;
    }
  }
  function restart(why) {
    const { older, newer, id, ...kept } = view.parameters;
    view.go(href("records", kept), `${why} The list starts again.`);
  }
  function show(state) {
    list.show(state);
    browser.report();
    repeat(view, async () => {
      const page = await browser.poll({ limit: 0 });
      if (lossIn(page)) return view.isOpen && restart(lossIn(page));
      await list.update(page);
      browser.report();
    });
  }
  retry.hidden = true;
  if (view.saved.page) show(view.saved.page);
  else view.attempt(load);
  return retry;
}

// The newest page, and then each record that follows it. A tail that cannot keep up falls behind, and says so.
function showTail(browser) {
  const { view, list, status } = browser;
  const skip = button("Skip to the newest", () => view.go(location.hash));
  let hasBegun = false;
  async function begin() {
    list.show(await gather(view, { ...request(view.parameters), backwards: true }, status));
    hasBegun = true;
    browser.report("following");
  }
  async function follow() {
    const limit = reasonToPause(list.body) ? 0 : TAIL_ROWS;
    const page = await browser.poll({ limit, timestamp: list.state.now });
    const pause = reasonToPause(list.body); // a row may have been opened meanwhile
    if (lossIn(page) && !pause) {
      fill(browser.events, warning(`${lossIn(page)} The list starts again.`));
      hasBegun = false;
      return begin();
    }
    if (lossIn(page)) return browser.report(pause, lossIn(page));
    if (!pause) {
      for (const index in page.begin) list.state.low[index] ??= page.begin[index];
      list.prepend(page.rows.reverse(), page.end, TAIL_ROWS);
    }
    await list.update(page);
    skip.hidden = !page.left;
    const isFull = list.state.rows.length === TAIL_ROWS;
    browser.report(isFull && "earlier ones are under Older", pause ?? "following", page.left && `${count(page.left)} offsets behind`);
  }
  skip.hidden = browser.sides.newer.hidden = true;
  repeat(view, () => (hasBegun ? follow() : begin()));
  return skip;
}

function searchForm(view) {
  const { topic, partition, at, tail, field: jsonField } = view.parameters;
  const from = choice("Start from", "from", STARTS, tail ? "" : startOf(view.parameters));
  const where = field("At", "at", { placeholder: "offset or time", value: tail ? "" : at });
  let isChosen = ["offset", "time"].includes(control(from).value) && !at;
  control(from).addEventListener("change", ({ target }) => {
    isChosen = ["offset", "time"].includes(target.value);
    if (!isChosen) control(where).value = "";
  });
  control(where).addEventListener("input", ({ target }) => {
    if (!isChosen) control(from).value = startOf({ at: target.value });
  });
  const go = (values) => view.go(href("records", { topic, ...values }));
  const toggle = button("Live tail", () => go({ ...Object.fromEntries(new FormData(element)), from: "", at: "", tail: tail ? null : 1 }));
  toggle.ariaPressed = Boolean(tail);
  const element = form("form", [
    filterField(view, "Key, value or header"),
    field("JSON field", "field", { width: "half", type: "search", placeholder: "customer.id = 7", value: jsonField }),
    field("Partition", "partition", { width: "narrow", type: "number", min: 0, placeholder: "all", value: partition }),
    from, where, submitButton("Search"), toggle,
  ], (values) => go({ ...values, tail: values.from ? null : tail }));
  from.classList.add("narrow");
  return element;
}

export function records(view) {
  const browser = new Browser(view);
  const { list, sides, status, events } = browser;
  const extra = view.parameters.tail ? showTail(browser) : showPage(browser);
  const save = () => download(view, { ...request(view.parameters), from_newest: false }, view.parameters.topic);
  const order = browser.isNewestFirst ? [sides.newer, sides.older] : [sides.older, sides.newer];
  return [
    topicHeading(view), searchForm(view), events, list.notices, list.card,
    h("div.pager.sticky", null, status, extra, button("Download", () => view.act(save)), order),
  ];
}
