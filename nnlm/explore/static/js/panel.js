// A part of a screen that shows the answer to the last question that it was given.

import { ask } from "./api.js";
import { html, replace } from "./dom.js";

export class Panel {
  #asked = null;
  #request = new AbortController();

  constructor(id, title, ...controls) {
    this.heading = html("h2", {}, title);
    this.body = html("div", { class: "body" });
    const top = title && html("div", { class: "top" }, this.heading, controls);
    this.element = html("section", { id, class: "panel", tabindex: -1 }, top, this.body);
  }

  async ask(path, question, draw) {
    const asked = JSON.stringify([path, question]);
    if (asked === this.#asked) return;
    this.#request.abort();
    const { signal } = (this.#request = new AbortController());
    this.#asked = asked;
    this.element.ariaBusy = "true";
    try {
      const answer = await ask(path, question, signal);
      if (!signal.aborted) this.#put(draw(answer));
    } catch (error) {
      if (!signal.aborted) this.show(html("p", { class: "note", role: "status" }, error.message));
    }
  }

  show(...children) {
    this.#request.abort();
    this.#asked = null;
    this.#put(children);
  }

  #put(children) {
    // Or the keyboard's place would be lost with the element that had it.
    if (this.body.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    replace(this.body, children);
    this.element.ariaBusy = "false";
  }
}
