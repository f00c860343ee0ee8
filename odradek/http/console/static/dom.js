// Elements are only ever built here, from nodes and strings, and a string is always text.

export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const isDrawn = name === "svg" || name === "path";
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", name) : document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

// Replace the children. A live view must not take the keyboard's focus away, so it goes to the same control again.
export function fill(parent, ...children) {
  const identify = (one) => one.dataset.key ?? one.getAttribute("href") ?? one.getAttribute("aria-label") ?? one.textContent;
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const twins = () => [...parent.querySelectorAll("a, button, summary")].filter((one) => identify(one) === identify(focused));
  const place = focused && twins().indexOf(focused);
  parent.replaceChildren(...present(children));
  if (focused) (focused.isConnected ? focused : twins()[place])?.focus({ preventScroll: true });
}

// Names go in the query part, where any character can be escaped and ".." means nothing.
export function href(view, parameters = {}) {
  const query = String(new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null && value !== "")));
  return `#/${view}${query && "?"}${query}`;
}

export const link = (text, view, parameters) => h("a", { href: href(view, parameters) }, text);

// Has the browser save these parts as one file.
export function save(parts, name) {
  const target = URL.createObjectURL(new Blob(parts, { type: "application/octet-stream" }));
  h("a", { href: target, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(target), 60_000);
}
