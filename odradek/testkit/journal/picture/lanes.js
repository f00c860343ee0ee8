// Draws the journal with a lane for each client. It imports nothing, since a saved page holds it whole.

const LEGEND = {
  write: "write", read: "read", commit: "commit or acknowledgement", request: "other request", event: "event",
  output: "output", error: "error", fault: "fault", rebalance: "rebalance", committed: "committed transaction",
  aborted: "aborted transaction", unfinished: "transaction with no known end",
};
const BARS = ["rebalance", "committed", "aborted", "unfinished", "fault"];
const MOST_ZOOM = 256;
const NEIGHBOURS = 5;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const button = (className, text, onclick) => Object.assign(element("button", className, text), { type: "button", onclick });

// Single requests share the first row. Each bar goes into the first row below in which it overlaps nothing.
function rowsOf(marks) {
  const rows = [marks.filter((mark) => !BARS.includes(mark.kind))];
  for (const mark of marks.filter((one) => BARS.includes(one.kind))) {
    const row = rows.slice(1).find((other) => other.at(-1).end <= mark.start);
    if (row) row.push(mark);
    else rows.push([mark]);
  }
  return rows.filter((row) => row.length);
}

// The round step that gives at most `most` ticks.
function stepMs(lengthMs, most) {
  const least = Math.max(1, lengthMs / most);
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((digit) => digit * power).find((step) => step >= least);
}

export function drawLanes({ lanes, routine, left_out }) {
  const all = lanes.flatMap((lane) => lane.marks).sort((one, other) => one.start - other.start);
  const omitted = [
    `${routine} routine requests, such as heartbeats and empty fetches, are not drawn.`,
    left_out ? `The journal has dropped ${left_out} earlier entries.` : "",
  ].join(" ");
  if (!all.length) return element("p", "", `There is nothing to draw. ${omitted}`);
  const zero = all[0].start;
  const lengthMs = Math.max(10, all.reduce((last, mark) => Math.max(last, mark.end), zero) - zero) * 1.02;
  const share = (ms) => `${(100 * ms) / lengthMs}%`;
  const seconds = (ms) => `${(ms / 1000).toFixed(3)} s`;
  const said = (mark) => `${seconds(mark.start - zero)}  ${mark.text}${mark.end > mark.start ? ` (${seconds(mark.end - mark.start)})` : ""}`;

  const drawn = new Map();
  const details = element("div", "details", "Choose a mark to read it, with those around it.");
  details.role = "status";
  let chosen;
  function choose(mark) {
    drawn.get(chosen)?.classList.remove("chosen");
    drawn.get((chosen = mark)).classList.add("chosen");
    const at = all.indexOf(mark);
    const near = all.slice(Math.max(0, at - NEIGHBOURS), at + NEIGHBOURS + 1);
    details.replaceChildren(...near.map((one) => button(one === mark ? "chosen" : "", said(one), () => choose(one))));
  }
  function drawMark(mark) {
    const made = button(`mark ${mark.kind}`, "", () => choose(mark));
    made.title = made.ariaLabel = said(mark);
    Object.assign(made.style, { left: share(mark.start - zero), width: share(mark.end - mark.start) });
    drawn.set(mark, made);
    return made;
  }
  function drawLane(name, ...rows) {
    return element("div", "lane", Object.assign(element("div", "name", name), { title: name }), element("div", "track", ...rows));
  }
  function drawRow(marks) {
    const row = element("div", "marks");
    for (const mark of marks) row.append(drawMark(mark));
    return row;
  }

  const axis = element("div", "axis");
  const sheet = element("div", "sheet", drawLane("", axis), ...lanes.map((lane) => drawLane(lane.name, ...rowsOf(lane.marks).map(drawRow))));
  const scroller = element("div", "scroller", sheet);
  let zoom = 1;
  function zoomBy(factor) {
    const middle = (scroller.scrollLeft + scroller.clientWidth / 2) / (scroller.scrollWidth || 1);
    zoom = Math.min(MOST_ZOOM, Math.max(1, zoom * factor));
    sheet.style.width = `${100 * zoom}%`;
    const step = stepMs(lengthMs, Math.max(2, (innerWidth - 250) / 130) * zoom);
    axis.replaceChildren(...Array.from({ length: Math.ceil(lengthMs / step) }, (_, index) => {
      const tick = element("span", "", `${(index * step) / 1000} s`);
      tick.style.left = share(index * step);
      return tick;
    }));
    scroller.scrollLeft = middle * scroller.scrollWidth - scroller.clientWidth / 2;
    drawn.get(chosen)?.scrollIntoView({ block: "nearest", inline: "center" });
  }
  zoomBy(1);

  const kinds = new Set(all.map((mark) => mark.kind));
  const legend = Object.entries(LEGEND).filter(([kind]) => kinds.has(kind)).map(([kind, text]) => element("span", "", element("i", `mark ${kind}`), text));
  const tools = element("div", "legend", button("", "Zoom in", () => zoomBy(2)), button("", "Zoom out", () => zoomBy(0.5)), ...legend);
  // Swedish writes a local time as ISO 8601 does.
  return element("div", "lanes", tools, scroller, details, element("p", "", `0 s is ${new Date(zero).toLocaleString("sv")}. ${omitted}`));
}
