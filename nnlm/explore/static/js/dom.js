// Elements are only ever made here, where a string becomes text and never markup.

const SVG = "http://www.w3.org/2000/svg";

export const html = (tag, ...rest) => fill(document.createElement(tag), ...rest);
export const svg = (tag, ...rest) => fill(document.createElementNS(SVG, tag), ...rest);

/** A function is a listener, and `--name` a CSS variable. What is false or null is left out. */
function fill(element, attributes = {}, ...children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (isShown(value)) element.setAttribute(name, value);
  }
  return replace(element, children);
}

export function replace(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

const isShown = (value) => value !== false && value != null;

export const note = (...children) => html("p", { class: "note" }, children);
export const code = (text) => html("code", {}, text);
export const button = (label, click, attributes) =>
  html("button", { type: "button", click, ...attributes }, label);
