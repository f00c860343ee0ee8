// The rows of the record browser, and the stretch of the topic that they cover.
//
// That stretch lies between two cuts, `low` and `high`. A cut has an offset for each partition, or null for one that
// could not be read. Older records are those before `low`, and newer ones those from `high` on.

import { query } from "../api.js";
import { fill, h, link } from "../dom.js";
import { count } from "../format.js";
import { headings, partitionsText, warning } from "../widgets.js";
import { marks, recordRow } from "./record.js";

const WIDEST_KEY = 36; // a UUID
const UNSTABLE_SHOWN = 5;

export const cutText = (cut) => Object.entries(cut).map(([index, offset]) => `${index}-${offset ?? ""}`).join(".");

export function parseCut(text) {
  if (!/^\d+-\d*(\.\d+-\d*)*$/.test(text)) throw new Error("This link to a page is damaged.");
  return Object.fromEntries(text.split(".").map((pair) => pair.split("-")).map(([index, offset]) => [index, offset ? Number(offset) : null]));
}

export class RecordList {
  #view;
  #elements = new Map(); // by record
  #noticesShown;
  body = h("div");
  notices = h("div");
  card = h("div.card.records", null, headings(["Partition", "Offset", "Time", "Key", "Value", "Transaction"]), this.body);

  constructor(view) {
    this.#view = view;
  }

  // `state` is { rows, low, high, topic_id, logs, missing, lacked, open }. It is plain data, which Back can show again.
  show(state) {
    this.state = state;
    this.#elements.clear();
    fill(this.body, state.rows.map((one) => this.#element(one)));
    this.#redraw();
  }

  // Puts newer rows on top. Those past `most` leave the list, and so become older records.
  prepend(rows, high, most) {
    const { state } = this;
    state.rows.unshift(...rows);
    state.high = high;
    this.body.prepend(...rows.map((one) => this.#element(one)));
    for (const one of state.rows.splice(most)) {
      state.low[one.partition] = Math.max(state.low[one.partition] ?? 0, one.offset + 1);
      this.#elements.get(one).remove();
      this.#elements.delete(one);
    }
    this.#redraw();
  }

  // Takes in the state of the logs, and asks what became of each transaction that has ended.
  async update({ logs, missing }) {
    Object.assign(this.state, { logs, missing });
    for (const one of this.state.rows) {
      const log = logs[one.partition];
      if (one.transaction !== "uncommitted" || !log || one.offset < log.start || log.open.includes(one.transaction_start)) continue;
      const now = await query("record", { topic: this.#view.parameters.topic, partition: one.partition, offset: one.offset });
      const isWithIt = (other) => other.partition === one.partition && other.transaction_start === one.transaction_start;
      for (const other of now.absent || one.transaction_start === null ? [one] : this.state.rows.filter(isWithIt)) {
        Object.assign(other, { transaction: now.transaction, transaction_start: now.transaction_start });
      }
    }
    this.#redraw();
  }

  // Whether there may be records on that side. There may be in a partition that cannot be read.
  has(side) {
    const { low, high, logs, missing } = this.state;
    const cut = side === "older" ? low : high;
    return missing.length > 0 || Object.entries(logs).some(([index, { start, watermark }]) => {
      const offset = index in cut ? cut[index] : 0;
      if (offset === null) return start < watermark;
      return side === "older" ? offset > start : Math.max(offset, start) < watermark;
    });
  }

  #element(one) {
    const element = recordRow(this.#view, one);
    const { open } = this.state;
    const key = element.firstChild.dataset.key;
    element.open = open.has(key);
    element.addEventListener("toggle", () => (element.open ? open.add(key) : open.delete(key)));
    this.#elements.set(one, element);
    return element;
  }

  #redraw() {
    const { rows, logs, missing, lacked } = this.state;
    for (const one of rows) {
      const cell = this.#elements.get(one).firstChild.lastChild;
      const fresh = h("span", null, marks(one, logs[one.partition]));
      if (fresh.textContent !== cell.textContent && logs[one.partition]) cell.replaceWith(fresh);
    }
    const widest = Math.max(8, ...rows.map((one) => (one.key_decoded?.content ?? one.key)?.text?.length ?? (one.key ? 3 * one.key.size + 2 : 0)));
    this.card.style.setProperty("--key", Math.min(widest, WIDEST_KEY));
    this.card.classList.toggle("marked", Boolean(this.body.querySelector("summary > :last-child .badge")));
    const unstable = Object.entries(logs).filter(([, log]) => log.stable < log.watermark).map(([index, log]) => `${count(log.stable)} in partition ${index}`);
    const regained = lacked.filter((index) => index in logs && !missing.some((one) => one.partitions.includes(index)));
    const text = JSON.stringify([missing, regained, unstable]);
    if (text === this.#noticesShown) return;
    this.#noticesShown = text;
    fill(this.notices,
      missing.map(({ cause, partitions }) => warning(`Records of ${partitionsText(partitions)} are missing: ${cause}. They keep their place, and are listed once they can be read.`)),
      regained.length > 0 && warning(`Records of ${partitionsText(regained)} were missing when this list was loaded. Turn the page for them, or search again.`),
      unstable.length > 0 && h("p.quiet", null, "An ", link("open transaction", "transactions"), " holds read_committed consumers at the last stable offset: ",
        unstable.slice(0, UNSTABLE_SHOWN).join(", "), unstable.length > UNSTABLE_SHOWN ? `, and in ${unstable.length - UNSTABLE_SHOWN} more.` : "."));
  }
}
