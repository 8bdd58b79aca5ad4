// Fields and switches, each tied to one key of the address.

import { go } from "./address.js";
import { html } from "./dom.js";

const PAUSE_MS = 120;
// Safari ends a composition before the Enter that confirms it, and marks that key so.
const KEY_OF_INPUT_METHOD = 229;

/** Asks after a pause in typing, or on Enter, but never while an input method is composing. */
export function textField(tag, key, attributes) {
  let timer, sent;
  const hold = () => clearTimeout(timer);
  const send = (isDraft) => go({ [key]: (sent = element.value) }, { isDraft, isTyped: true });
  const sendSoon = () => {
    hold();
    timer = setTimeout(() => element.isConnected && send(true), PAUSE_MS);
  };
  const element = html(tag, {
    id: key,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    ...attributes,
    compositionstart: hold,
    compositionend: sendSoon,
    input: (event) => (event.isComposing ? hold() : sendSoon()),
    keydown(event) {
      const isComposing = event.isComposing || event.keyCode === KEY_OF_INPUT_METHOD;
      if (event.key !== "Enter" || event.shiftKey || isComposing) return;
      event.preventDefault();
      hold();
      send(false);
    },
  });
  return {
    element,
    /** Leaves alone what the user has typed since. */
    follow(text = "") {
      if (text !== sent) element.value = sent = text;
    },
  };
}

/** `labels` go by value, the default first. With only one there is nothing to show. */
export function choice(key, title, labels) {
  const values = Object.keys(labels);
  const inputs = values.map((value) =>
    html("input", { type: "radio", name: key, value, change: () => go({ [key]: value }) }),
  );
  const options = inputs.map((input) => html("label", {}, input, labels[input.value]));
  const attributes = { class: "choice", role: "radiogroup", "aria-label": title, title };
  return {
    element: values.length > 1 && html("div", attributes, options),
    /** Gives the value that holds. */
    follow(wanted) {
      const value = values.includes(wanted) ? wanted : values[0];
      for (const input of inputs) input.checked = input.value === value;
      return value;
    },
  };
}

export const asLabels = (values) => Object.fromEntries(values.map((value) => [value, value]));
