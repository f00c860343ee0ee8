// Numbers and times as people read them.

export const count = (value) => value?.toLocaleString("en-US", { maximumFractionDigits: 1 }) ?? "–";

export function bytes(value) {
  if (value == null) return "–";
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  return `${count(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function time(milliseconds) {
  const date = new Date(milliseconds);
  if (milliseconds < 0 || isNaN(date)) return String(milliseconds);
  return date.toLocaleString("sv-SE"); // local time, in ISO's order
}

// [0, 1, 2, 5] is "0–2, 5".
export function ranges(indexes) {
  const runs = [];
  for (const index of indexes) {
    if (runs.at(-1)?.[1] === index - 1) runs.at(-1)[1] = index;
    else runs.push([index, index]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}–${last}`)).join(", ");
}
