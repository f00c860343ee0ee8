// The journal as a picture. Drawing it decodes the whole journal, so it is loaded only when asked for.

import { read } from "../api.js";
import { fill, h, save } from "../dom.js";
import { time } from "../format.js";
import { button } from "../forms.js";
import { drawLanes } from "../lanes.js";
import { empty, heading } from "../widgets.js";
import { journalTabs } from "./inspection.js";

export function timeline(view) {
  const part = h("div", null, empty("Loading…"));
  async function load() {
    const asOf = Date.now();
    const lanes = await read("read-lanes").catch((error) => {
      fill(part);
      throw error;
    });
    fill(part, h("p.quiet", null, `As of ${time(asOf)}`), drawLanes(lanes));
  }
  const keep = async () => save([await read("draw-timeline")], "timeline.html");
  view.attempt(load);
  return [heading("Journal", button("Refresh", () => view.attempt(load)), button("Save", () => view.act(keep))), journalTabs(view), part];
}
