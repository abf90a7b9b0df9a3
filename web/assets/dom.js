// Builds elements from text, never from markup, so that no name can become part of a page.

export const byId = (id) => document.getElementById(id);

// Control characters, and those that reorder text, are spelled out.
export function printable(text) {
  return String(text).replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  const present = children.flat().filter((child) => child != null && child !== false);
  element.append(...present.map((child) => (child instanceof Node ? child : printable(child))));
  return element;
}

// html("button", { class: "wide", onclick: save }, "Save")
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Leaves unchanged text alone, so that it stays selected and is not announced again.
export function setText(element, text) {
  const shown = printable(text);
  if (element.textContent !== shown) element.textContent = shown;
}

// Makes `parent` show one element for each item. Those of unchanged items keep their focus.
export function showList(parent, items, build) {
  const old = new Map([...parent.children].map((child) => [child.dataset.item, child]));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item);
    const element = old.get(key) ?? build(item);
    old.delete(key);
    element.dataset.item = key;
    return element;
  });
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((element, i) => {
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  });
}

export function number(value, digits = 3) {
  const options = Math.abs(value) >= 10 ** digits
    ? { maximumFractionDigits: 0 }
    : { maximumSignificantDigits: digits };
  return value.toLocaleString("en", options);
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 60) return `${number(seconds, 2)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds / 60) % 60)} min`;
}

// The least of 1, 2, 5, 10, 20 ... that is not below `value`.
export function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value * (1 - 1e-9));
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
