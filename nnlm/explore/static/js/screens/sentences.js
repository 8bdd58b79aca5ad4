// Two sentences side by side: each token's surprise, and the likely next words.

import { go } from "../address.js";
import { prepare } from "../api.js";
import { asLabels, choice, textField } from "../controls.js";
import { button, html, note, replace } from "../dom.js";
import { END, number, percent, rounded, shown } from "../format.js";
import { Panel } from "../panel.js";
import { bar, figures, lacking, table } from "../tables.js";

const HOTTEST_BITS = 20;
const BITS_PER_DIGIT = Math.log2(10);

export function sentencesScreen(run) {
  if (!run.models.length) return { content: lacking("language model", "ngram_lm") };
  const models = choice("model", "Language model", asLabels(run.models));
  const verdict = html("p", { id: "verdict", role: "status" });
  const showVerdict = () => replace(verdict, judge(...sides.map((side) => side.score)));
  const sides = [
    new Side(run, "a", "A sentence", showVerdict),
    new Side(run, "b", "Another, to compare", showVerdict),
  ];
  const prepared = new Set();

  function follow(choices) {
    const model = models.follow(choices.model);
    if (!prepared.has(model)) prepare(`${run.id}/prepare-sentences`, { model });
    prepared.add(model);
    for (const side of sides) side.follow(choices, model);
  }

  const scale = html("span", { class: "scale" }, "expected", html("i"), "surprising");
  const content = [
    html("div", { class: "toolbar" }, verdict, scale, models.element),
    html("div", { class: "sides" }, sides.map((side) => side.element)),
  ];
  return { content, follow };
}

function judge(a, b) {
  if (!a || !b) return "Type a sentence, or two to learn which is likelier.";
  const lead = (a.log10_prob ?? -Infinity) - (b.log10_prob ?? -Infinity);
  if (!(Math.abs(lead) > 0.005)) return html("strong", {}, "A and B are equally likely.");
  const [better, worse] = lead > 0 ? "AB" : "BA";
  const digits = Math.abs(lead);
  const times = digits < 9 ? rounded(10 ** digits) : ["10", html("sup", {}, number(digits))];
  return html("strong", {}, `${better} is `, times, ` times as likely as ${worse}.`);
}

class Side {
  score = null;
  #asked = null;

  constructor(run, key, placeholder, onScore) {
    Object.assign(this, { run, key, onScore });
    this.field = textField("textarea", key, { placeholder, rows: 2 });
    this.tokens = new Panel(`tokens-${key}`, null);
    this.next = new Panel(`next-${key}`, "Likely next");
    const label = html("label", { for: key }, key.toUpperCase());
    const entry = html("div", { class: "entry" }, label, this.field.element);
    this.element = html("div", { class: "side" }, entry, this.tokens.element, this.next.element);
  }

  follow(choices, model) {
    const text = choices[this.key] ?? "";
    this.field.follow(text);
    if (this.#asked?.text === text && this.#asked.model === model) return;
    this.#asked = { text, model };
    this.tokens.element.hidden = !text.trim();
    this.next.element.hidden = !text.trim() && this.key === "b";
    this.#askSurprise();
    if (!this.next.element.hidden) this.#askNext();
  }

  async #askSurprise() {
    const asked = this.#asked;
    let score = null;
    if (asked.text.trim()) {
      const draw = (answer) => this.#drawScore((score = answer));
      await this.tokens.ask(`${this.run.id}/surprise`, asked, draw);
    } else this.tokens.show();
    if (asked !== this.#asked) return;
    this.score = score;
    queueMicrotask(this.onScore);
  }

  #drawScore(score) {
    const tokens = score.by_token.map(([token]) => token);
    const chips = score.by_token.map(([token, bits, isKnown], place) => {
      const choose = () => {
        const isChosen = chips[place].ariaPressed !== "true";
        chips.forEach((chip, other) => (chip.ariaPressed = isChosen && other === place));
        isChosen ? this.#askExpected(tokens.slice(0, place), token) : this.#askNext();
      };
      return button([html("bdi", {}, shown(token)), html("small", {}, number(bits, 1))], choose, {
        class: isKnown ? "token" : "token unknown",
        title: token === END ? "End of the sentence" : !isKnown && "Outside the vocabulary",
        "aria-pressed": "false",
        "--heat": Math.min((bits ?? Infinity) / HOTTEST_BITS, 1),
      });
    });
    return [
      html("div", { class: "tokens" }, chips),
      figures({
        "bits in all": number(-(score.log10_prob ?? -Infinity) * BITS_PER_DIGIT, 1),
        "bits per character": number(score.bits_per_char, 2),
        perplexity: number(score.perplexity),
      }),
      note("Under each token are its bits. Pick one to see what was expected there."),
    ];
  }

  #askNext() {
    replace(this.next.heading, this.#asked.text.trim() ? "Likely next" : "Likely first words");
    const append = (token, longer) =>
      button(html("bdi", {}, shown(token)), () => go({ [this.key]: longer }), { class: "link" });
    this.next.ask(`${this.run.id}/next`, this.#asked, (rows) => drawChances(rows, append));
  }

  #askExpected(before, token) {
    replace(this.next.heading, "Expected in place of ", html("bdi", {}, shown(token)));
    const name = (each) => html(each === token ? "mark" : "bdi", {}, shown(each));
    const question = { before, model: this.#asked.model };
    this.next.ask(`${this.run.id}/expected`, question, (rows) => drawChances(rows, name));
  }
}

function drawChances(rows, name) {
  const cells = rows.map(([token, chance, longer]) => [
    [name(token, longer), token === END && html("small", {}, " end of the sentence")],
    bar(percent(chance), chance / rows[0][1]),
  ]);
  return table(["word", "probability"], cells);
}
