// Parts of a view that keep themselves up to date.

import { fill, h } from "./dom.js";
import { time } from "./format.js";
import { empty } from "./widgets.js";

// Repeat `work` while the view is open and the tab is visible: at once after a change, and less often if it is slow.
export async function repeat(view, work) {
  while (view.isOpen) {
    const began = performance.now();
    const { promise, resolve } = Promise.withResolvers();
    addEventListener("changed", resolve);
    if (!document.hidden) await view.attempt(work);
    setTimeout(resolve, Math.max(1000, performance.now() - began));
    await promise;
    removeEventListener("changed", resolve);
  }
}

// Why a part must not be redrawn now, or null.
export function reasonToPause(part) {
  if (part.querySelector("details[open]")) return "Paused while a row is open";
  const selection = getSelection();
  if (!selection.isCollapsed && selection.containsNode(part, true)) return "Paused while text is selected";
  return part.matches(":active") ? "Paused during a click" : null;
}

// Draws what `load` gives, whenever that changes. If it cannot, it says so, and since when.
export function live(view, load, draw) {
  const part = h("div", null, empty("Loading…"));
  const note = h("p.paused", { role: "status" });
  let shown, shownAt;
  repeat(view, async () => {
    const data = await load().catch((error) => {
      if (!shown) fill(part);
      else note.textContent = `Out of date: this is from ${time(shownAt)}`;
      part.classList.add("stale");
      throw error;
    });
    const text = JSON.stringify(data);
    const pause = text !== shown && shown && reasonToPause(part);
    part.classList.remove("stale");
    note.textContent = pause && !part.matches(":active") ? `${pause}: this is from ${time(shownAt)}` : "";
    if (pause) return;
    if (text !== shown) fill(part, draw(data));
    if (!shown) view.restoreScroll();
    [shown, shownAt] = [text, Date.now()];
  });
  return h("div", null, part, note);
}
