// A line chart of the last few minutes. A sample is { at, ...values }, with `at` in seconds. A null is not drawn.

import { h } from "./dom.js";

const KEPT_S = 300;
const LEAST_SHOWN_S = 3;
const GAP_S = 10;

const isRecent = (sample) => sample.at >= Date.now() / 1000 - KEPT_S;
const series = new Map(JSON.parse(sessionStorage.charts ?? "[]"));

// Adds a sample to the series of this name, which outlasts a reload of the tab, and gives the series.
export function remember(name, values) {
  const samples = (series.get(name) ?? []).filter(isRecent);
  if (values) samples.push({ at: Math.round(Date.now() / 100) / 10, ...values });
  series.set(name, samples);
  return samples;
}

addEventListener("pagehide", () => {
  sessionStorage.charts = JSON.stringify([...series].filter(([, samples]) => samples.some(isRecent)));
});

// The stretches in which the value is known. No line crosses a time at which it was not.
function stretches(samples, key) {
  const runs = [];
  samples.forEach((sample, index) => {
    const before = samples[index - 1];
    if (sample[key] === null) return;
    if (before && before[key] !== null && sample.at - before.at <= GAP_S) runs.at(-1).push(sample);
    else runs.push([sample]);
  });
  return runs;
}

export function chart(title, samples, key, format, tone = "accent") {
  const last = samples.at(-1);
  const span = Math.max(last ? last.at - samples[0].at : 0, LEAST_SHOWN_S);
  const runs = stretches(samples, key);
  const peak = Math.max(0, ...runs.flat().map((sample) => sample[key]));
  const point = (one) => [100 - (100 * (last.at - one.at)) / span, 100 - (92 * one[key]) / (peak || 1)];
  const line = (run) => `M${run.map(point).join("L")}h0`;
  const now = last ? format(last[key]) : "–";
  return h("div.card.tile", null,
    h("span", null, title),
    h("strong", null, now),
    h(`svg.${tone}`, { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": `${title}: ${now}` },
      h("path.grid", { d: "M0,8H100M0,54H100M0,100H100" }),
      runs.map((run) => [h("path.area", { d: `${line(run)}V100H${point(run[0])[0]}Z` }), h("path.line", { d: line(run) })])),
    h("div.scale", null, [`${Math.round(span)} s ago`, `peak ${runs.length ? format(peak) : "–"}`, "now"].map((text) => h("span", null, text))));
}
