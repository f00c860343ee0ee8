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

export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

// The broker's messages are often clauses. A field's name at the start of one stays as it is.
export const sentence = (text) => text.replace(/^[a-z](?=[a-z]*[ :])/, (first) => first.toUpperCase()).replace(/(?<![.?!])$/, ".");

const TIME = /^(?:(\d{4})-(\d\d?)-(\d\d?))?[ T]*(?:(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?)?\s*(?:(Z|UTC)|([+-])(\d\d):?(\d\d))?$/i;

// Milliseconds, or a date, a time of today or both. It is local unless it names a zone, which Date.parse does not hold to.
export function parseTime(text) {
  if (/^\d{1,16}$/.test(text.trim())) return Number(text);
  const [, year, month, day, hour, minute = 0, second = 0, fraction = "", utc, sign, zoneHours, zoneMinutes] = text.trim().match(TIME) ?? [];
  const today = new Date();
  const date = year ? [Number(year), month - 1, Number(day)] : [today.getFullYear(), today.getMonth(), today.getDate()];
  const parts = [...date, hour ?? 0, minute, second, fraction.padEnd(3, "0").slice(0, 3)].map(Number);
  const exists = new Date(Date.UTC(...date)).getUTCMonth() === date[1] && parts[3] < 24 && minute < 60 && second < 60;
  if (!(year || hour) || !exists) throw new Error("Give a time as 2030-01-31, 2030-01-31 14:05 or 14:05, or in milliseconds.");
  const ahead = sign ? Number(`${sign}1`) * (zoneHours * 60 + Number(zoneMinutes)) * 60_000 : 0;
  const milliseconds = utc || sign ? Date.UTC(...parts) - ahead : new Date(...parts).getTime();
  if (milliseconds < 0 || date[0] < 1970) throw new Error("Give a time in 1970 or later.");
  return milliseconds;
}

// One of Kafka's errors, by name or by number.
export const errorOf = (text) => (/^-?\d+$/.test(text.trim()) ? Number(text) : text.trim());
