// Tables: a click on a heading sorts, one on a group's name draws it, and buttons copy and save them.
"use strict";

const textOf = (cell) => cell.textContent.trim();
// The cases of a table take each other's place, and so share their sorting.
const placeOf = (sheet) => `sort ${sheet.closest("section").id} ${[...sheet.closest("section").querySelectorAll(".sheet")].indexOf(sheet)}`;

function sortAsChosen(sheet) {
  const { name, descending } = recalled(placeOf(sheet)) ?? {};
  const heading = [...sheet.querySelectorAll("th")].find((own) => own.textContent === name);
  if (!heading) return;
  const body = sheet.querySelector("tbody"), numeric = heading.classList.contains("number");
  const key = ({ cells }) => cells[heading.cellIndex];
  const order = (a, b) => (numeric ? a.dataset.value - b.dataset.value : a.textContent.localeCompare(b.textContent, "en", { numeric: true }));
  const empty = (row) => !key(row).textContent;
  body.append(...[...body.rows].sort((a, b) => empty(a) - empty(b) || (descending ? -1 : 1) * order(key(a), key(b))));
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
}

function markOverflow(sheet) {
  const { scrollLeft, scrollWidth, clientWidth } = sheet.querySelector(".table");
  sheet.classList.toggle("scrolls", scrollWidth > clientWidth + 1);
  sheet.classList.toggle("goes-on", scrollWidth > scrollLeft + clientWidth + 1);
}

function showTables(within) {
  for (const sheet of within.querySelectorAll(".sheet")) {
    sortAsChosen(sheet);
    markOverflow(sheet);
  }
}

// A spreadsheet would run text that starts as a formula does.
const inert = (text) => (/^[=+\-@\t\r]/.test(text) && !Number.isFinite(Number(text.replaceAll(",", ""))) ? `'${text}` : text);

function delimited(table, separator, read) {
  const quoted = (text) => (text.includes(separator) || /["\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  return [...table.rows].map((row) => `${[...row.cells].map((cell) => quoted(inert(read(cell)))).join(separator)}\n`).join("");
}

// As it reads: a table for a document, and columns for anything else.
function copyTable(table, button) {
  const plain = element("table", "", ...[...table.rows].map((row) => element("tr", "", ...[...row.cells].map((cell) => element(cell.tagName, "", inert(textOf(cell)))))));
  function onCopy(event) {
    event.clipboardData.setData("text/plain", delimited(table, "\t", textOf));
    event.clipboardData.setData("text/html", plain.outerHTML);
    event.preventDefault();
  }
  document.addEventListener("copy", onCopy);
  button.textContent = document.execCommand("copy") ? "Copied" : "The browser refused";
  document.removeEventListener("copy", onCopy);
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

// With unrounded numbers, whose unit is in the heading. The mark at the start tells a spreadsheet that it is UTF-8.
function saveTable(table) {
  const text = delimited(table, ",", (cell) => cell.dataset.value ?? cell.dataset.heading ?? textOf(cell));
  const title = [document.querySelector("h1"), table.closest("section").querySelector("h2")].map(textOf).join(" ");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  Object.assign(element("a"), { href, download: `${title.replace(/[^\p{L}\p{N}]+/gu, "-").toLowerCase()}.csv` }).click();
}

function onTableClick({ target }) {
  const sheet = target.closest(".sheet"), heading = target.closest("th"), row = target.closest("tr[data-choice]");
  if (heading) {
    const descending = heading.ariaSort ? heading.ariaSort === "ascending" : heading.classList.contains("number");
    remember(placeOf(sheet), { name: heading.textContent, descending });
    sortAsChosen(sheet);
  }
  if (target.matches(".copy")) copyTable(sheet.querySelector("table"), target);
  if (target.matches(".save")) saveTable(sheet.querySelector("table"));
  if (row && getSelection().isCollapsed) {
    selection.choose([JSON.parse(row.dataset.choice)]);
    document.querySelector('[data-name="group-scaling"]')?.closest("section").scrollIntoView();
  }
}
