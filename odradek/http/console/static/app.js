// The frame: which view a link names, what the whole page must say, the keyboard, the theme and the token.

import { query, silence } from "./api.js";
import { fill, h, href } from "./dom.js";
import { field, form, submitButton } from "./forms.js";
import { repeat } from "./live.js";
import { acls, quotas, tokens, users } from "./views/access.js";
import { brokers } from "./views/brokers.js";
import { pushed, telemetry } from "./views/client_metrics.js";
import { faults } from "./views/faults.js";
import { group, groups } from "./views/groups.js";
import { findings, journal } from "./views/inspection.js";
import { produce } from "./views/produce.js";
import { record } from "./views/record.js";
import { records } from "./views/records.js";
import { reset } from "./views/reset.js";
import { schema, subject, subjects } from "./views/schemas.js";
import { timeline } from "./views/timeline.js";
import { partitions, settings, topics } from "./views/topics.js";
import { transactions } from "./views/transactions.js";
import { empty } from "./widgets.js";

// Each entry of the menu, and the views under it. The first is the one that it opens.
const MENU = {
  Brokers: { brokers, telemetry, pushed },
  Topics: { topics, records, record, partitions, settings, produce },
  Groups: { groups, group, reset },
  Transactions: { transactions },
  Journal: { journal, timeline },
  Findings: { findings },
  Faults: { faults },
  Schemas: { subjects, subject, schema },
  Access: { acls, users, tokens, quotas },
};
const OF_THIS_PROCESS = { brokers: "Traffic is", journal: "Requests are", timeline: "Requests are", findings: "Findings are", telemetry: "Pushes are", pushed: "Pushes are", faults: "Faults are" };
const SILENT_S = 4;
const ENTRIES_KEPT = 30;

const main = document.querySelector("main");
const menu = document.querySelector("nav");
const waiting = h("p.notice.bad", { role: "alert" });
const visited = new Map(); // what each entry of the history showed, for Back and Forward
let current;
let about; // the last answer, so that a caveat does not move the page after it is drawn

function open(name, parameters, draw, saved = {}) {
  if (current) current.isOpen = false;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  const [problem, outcome, caveat] = [h("p.notice.bad", { role: "alert" }), h("p.notice.good", { role: "status" }), h("p.notice.warn", null, about && caveatOf(name, about))];
  const failures = new Map(); // only its own success takes a message away, not that of some other part
  async function attempt(work, key = work) {
    try {
      await work();
      failures.delete(key);
    } catch (error) {
      failures.set(key, error.message);
    }
    setText(problem, [...new Set(failures.values())].join("\n"));
  }
  const scroll = saved.scroll ?? 0;
  const announce = (text) => typeof text === "string" && setText(outcome, text);
  const act = (work) => attempt(work, "what the user last asked for");
  const view = { name, parameters, saved, isOpen: true, attempt, act, go, announce, restoreScroll: () => scroll && view.isOpen && scrollTo(0, scroll) };
  current = view;
  main.replaceChildren(h("div", null, h("div.notices", null, waiting, problem, outcome), caveat, draw(view)));
  document.title = `${main.querySelector("h1").textContent} · Odradek`;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, scroll);
  if (name === "sign-in") return;
  repeat(view, async () => setText(caveat, caveatOf(name, (about = await query("about")))));
}

function setText(element, text) {
  if (element.textContent !== text) element.textContent = text; // or a selection in it would be lost
}

function caveatOf(name, { is_current, is_whole_cluster, brokers_here }) {
  if (!is_current) return "No broker of this process is running. Brokers and topics are shown as they were last known.";
  const isPart = !is_whole_cluster && Object.hasOwn(OF_THIS_PROCESS, name);
  return isPart ? `${OF_THIS_PROCESS[name]} of this process only, which runs broker ${brokers_here.join(", ")}.` : "";
}

// Opens a link afresh, even the present one.
function go(target, outcome) {
  if (location.hash === target) history.replaceState(null, "");
  else history.pushState(null, "", target);
  route();
  current.announce(outcome);
}

function savedEntry() {
  if (!history.state) history.replaceState(Math.random(), "");
  const saved = visited.get(history.state) ?? {};
  visited.delete(history.state);
  visited.set(history.state, saved);
  if (visited.size > ENTRIES_KEPT) visited.delete(visited.keys().next().value);
  return saved;
}

function route() {
  if (current) current.saved.scroll = scrollY;
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const name = path || "brokers";
  const owner = Object.values(MENU).find((views) => Object.hasOwn(views, name));
  fill(menu, Object.entries(MENU).map(([title, views], index) =>
    h("a", { href: href(Object.keys(views)[0]), "aria-current": views === owner && "page" },
      title, h("kbd", { "aria-hidden": true }, index + 1))));
  const missing = () => [h("h1", null, "Not found"), empty("The console has no such view.")];
  open(name, Object.fromEntries(new URLSearchParams(query)), owner?.[name] ?? missing, savedEntry());
}

function signIn() {
  const wasWrong = Boolean(sessionStorage.token);
  sessionStorage.removeItem("token");
  const token = field("Token", "token", { width: "wide", type: "password", required: true, autofocus: true, pattern: "[ -~]+" });
  return [
    h("h1", null, "Sign in"),
    wasWrong && h("p.notice.bad", null, "The token is wrong."),
    h("p.quiet", null, "This cluster needs its HTTP token: the content of the file given as --http-token-file."),
    form("form.card.padded", [token, submitButton("Sign in")], (values) => {
      sessionStorage.token = values.token.trim();
      route();
    }),
  ];
}

function onKey(event) {
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) event.preventDefault();
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (event.key === "Escape") return main.focus({ preventScroll: true });
  if (event.target.matches("input, textarea, select")) return;
  if (event.key === "/") {
    event.preventDefault();
    main.querySelector("input, textarea")?.focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...main.querySelectorAll("summary, td:first-child a")];
    rows[rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1)]?.focus();
  } else if (/^[1-9]$/.test(event.key)) menu.children[event.key - 1]?.click();
}

// The second click of a double-click would repeat a change, or hit the button that has moved under the pointer.
function onClick(event) {
  if (event.detail < 2 || !event.target.closest("button") || event.target.closest(".pager, aside")) return;
  event.preventDefault();
  event.stopPropagation();
}

function showSilence() {
  const seconds = Math.floor(silence());
  setText(waiting, seconds < SILENT_S ? "" : `The broker has not answered for ${seconds} s. What is shown may be out of date.`);
}

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
document.querySelector("#theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = localStorage.theme = isDark ? "light" : "dark";
});
history.scrollRestoration = "manual";
addEventListener("keydown", onKey);
addEventListener("click", onClick, { capture: true });
addEventListener("hashchange", route);
addEventListener("unauthorized", () => current.name !== "sign-in" && open("sign-in", {}, signIn));
setInterval(showSilence, 500);
route();
