// The runs over time, each with its report and the settings that differed.

import { linkTo } from "../address.js";
import { button, code, html, note } from "../dom.js";
import { compact, moment, number, percent } from "../format.js";
import { Panel } from "../panel.js";
import { figures, table } from "../tables.js";
import { trend } from "../trend.js";

const MODELS = ["ngram", "nnlm", "mix"];

export function runsScreen(_, { runs }) {
  const ticked = new Set(runs.slice(0, 2));
  const comparison = new Panel("comparison", "Side by side");
  const scores = new Panel("scores", null);

  function compare() {
    const chosen = runs.filter((run) => ticked.has(run)).reverse();
    const ids = chosen.map((run) => run.id);
    const score = () => scores.ask("comparison", { runs: ids }, (found) => drawScores(found, chosen));
    scores.show(button("Score them on the same text", score, { class: "primary" }));
    if (chosen.length < 2) return comparison.show(note("Tick two or more runs."));
    comparison.show(drawSettings(chosen), scores.element);
  }

  const tickBox = (run) =>
    html("input", {
      type: "checkbox",
      checked: ticked.has(run),
      change({ target }) {
        target.checked ? ticked.add(run) : ticked.delete(run);
        compare();
      },
    });
  const isAlone = runs.length === 1;
  const cards = runs.map((run, number) => drawRun(run, runs[number + 1], !isAlone && tickBox(run)));
  if (isAlone) return { content: [cards, note("After another run, this screen compares them.")] };
  compare();
  return { content: [drawTrends(runs.toReversed()), comparison.element, cards] };
}

function drawTrends(runs) {
  const bits = Object.fromEntries(MODELS.map((model) => [model, (run) => run.bits_by_model[model]]));
  return html(
    "div",
    { id: "trends" },
    trend("Bits per character, each on its own test text", runs, bits, (value) => number(value, 3)),
    trend("Tokens", runs, { tokens: (run) => run.tokens }, compact),
    trend("Vocabulary", runs, { words: (run) => run.vocabulary }, compact),
  );
}

function drawRun(run, before, tickBox) {
  const changes = (before ? differing([before, run]) : []).map((key) =>
    html("li", {}, code(key), " ", html("del", {}, setting(before, key)), " → ", html("ins", {}, setting(run, key))),
  );
  const hasReport = run.stages.includes("report");
  return html(
    "article",
    { class: "panel run" },
    html(
      "div",
      { class: "top" },
      html("h2", {}, html("label", {}, tickBox, moment(run.published))),
      run.state !== "earlier" && html("span", { class: `state ${run.state}` }, run.state),
      code(run.id),
      hasReport ? html("a", { href: `runs/${run.id}/report` }, "Report") : note("No report"),
      html("a", linkTo({ run: run.id, screen: null }), "Explore"),
    ),
    figures({
      "bits per character": run.bits_per_char ? number(run.bits_per_char, 3) : "–",
      tokens: number(run.tokens),
      words: run.vocabulary ? number(run.vocabulary) : "–",
      corpus: run.corpus,
    }),
    html(
      "div",
      { class: "changes" },
      run.faults.map((fault) => html("p", { class: "fault" }, fault)),
      changes.length ? html("ul", {}, changes) : before && note("Settings as in the run before."),
    ),
  );
}

/** An output that was moved has another `output`, which changes no result. */
function differing(runs) {
  const keys = new Set(runs.flatMap((run) => Object.keys(run.settings)));
  keys.delete("output");
  return [...keys].filter((key) => new Set(runs.map((run) => setting(run, key))).size > 1);
}

const setting = (run, key) => [run.settings[key] ?? []].flat().join(", ") || "not set";

function drawSettings(runs) {
  const rows = differing(runs).map((key) => [code(key), ...runs.map((run) => setting(run, key))]);
  if (!rows.length) return note("Their settings are the same.");
  return sideBySide("setting", runs, rows);
}

function drawScores({ rows, notes }, runs) {
  const fewest = Math.min(...rows.map((row) => row.bits_per_char ?? Infinity));
  const bits = ({ bits_per_char: value }) => html(value === fewest ? "mark" : "span", {}, number(value, 3));
  return [
    sideBySide("same text", runs, [
      ["bits per character", ...rows.map(bits)],
      ["model", ...rows.map((row) => row.model)],
      ["unknown words", ...rows.map((row) => percent(row.oov_rate))],
    ]),
    note(`Fewer bits are better. No run trained on these ${number(rows[0].chars)} characters.`),
    notes.map((text) => note(text)),
  ];
}

function sideBySide(title, runs, rows) {
  const titles = [title, ...runs.map((run) => moment(run.published))];
  return html("div", { class: "wide" }, table(titles, rows, { "--columns": titles.length }));
}
