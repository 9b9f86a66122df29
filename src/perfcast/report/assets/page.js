// Starts the page, and redraws it for another width.
"use strict";

const panel = document.querySelector(".calculator"), orders = embedded("orders");
const updateCalculator = panel && setUpCalculator(panel);
const sections = embedded("views").flatMap((views, index) =>
  (views.length ? [setUpSection(document.querySelectorAll("section")[index], views, new Map(orders[index]))] : []));
document.querySelectorAll(".cases").forEach(setUpCases);
document.addEventListener("click", onTableClick);

const pageWidth = () => document.querySelector("main").clientWidth;
let drawnWidth = pageWidth();

function showAll() {
  drawnWidth = pageWidth();
  updateCalculator?.();
  sections.forEach((show) => show());
  drawWaiting();
}

showAll();
addEventListener("resize", () => pageWidth() !== drawnWidth && showAll());
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", event === "beforeprint");
    showAll();
    if (event === "beforeprint") [...waiting.keys()].forEach(drawNow);
  });
}
