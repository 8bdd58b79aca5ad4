// A word or phrase: its neighbours, collocations, n-grams and place on a map.

import { toWord, wordLink } from "../address.js";
import { prepare } from "../api.js";
import { asLabels, choice, textField } from "../controls.js";
import { html, note } from "../dom.js";
import { counted, number, rounded } from "../format.js";
import { drawMap } from "../map.js";
import { Panel } from "../panel.js";
import { bar, figures, lacking, table } from "../tables.js";

// Two words that meet at every occurrence of either.
const HIGHEST_LOG_DICE = 14;
const MAP_HEIGHT = 460;

export function wordsScreen(run) {
  if (!run.vocabulary) return { content: lacking("vocabulary", "vocab") };
  const field = textField("input", "word", {
    type: "search",
    placeholder: "A word or phrase",
    "aria-label": "A word or phrase",
  });
  const kinds = choice("vectors", "Vectors", asLabels(run.vectors));
  const scopes = choice("map", "Map", { nearby: "nearby", corpus: "whole corpus" });
  const summary = new Panel("summary", null);
  const neighbours = new Panel("neighbours", "Neighbours");
  const collocations = new Panel("collocations", "Collocations");
  const map = new Panel("map", "Map", scopes.element);
  const ngrams = new Panel("ngrams", "Commonest n-grams");
  const path = (question) => `${run.id}/${question}`;
  let prepared;

  function follow(choices) {
    const text = choices.word?.trim() ?? "";
    const vectors = kinds.follow(choices.vectors);
    const scope = text ? scopes.follow(choices.map) : "corpus";
    field.follow(choices.word);
    neighbours.element.hidden = collocations.element.hidden = scopes.element.hidden = !text;
    map.element.hidden = !vectors;
    if (vectors) {
      const question = { text, vectors, width: map.body.clientWidth, height: MAP_HEIGHT };
      map.ask(path(`${scope}-map`), question, (found) => drawMap(found, Boolean(text)));
    }
    // The server answers in turn, so there is a map to look at while it prepares.
    prepared ??= prepare(path("prepare-words"), { vectors });
    ngrams.ask(path("ngrams"), { text }, (found) => drawNgrams(found, run));
    if (!text) {
      return summary.show(figures({ tokens: number(run.tokens), words: number(run.vocabulary) }));
    }
    summary.ask(path("word"), { text }, (word) => drawSummary(word, run));
    collocations.ask(path("collocations"), { text }, drawCollocations);
    if (vectors) neighbours.ask(path("neighbours"), { text, vectors }, drawNeighbours);
    else neighbours.show(lacking("word vectors", "svd"));
  }

  const panels = [neighbours, collocations, map].map((panel) => panel.element);
  const content = [
    html("search", {}, field.element, kinds.element),
    summary.element,
    html("div", { class: "sketch" }, panels),
    ngrams.element,
  ];
  return { content, follow };
}

function drawSummary({ tokens, count, unknown, spelt_like: speltLike }, run) {
  const cut = tokens.map((token) => (tokens.length > 1 ? wordLink(token) : html("bdi", {}, token)));
  const frequency = { "in the corpus": number(count), "per million": rounded((1e6 * count) / run.tokens) };
  return [
    html("h1", {}, cut),
    count ? figures(frequency) : note("Not in the corpus."),
    count > 0 && unknown.length > 0 && note(`Outside the vocabulary: ${unknown.join(" ")}`),
    speltLike.length > 0 && note("Spelt like it:", speltLike.map((word) => [" ", wordLink(word)])),
  ];
}

function drawNeighbours({ rows, parts }) {
  const cells = rows.map(([word, cosine]) => [wordLink(word), bar(number(cosine, 2), cosine)]);
  return [
    table(["used alike", "cosine"], cells),
    parts.length > 0 && note(`Its vector is made from ${parts.join(" + ")}.`),
  ];
}

function drawCollocations(rows) {
  if (!rows.length) return note("No word stands near it.");
  const cells = rows.map(([word, count, logDice]) => [
    wordLink(word),
    number(count),
    bar(number(logDice, 1), logDice / HIGHEST_LOG_DICE),
  ]);
  return table(["stands near", "count", "logDice"], cells);
}

function drawNgrams({ tokens, longest, orders }, run) {
  const tables = Object.entries(orders)
    .filter(([, rows]) => rows.length)
    .map(([order, rows]) => {
      const cells = rows.map(([ngram, count]) => [
        tokens.length ? inContext(ngram, tokens.join(" ")) : wordLink(ngram),
        bar(number(count), count / rows[0][1]),
      ]);
      return table([counted(Number(order), "token"), "count"], cells);
    });
  if (tables.length) return tables;
  if (!run.stages.includes("ngrams")) return lacking("n-gram counts", "ngrams");
  if (tokens.length >= longest) return note(`This run counted no more than ${longest} tokens in a row.`);
  return note("None is made of the vocabulary's words alone.");
}

/** With the phrase in the middle, as in a concordance. */
function inContext(ngram, phrase) {
  const start = ` ${ngram} `.indexOf(` ${phrase} `);
  const [before, after] = [ngram.slice(0, start), ngram.slice(start + phrase.length)];
  const parts = [html("bdi", {}, before), html("mark", {}, phrase), html("bdi", {}, after)];
  return html("a", { ...toWord(ngram), class: "context" }, parts);
}
