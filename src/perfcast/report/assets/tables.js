// Tables: a click on a heading sorts, and one on a group's name draws it.
"use strict";

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0], numeric = heading.classList.contains("number");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : numeric;
  const key = ({ cells }) => cells[heading.cellIndex];
  const order = (a, b) => (numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent, "en", { numeric: true }));
  const empty = (row) => !key(row).textContent;
  body.append(...[...body.rows].sort((a, b) => empty(a) - empty(b) || (descending ? -1 : 1) * order(key(a), key(b))));
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
}

function onTableClick({ target }) {
  const heading = target.closest("th"), row = target.closest("tr[data-choice]");
  if (heading) sortBy(heading);
  if (row && getSelection().isCollapsed) {
    selection.choose([JSON.parse(row.dataset.choice)]);
    document.querySelector('[data-name="group-scaling"]')?.closest("section").scrollIntoView();
  }
}
