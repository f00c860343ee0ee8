// A line chart of the last few minutes. A sample is { at, ...values }, with `at` in seconds. A null is not drawn.

import { h } from "./dom.js";

const KEPT_S = 300;
const LEAST_SHOWN_S = 3;

export function remember(samples, sample) {
  samples.push(sample);
  while (samples[0].at < sample.at - KEPT_S) samples.shift();
}

export function chart(title, samples, key, format, tone = "accent") {
  const last = samples.at(-1);
  const span = Math.max(last ? last.at - samples[0].at : 0, LEAST_SHOWN_S);
  const known = samples.filter((sample) => sample[key] !== null);
  const peak = Math.max(0, ...known.map((sample) => sample[key]));
  const points = known.map((one) => [100 - (100 * (last.at - one.at)) / span, 100 - (92 * one[key]) / (peak || 1)]);
  const line = `M${points.join("L")}`;
  const now = last ? format(last[key]) : "–";
  return h("div.card.tile", null,
    h("span", null, title),
    h("strong", null, now),
    h(`svg.${tone}`, { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${now}` },
      h("path.grid", { d: "M0,8H100M0,54H100M0,100H100" }),
      known.length > 0 && [h("path.area", { d: `${line}V100H${points[0][0]}Z` }), h("path.line", { d: line })]),
    h("div.scale", null, [`${Math.round(span)} s ago`, `peak ${format(last && !known.length ? null : peak)}`, "now"].map((text) => h("span", null, text))));
}
