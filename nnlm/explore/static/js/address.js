// All that the user has chosen is in the address, so that Back, reloading and bookmarks work.

import { html } from "./dom.js";

export const chosen = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function addressWith(changes) {
  const entries = Object.entries({ ...chosen(), ...changes });
  return `#${new URLSearchParams(entries.filter(([, value]) => value))}`;
}

/** What is still being typed is a draft, and the next draft or Enter takes its place in history. */
export function go(changes, { isDraft = false, isTyped = isDraft } = {}) {
  const address = addressWith(changes);
  const replaces = address === location.hash || (isTyped && history.state?.isDraft);
  history[replaces ? "replaceState" : "pushState"]({ isDraft }, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** The attributes of a link. A click keeps whatever was chosen after the link was made. */
export const linkTo = (changes) => ({
  href: addressWith(changes),
  click(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    scrollTo(0, 0);
  },
});

export const toWord = (word) => linkTo({ screen: "words", word });
export const wordLink = (word) => html("a", toWord(word), html("bdi", {}, word));
