// A key, value or header as JSON, text or a hex dump. The broker sends { size, is_cut } with `text` or `base64`.

import { h } from "./dom.js";
import { bytes } from "./format.js";
import { badge } from "./widgets.js";

const MAX_COLOURED = 100_000;
const MAX_INDENT = 40;
const PREVIEW_OCTETS = 64;
const TOKEN = /"[^"\\]*(?:\\.?[^"\\]*)*"?(?:\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s{}[\],"]+/g;

export const octets = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
export const hex = (data) => Array.from(data, (octet) => octet.toString(16).padStart(2, "0")).join(" ");
export const toBase64 = (data) => btoa(Array.from(data, (octet) => String.fromCharCode(octet)).join(""));

// From the tokens, not from the parsed value, which would round long numbers and drop repeated keys. It may be cut.
export function json(text, indented = true) {
  let depth = 0;
  const newline = (otherwise) => (indented ? `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}` : otherwise);
  const pieces = [];
  for (const token of text.match(TOKEN) ?? []) {
    if (token === "{" || token === "[") {
      depth += 1;
      pieces.push([token + newline("")]);
    } else if (token === "}" || token === "]") {
      depth -= 1;
      pieces.push([newline("") + token]);
    } else if (token === ",") pieces.push([token + newline(" ")]);
    else if (/"\s*:$/.test(token)) pieces.push([token, "accent"], [" "]);
    else pieces.push([token, token.startsWith('"') ? "good" : "warn"]);
  }
  if (text.length > MAX_COLOURED) return pieces.map(([piece]) => piece).join("");
  const part = h("span");
  for (const [piece, tone] of pieces) part.append(tone ? h(`span.${tone}`, null, piece) : piece);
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

// One line for a list. What is not content is a badge, so that no text can be taken for it.
export function preview(content, whenNull) {
  if (!content?.size) return badge(content ? "empty" : whenNull);
  if (content.base64) return h("code.quiet", null, `0x ${hex(octets(content.base64).subarray(0, PREVIEW_OCTETS))}${content.size > PREVIEW_OCTETS ? " …" : ""}`);
  return h("code", { title: content.size < 200 && content.text }, content.is_json ? json(content.text, false) : content.text);
}

export function section(title, content, whenNull = "null") {
  if (!content) return [h("h3", null, title, " ", badge(whenNull))];
  const kind = content.base64 ? "binary" : content.is_json ? "JSON" : "text";
  const body = kind === "binary" ? dump(octets(content.base64)) : kind === "JSON" ? json(content.text) : content.text;
  return [
    h("h3", null, title, ` · ${kind} · ${bytes(content.size)} `, content.is_cut && badge("only its start is shown", "warn")),
    content.size > 0 && h(kind === "binary" ? "pre.dump" : "pre", null, body),
  ];
}
