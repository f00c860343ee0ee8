// Saves the records that a search finds as a file with one line of JSON for each.

import { query } from "../api.js";
import { save } from "../dom.js";
import { bytes, count, counted } from "../format.js";
import { partitionsText } from "../widgets.js";

const MOST_BYTES = 512 * 1024 * 1024;
const RECORDS_AT_ONCE = 5000;

// It ends where the topic ended when it began. A file that lacks records is not saved.
export async function download(view, fields, name) {
  const parts = [];
  let [request, records, size] = [{ ...fields, limit: RECORDS_AT_ONCE }, 0, 0];
  try {
    for (let left = 1; left > 0; ) {
      const page = await query("export", request);
      if (!view.isOpen) return;
      const [missing] = page.missing;
      if (missing) throw new Error(`Nothing was saved, as ${partitionsText(missing.partitions)} cannot be read: ${missing.cause}.`);
      if (page.is_anew) throw new Error("Nothing was saved, as the topic was deleted and made anew meanwhile.");
      parts.push(new Blob([page.lines]));
      [records, size, left] = [records + page.count, size + parts.at(-1).size, page.left];
      if (size > MOST_BYTES) throw new Error(`Nothing was saved, as it is over ${bytes(MOST_BYTES)}. Narrow the search, or use odradek consume --json.`);
      const ends = Object.fromEntries(Object.entries(page.logs).map(([index, log]) => [index, log.watermark]));
      request = { until: ends, ...request, cut: page.end, topic_id: page.topic_id };
      view.announce(`Downloading… ${counted(records, "record")}, ${count(left)} offsets to go`);
    }
  } finally {
    view.announce("");
  }
  save(parts, `${name}.jsonl`);
  view.announce(`Saved ${counted(records, "record")}.`);
}
