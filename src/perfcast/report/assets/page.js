// Starts the page, and redraws it for another width.
"use strict";

const panel = document.querySelector(".calculator"), orders = embedded("orders"), seriesCharts = embedded("series-charts");
const updateCalculator = panel && setUpCalculator(panel);
const sections = embedded("views").flatMap((views, index) =>
  (views.length ? [setUpSection(document.getElementById(`section-${index + 1}`), views, new Map(orders[index]))] : []));

function showCase(shown, index) {
  if (shown.closest("#series")) showCharts(document.querySelector("#series .charts"), shown.hidden ? [] : [seriesCharts[index]]);
  showTables(shown);
}

for (const holder of document.querySelectorAll(".cases")) setUpCases(holder, showCase);
document.addEventListener("click", onTableClick);
document.addEventListener("scroll", ({ target }) => target.matches?.(".table") && markOverflow(target.closest(".sheet")), true);

const pageWidth = () => document.querySelector("main").clientWidth;
let drawnWidth = pageWidth();

function showAll() {
  drawnWidth = pageWidth();
  updateCalculator?.();
  sections.forEach((show) => show());
  showTables(document);
  drawWaiting();
}

showAll();
addEventListener("resize", () => pageWidth() !== drawnWidth && showAll());
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", event === "beforeprint");
    for (const still of document.querySelectorAll(".still")) still.remove();
    showAll();
    if (event === "beforeprint") drawForPaper();
  });
}
