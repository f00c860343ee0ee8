// A key, value or header as JSON, text or a hex dump. The broker sends { size, is_cut } with `text` or `base64`.

import { h } from "./dom.js";
import { bytes } from "./format.js";

const MAX_COLOURED = 100_000;
const MAX_INDENT = 40;
const TOKEN = /"(?:[^"\\]|\\.)*"(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g;

const octets = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
const hex = (data) => Array.from(data, (octet) => octet.toString(16).padStart(2, "0")).join(" ");

function isJson(text) {
  try {
    return text.length <= MAX_COLOURED && typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

// From the tokens, not from the parsed value, which would round long numbers and drop repeated keys.
export function json(text, indented = true) {
  let depth = 0;
  const newline = (otherwise) => (indented ? `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}` : otherwise);
  const part = h("span");
  for (const token of text.match(TOKEN)) {
    if (token === "{" || token === "[") {
      depth += 1;
      part.append(token + newline(""));
    } else if (token === "}" || token === "]") {
      depth -= 1;
      part.append(newline("") + token);
    } else if (token === ",") part.append(token + newline(" "));
    else if (token.endsWith(":")) part.append(h("span.accent", null, token), " ");
    else part.append(h(token.startsWith('"') ? "span.good" : "span.warn", null, token));
  }
  return part;
}

function dump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = data.subarray(at, at + 16);
    const text = String.fromCharCode(...row.map((octet) => (octet >= 32 && octet < 127 ? octet : 46)));
    lines.push(`${at.toString(16).padStart(6, "0")}  ${hex(row).padEnd(47)}  ${text}`);
  }
  return lines.join("\n");
}

export function preview(content) {
  if (!content?.size) return h("code.quiet", null, content ? "empty" : "null");
  if (content.base64) return h("code.quiet", null, `0x ${hex(octets(content.base64).subarray(0, 64))}`);
  return h("code", null, isJson(content.text) ? json(content.text, false) : content.text);
}

export function section(title, content) {
  if (!content) return h("h3", null, `${title} · null`);
  const kind = content.base64 ? "binary" : isJson(content.text) ? "JSON" : "text";
  const body = kind === "binary" ? dump(octets(content.base64)) : kind === "JSON" ? json(content.text) : content.text;
  const heading = `${title} · ${kind} · ${bytes(content.size)}${content.is_cut ? " · only its start is shown" : ""}`;
  return [h("h3", null, heading), h("pre", null, body)];
}
