// The header, and which screen shows which run.

import { chosen, go, linkTo } from "./address.js";
import { ask } from "./api.js";
import { html, note, replace } from "./dom.js";
import { moment } from "./format.js";
import { runsScreen } from "./screens/runs.js";
import { sentencesScreen } from "./screens/sentences.js";
import { termsScreen } from "./screens/terms.js";
import { wordsScreen } from "./screens/words.js";

// Each takes a run and the output, and gives its `content` and a way to `follow` the address.
const SCREENS = new Map([
  ["words", wordsScreen],
  ["sentences", sentencesScreen],
  ["terms", termsScreen],
  ["runs", runsScreen],
]);
const [main, nav, picker, corpus] = ["main", "nav", "#run", "#corpus"].map((selector) =>
  document.querySelector(selector),
);
const firstField = () => main.querySelector("input[type=search], textarea");
const RESIZE_PAUSE_MS = 200;
let showing = {};

function follow(output) {
  const choices = chosen();
  const run = [choices.run, output.first]
    .map((id) => output.runs.find((each) => each.id === id))
    .find(Boolean);
  const name = SCREENS.has(choices.screen) ? choices.screen : firstScreen(run);
  if (showing.name !== name || showing.run !== run) {
    showing = { name, run, ...SCREENS.get(name)(run, output) };
    replace(main, showing.content).className = name;
    showHeader(name, run);
    // On a phone the keyboard would cover the screen.
    if (document.activeElement !== picker && matchMedia("(hover)").matches) firstField()?.focus();
  }
  showing.follow?.(choices);
}

const firstScreen = (run) => (run.vocabulary ? "words" : run.models.length ? "sentences" : "runs");

function showHeader(name, run) {
  document.title = `${run.corpus}: ${name}, nnlm`;
  corpus.textContent = run.corpus;
  picker.value = run.id;
  for (const link of nav.children) link.ariaCurrent = link.text === name ? "page" : null;
}

function start(output) {
  replace(nav, [...SCREENS.keys()].map((screen) => html("a", linkTo({ screen }), screen)));
  const label = ({ published, state }) =>
    state === "earlier" ? moment(published) : `${moment(published)} (${state})`;
  replace(picker, output.runs.map((run) => html("option", { value: run.id }, label(run))));
  picker.addEventListener("change", () => go({ run: picker.value }));
  addEventListener("hashchange", () => follow(output));
  let resizing;
  addEventListener("resize", () => {
    clearTimeout(resizing);
    resizing = setTimeout(follow, RESIZE_PAUSE_MS, output);
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input[type=search], textarea")) return;
    event.preventDefault();
    firstField()?.focus();
    firstField()?.select();
  });
  follow(output);
}

ask("runs").then(start, (error) => replace(main, note(error.message)));
