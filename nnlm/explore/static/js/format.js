// Numbers and times as the page shows them.

/** The server sends null for infinity. */
export const number = (value, digits = 0) =>
  (value ?? Infinity).toLocaleString("en", {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  });

export const rounded = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
export const compact = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const percent = (share) => `${number(100 * share, share < 0.001 ? 2 : 1)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const day = (time) =>
  new Date(time).toLocaleDateString("en", { month: "short", day: "numeric" });
export const clock = (time) => new Date(time).toLocaleTimeString("en", { hourCycle: "h23" });
export const moment = (time) => `${day(time)}, ${clock(time)}`;

export const END = "</s>";
export const shown = (token) => (token === END ? "⏎" : token);
