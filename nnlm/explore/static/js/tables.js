// Lists of words with their figures.

import { code, html, note } from "./dom.js";

/** Each row is its cells, the first of which names it. */
export function table(titles, rows, attributes = {}) {
  const head = titles.map((title) => html("th", { scope: "col" }, title));
  const body = rows.map(([name, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, name), cells.map((cell) => html("td", {}, cell))),
  );
  return html("table", attributes, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body));
}

/** A figure before a bar of that share of the full length. */
export const bar = (figure, share) =>
  html("span", { class: "bar", "--share": Math.max(share, 0) }, figure);

export const figures = (byName) =>
  html(
    "dl",
    { class: "figures" },
    Object.entries(byName).map(([name, value]) =>
      html("div", {}, html("dt", {}, name), html("dd", {}, value)),
    ),
  );

export const lacking = (what, stage) =>
  note(`This run has no ${what}. Run it again with `, code(`--only ${stage}`), ".");
