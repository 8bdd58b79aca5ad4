// The corpus's terms, to tick and save as a dictionary.

import { wordLink } from "../address.js";
import { ask } from "../api.js";
import { textField } from "../controls.js";
import { button, code, html, note, replace } from "../dom.js";
import { counted, number } from "../format.js";
import { Panel } from "../panel.js";
import { bar, lacking, table } from "../tables.js";

const PAGE = 100;
const PREVIEWED = 40;
const FILE = "user_dict.txt";

export function termsScreen(run) {
  if (!run.stages.includes("terms")) return { content: lacking("terms", "terms") };
  const label = "Only terms that contain…";
  const field = textField("input", "filter", { type: "search", placeholder: label, "aria-label": label });
  const list = new Panel("terms", null);
  const dictionary = new Dictionary(run, () => {
    for (const box of list.body.querySelectorAll("input")) box.checked = dictionary.has(box.value);
  });
  // A term is written without the spaces that such a run needs to cut it.
  const canLookUp = run.settings["text.tokenizer"] !== "whitespace";
  let containing;

  function drawTerms({ rows, has_more: hasMore, likely, all }) {
    if (!rows.length) return note(all ? "No term contains that." : "This corpus has no terms.");
    const cells = rows.map(([term, count, score]) => [
      [tickBox(term), canLookUp ? wordLink(term) : html("bdi", {}, term)],
      number(count),
      bar(number(score, 2), score / Math.max(rows[0][2], 1)),
    ]);
    const tickShown = () => dictionary.tick(rows.map(([term]) => term));
    const more = async () => {
      await show(rows.length + PAGE);
      list.body.querySelectorAll("input")[rows.length]?.focus();
    };
    return [
      html(
        "div",
        { class: "toolbar" },
        note(`${counted(all, "term")}. From a score of 0 up, one is likely to be real.`),
        button(`Tick these ${number(rows.length)}`, tickShown),
        likely > 0 && button(`Tick all ${number(likely)} likely`, () => dictionary.tickBest(likely)),
      ),
      table(["term", "count", "score"], cells),
      hasMore && button("Show more", more, { class: "more" }),
    ];
  }

  const tickBox = (term) =>
    html("input", {
      type: "checkbox",
      value: term,
      "aria-label": term,
      checked: dictionary.has(term),
      change: ({ target }) => dictionary.tick([term], target.checked),
    });
  const show = (k) => list.ask(`${run.id}/terms`, { containing, k }, drawTerms);

  function follow({ filter = "" }) {
    field.follow(filter);
    if (containing === filter.trim()) return;
    containing = filter.trim();
    show(PAGE);
  }

  return { content: [html("search", {}, field.element), dictionary.element, list.element], follow };
}

/** The ticked terms of one run. They last as long as the browser's tab. */
class Dictionary {
  #terms;

  constructor(run, onChange) {
    Object.assign(this, { run, onChange });
    this.#terms = new Set(JSON.parse(sessionStorage.getItem(run.id)));
    this.status = html("h2", { role: "status" });
    this.preview = html("p", { class: "preview" });
    this.buttons = [
      button(`Save ${FILE}`, () => this.#save(), { class: "primary" }),
      button("Clear", () => this.tick([...this.#terms], false)),
    ];
    const earlier = run.settings["text.user_dict"];
    this.element = html(
      "aside",
      { id: "dictionary", class: "panel" },
      this.status,
      html("div", { class: "toolbar" }, this.buttons),
      this.preview,
      earlier
        ? note("Add its lines to this run's dictionary, ", code(earlier), ", and run again.")
        : note("A run keeps them whole with ", code(`--set text.user_dict=${FILE}`)),
    );
    this.#draw();
  }

  has(term) {
    return this.#terms.has(term);
  }

  tick(terms, isTicked = true) {
    for (const term of terms) isTicked ? this.#terms.add(term) : this.#terms.delete(term);
    sessionStorage.setItem(this.run.id, JSON.stringify([...this.#terms]));
    this.#draw();
    this.onChange();
  }

  tickBest(k) {
    this.#ask("terms", { k }, ({ rows }) => this.tick(rows.map(([term]) => term)));
  }

  #save() {
    this.#ask("dictionary", { terms: [...this.#terms] }, (text) => {
      const href = URL.createObjectURL(new Blob([text], { type: "text/plain" }));
      html("a", { href, download: FILE }).click();
    });
  }

  #ask(name, question, use) {
    ask(`${this.run.id}/${name}`, question).then(use, (error) => replace(this.status, error.message));
  }

  #draw() {
    const { size } = this.#terms;
    const last = [...this.#terms].slice(-PREVIEWED).map((term) => html("bdi", {}, term));
    replace(this.status, `Your dictionary: ${counted(size, "term")}`);
    replace(this.preview, size > PREVIEWED && "…", last);
    for (const each of this.buttons) each.disabled = !size;
  }
}
