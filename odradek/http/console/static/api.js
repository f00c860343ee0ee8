// Talking to the broker. The token lasts as long as the tab, and is never in a link or a cookie.

import { sentence } from "./format.js";

const QUERY_TIMEOUT_MS = 30_000;
const KINDS = { int: "a whole number", float: "a number", str: "text", bytes: "Base64" };
const pending = new Set();

// For how many seconds the oldest request has been without an answer.
export const silence = () => Math.max(0, ...[...pending].map((request) => (performance.now() - request.began) / 1000));

// The broker's message for a bad field is written for programs: "Expected `int` >= 0 - at `$.offset`".
function explained({ code, error, field }) {
  const name = field?.match(/(\w+)\W*$/)?.[1].replace(/_s$/, " in seconds").replaceAll("_", " ");
  if (code !== "bad_request" || !name || !error.includes("`")) return sentence(error);
  const [, kind, ofLength, relation, bound] = error.match(/^Expected `(\w+)[^`]*`( of length)?(?: ([<>]=?) (\S+))?/) ?? [];
  if (error.includes("missing required") || (ofLength && relation === ">=")) return `Give the ${name}.`;
  if (ofLength) return `The ${name} may have at most ${bound} characters.`;
  if (relation) return `The ${name} must be ${{ ">=": "at least", ">": "more than", "<=": "at most", "<": "less than" }[relation]} ${Number(bound)}.`;
  return KINDS[kind] ? `The ${name} must be ${KINDS[kind]}.` : `The ${name} is not valid.`;
}

async function post(path, fields = {}, signal) {
  const headers = { "Content-Type": "application/json" };
  if (sessionStorage.token) headers.Authorization = `Bearer ${sessionStorage.token}`;
  const request = { began: performance.now() };
  pending.add(request);
  let response, answer;
  try {
    response = await fetch(path, { method: "POST", headers, body: JSON.stringify(fields), signal });
    answer = await response.json();
  } catch {
    throw new Error(signal ? "The broker does not answer." : "The broker did not answer, so it is unknown whether this was done.");
  } finally {
    pending.delete(request);
  }
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  if (!response.ok) throw new Error(explained(answer));
  return answer;
}

const look = (path, fields) => post(path, fields, AbortSignal.timeout(QUERY_TIMEOUT_MS));
const alter = (path, fields) => post(path, fields).finally(() => dispatchEvent(new Event("changed")));

// The console's own routes, and those of /v1/. Of each pair the first only reads.
export const query = (name, fields) => look(`console/api/${name}`, fields);
export const change = (name, fields) => alter(`console/api/${name}`, fields);
export const read = (name, fields) => look(`v1/${name}`, fields);
export const command = (name, fields) => alter(`v1/${name}`, fields);
