// A map of words. The server lays it out for the size that it has here.

import { toWord } from "./address.js";
import { svg } from "./dom.js";

export function drawMap({ width, height, font, labels, tokens, dots }, hasSubject) {
  const words = labels.map(([text, cluster, x, y], number) =>
    svg(
      "a",
      { ...toWord(tokens[number]), tabindex: -1, "--cluster": cluster },
      svg("text", { x, y }, text),
    ),
  );
  return svg(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, "font-size": font, "aria-label": "Map of words" },
    dots.map(([cx, cy, cluster]) => svg("circle", { cx, cy, r: 2.5, "--cluster": cluster })),
    hasSubject ? [marked(words[0], labels[0]), words.slice(1)] : words,
  );
}

function marked(word, [, , cx, cy]) {
  return svg("g", { class: "subject" }, [22, 44].map((r) => svg("circle", { cx, cy, r })), word);
}
