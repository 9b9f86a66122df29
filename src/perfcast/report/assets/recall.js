// What the reader has typed and chosen, which outlasts a reload of the same report in the same tab.
"use strict";

const storageKey = (name) => `perfcast ${document.body.dataset.fingerprint} ${name}`;
const remembered = new Map();

function remember(name, value) {
  remembered.set(name, value);
  try {
    sessionStorage.setItem(storageKey(name), JSON.stringify(value));
  } catch {}  // a browser may deny storage to a file, and the page then forgets on a reload
}

function recalled(name) {
  try {
    return remembered.get(name) ?? JSON.parse(sessionStorage.getItem(storageKey(name)));
  } catch {
    return null;
  }
}
