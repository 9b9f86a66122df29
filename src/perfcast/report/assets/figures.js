// A chart with its title, legend and caption. Charts are drawn in turn, and heavy ones only once they are in sight.
"use strict";

const HEAVY = 500;  // points in one mark
const waiting = new Map();  // the chart for each plot that is yet to be drawn
const inSight = new Set();
let isDrawing = false;

const sight = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inSight[isIntersecting ? "add" : "delete"](target);
  drawWaiting();
});

const isHeavy = (chart) => Boolean(chart.z) || chart.marks.some((mark) => mark.x.length > HEAVY);

function drawNow(plot) {
  const chart = waiting.get(plot);
  waiting.delete(plot);
  return drawChart(plot, chart);
}

// Printing waits for nothing, and leaves out what WebGL has not yet put on screen. So a surface is painted at once, for
// which Plotly has no public way, and copied to a plain canvas.
function drawForPaper() {
  [...waiting.keys()].forEach(drawNow);
  for (const plot of document.querySelectorAll(".plot")) {
    const surface = plot._fullLayout?.scene?._scene?.glplot;
    if (!surface) continue;
    surface.redraw();
    const still = Object.assign(element("canvas", "still"), { width: surface.canvas.width, height: surface.canvas.height });
    still.getContext("2d").drawImage(surface.canvas, 0, 0);
    plot.append(still);
  }
}

// The body's class says that nothing is left to draw for now.
async function drawWaiting() {
  const next = () => [...waiting.keys()].find((plot) => inSight.has(plot)) ?? [...waiting.keys()].find((plot) => !isHeavy(waiting.get(plot)));
  if (isDrawing) return;
  isDrawing = true;
  document.body.classList.remove("drawn");
  await null;  // so that the caller can finish queueing
  for (let plot = next(); plot; plot = next()) {
    await drawNow(plot).catch(reportError);
    if (!performance.getEntriesByName("first chart").length) performance.mark("first chart");
    await new Promise((resume) => setTimeout(resume));
  }
  isDrawing = false;
  document.body.classList.add("drawn");
}

function legend(chart) {
  const named = new Map();
  for (const mark of chart.marks.filter((own) => own.label)) {
    const isShared = named.has(mark.label) && named.get(mark.label).colour !== mark.colour;
    named.set(mark.label, isShared ? { ...mark, colour: MUTED } : mark);
  }
  const keys = [...named.values()].sort((a, b) => (b.kind === "line") - (a.kind === "line")).map((mark) => {
    const key = element("i", mark.kind);
    key.style.color = mark.colour;
    return element("span", "", key, mark.label);
  });
  return chart.z ? [element("span", "", chart.solid ? "Drag to rotate." : `Colour: ${chart.z.label}`), ...keys] : keys;
}

function showCharts(holder, charts) {
  while (holder.children.length > charts.length) {
    const plot = holder.lastChild.querySelector(".plot");
    waiting.delete(plot);
    sight.unobserve(plot);
    Plotly.purge(plot);
    holder.lastChild.remove();
  }
  while (holder.children.length < charts.length) {
    const plot = element("div", "plot");
    holder.append(element("figure", "", element("h3"), element("div", "legend"), plot, element("figcaption", "caption")));
    sight.observe(plot);
  }
  charts.forEach((chart, index) => (holder.children[index].dataset.name = chart.name));  // it decides their widths
  charts.forEach((chart, index) => {
    const [title, keys, plot, caption] = holder.children[index].children;
    title.textContent = chart.title;
    caption.textContent = chart.caption;
    keys.replaceChildren(...legend(chart));
    plot.style.height = `${heightOf(chart, Math.max(plot.clientWidth, NARROWEST))}px`;
    waiting.set(plot, chart);
  });
  drawWaiting();
}
