// Fields, forms, and the dialogs that ask before a change.

import { query } from "./api.js";
import { h, href } from "./dom.js";

// What is not a number is passed on as it is, so that the broker refuses it rather than take it for "any".
export function number(text) {
  if (!text?.trim()) return undefined;
  return Number.isFinite(Number(text)) ? Number(text) : text;
}

export function field(label, name, { width, tag = "input", value, ...attributes } = {}) {
  const control = h(tag, { name, autocomplete: "off", spellcheck: "false", ...attributes });
  control.value = value ?? "";
  return h("label", { class: width }, h("span", null, label), control);
}

// `options` maps values to texts, or is a list of values.
export function choice(label, name, options, chosen) {
  const entries = Array.isArray(options) ? options.map((one) => [one, one]) : Object.entries(options);
  const items = entries.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("label", null, h("span", null, label), h("select", { name, "aria-label": label }, items));
}

export const control = (labelled) => labelled.lastChild;

// A hidden field is also disabled, so that it is neither checked nor sent.
export function show(labelled, isShown) {
  labelled.hidden = control(labelled).disabled = !isShown;
}

// Wraps a handler so that it does nothing while it is running already.
export function oneAtATime(work) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    const element = event.currentTarget;
    element.ariaBusy = isBusy = true;
    try {
      await work(event);
    } finally {
      element.ariaBusy = isBusy = false;
    }
  };
}

// What `submit` returns or throws is shown under the fields, and so is what is wrong with one of them.
export function form(tag, children, submit) {
  const outcome = h("p.notice", { role: "status" });
  const onsubmit = oneAtATime(async ({ target }) => {
    outcome.textContent = "";
    try {
      const invalid = target.querySelector("input:invalid, textarea:invalid");
      invalid?.focus();
      if (invalid) throw new Error(`${invalid.labels[0].firstChild.textContent}: ${invalid.validationMessage}`);
      outcome.textContent = (await submit(Object.fromEntries(new FormData(target)))) ?? "";
      outcome.className = "notice good";
    } catch (error) {
      outcome.textContent = error.message;
      outcome.className = "notice bad";
    }
  });
  return h(tag, { onsubmit, novalidate: true }, children, outcome);
}

export const submitButton = (text) => h("button", { type: "submit" }, text);
export const button = (text, work, label) => h("button", { type: "button", "aria-label": label, onclick: oneAtATime(work) }, text);

// Shows a form over the page. It gives what `submit` returned, or undefined if it was cancelled.
export function ask({ title, content, action, submit, destroys = false }) {
  const { promise, resolve } = Promise.withResolvers();
  const confirm = submitButton(action);
  const cancel = button("Cancel", () => dialog.close());
  confirm.classList.toggle("danger", destroys);
  cancel.autofocus = destroys; // so that a second Enter destroys nothing
  async function finish(values) {
    cancel.disabled = true;
    resolve((await Promise.resolve().then(() => submit(values)).finally(() => (cancel.disabled = false))) ?? true);
    dialog.close();
  }
  const oncancel = (event) => cancel.disabled && event.preventDefault(); // or its outcome would go unseen
  const dialog = h("dialog", { "aria-label": title, oncancel }, h("h2", null, title),
    form("form", [content, h("div.actions", null, cancel, confirm)], finish));
  dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(undefined);
  });
  document.body.append(dialog);
  dialog.showModal();
  return promise;
}

// Asks before a change that can disturb clients or lose data. A cluster without test controls is not offered it.
export async function askToControl(question) {
  if ((await query("about")).test_controls) return ask(question);
  const why = "This can disturb clients or lose data, and the data folder lasts. Start with --allow-test-controls or --ephemeral.";
  await ask({ title: question.title, content: h("p.notice.warn", null, why), action: "Close", submit() {} });
}

// A button that opens such a dialog. The text that `submit` returns is shown on the page.
export function controlButton(view, text, question, label) {
  const work = async () => view.announce(await askToControl(await question()));
  return button(text, () => view.act(work), label);
}

// A form whose fields become the view's link.
export function search(view, fields, kept = {}, ...extras) {
  return form("form", [fields, submitButton("Search"), extras], (values) => view.go(href(view.name, { ...kept, ...values })));
}

export const filterField = (view, placeholder) =>
  field("Filter", "filter", { width: "wide", type: "search", placeholder, value: view.parameters.filter });
export const listing = ({ parameters }) => ({ filter: parameters.filter, page: number(parameters.page) });
