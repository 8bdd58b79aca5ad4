// One figure over the runs, oldest first. Places are shares, so its text keeps its size.

import { html, svg } from "./dom.js";
import { clock, day, moment } from "./format.js";

const MOST_LABELLED = 6;

/** `series` has a function for each line, by name, that gives a run's figure if it has one. */
export function trend(title, runs, series, format) {
  const lines = Object.entries(series)
    .map(([name, of]) => [name, runs.map((run, at) => ({ at, value: of(run) }))])
    .map(([name, points]) => [name, points.filter(({ value }) => value)])
    .filter(([, points]) => points.length);
  if (!lines.length) return null;
  const all = lines.flatMap(([, points]) => points);
  const values = all.map(({ value }) => value);
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const x = ({ at }) => `${8 + (84 * at) / (runs.length - 1)}%`;
  const y = ({ value }) => `${most > least ? 68 - (60 * (value - least)) / (most - least) : 38}%`;
  // A label stands under its point, unless another point is there.
  const isClear = ({ at, value }) =>
    !all.some((p) => p.at === at && p.value < value && value - p.value < (most - least) / 4);

  const drawLine = ([name, points], line) => {
    const ends = [points[0], points.at(-1)];
    return svg(
      "g",
      { "--cluster": line },
      points.slice(1).map((to, from) =>
        svg("line", { x1: x(points[from]), y1: y(points[from]), x2: x(to), y2: y(to) }),
      ),
      points.map((point) => {
        const hint = `${moment(runs[point.at].published)}, ${name}: ${format(point.value)}`;
        return svg("circle", { cx: x(point), cy: y(point), r: 4 }, svg("title", {}, hint));
      }),
      (runs.length > MOST_LABELLED ? ends : points)
        .filter(isClear)
        .map((point) => svg("text", { x: x(point), y: y(point), dy: 17 }, format(point.value))),
    );
  };
  const [first, last] = [runs[0].published, runs.at(-1).published];
  const when = day(first) === day(last) ? clock : day;
  const dates = [0, runs.length - 1].map((at) =>
    svg("text", { class: "date", x: x({ at }), y: "97%" }, when(runs[at].published)),
  );
  const legend = lines.map(([name], line) => html("span", { "--cluster": line }, name));
  return html(
    "figure",
    { class: "panel trend" },
    html("figcaption", {}, html("h2", {}, title), Object.keys(series).length > 1 && legend),
    svg("svg", { role: "img", "aria-label": title }, lines.map(drawLine), dates),
  );
}
