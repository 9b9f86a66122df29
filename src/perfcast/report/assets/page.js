// The controls, legends and sortable tables. Names only ever become text nodes.
"use strict";

function element(tag, className = "", ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

function legend(chart) {
  const named = new Map(chart.marks.filter((mark) => mark.label).map((mark) => [mark.label, mark]));
  const keys = [...named.values()].map((mark) => {
    const key = element("i", mark.kind);
    key.style.color = mark.colour;
    return element("span", "", key, mark.label);
  });
  return chart.z ? [chart.solid ? "Drag to rotate." : `Colour: ${chart.z.label}`] : keys;
}

function showCharts(holder, charts) {
  while (holder.children.length > charts.length) {
    Plotly.purge(holder.lastChild.querySelector(".plot"));
    holder.lastChild.remove();
  }
  while (holder.children.length < charts.length) {
    holder.append(element("figure", "", element("h3"), element("div", "legend"), element("div", "plot"), element("figcaption", "caption")));
  }
  return Promise.all(charts.map((chart, place) => {
    const [title, keys, plot, caption] = holder.children[place].children;
    holder.children[place].dataset.name = chart.name;
    title.textContent = chart.title;
    caption.textContent = chart.caption;
    keys.replaceChildren(...legend(chart));
    return drawChart(plot, chart);
  }));
}

// Not every combination is stored, so a change leads to the view that keeps the most of the other settings.
function nearestView(views, current, changed, value) {
  const first = changed === 0 ? [] : [current.settings[0]];
  const agrees = (view, [name, wanted]) => view.settings.some(([own, held]) => own === name && held === wanted);
  const score = (view) => [...current.settings, ...first].filter((setting) => agrees(view, setting)).length;
  return offered(views, current, changed)
    .filter((view) => view.settings[changed][1] === value)
    .reduce((best, view) => (score(view) > score(best) ? view : best));
}

// The first control may choose the axes, and with them what the other controls are.
function offered(views, current, place) {
  const names = (view) => JSON.stringify(view.settings.map(([name]) => name));
  return place === 0 ? views : views.filter((view) => names(view) === names(current));
}

function setUp(section, views) {
  let current = views[0];
  const controls = section.querySelector(".controls");
  const draw = () => showCharts(section.querySelector(".charts"), current.charts);

  function control([name, value], place) {
    const values = [...new Set(offered(views, current, place).map((view) => view.settings[place][1]))];
    if (values.every((text) => !isNaN(text))) values.sort((a, b) => a - b);
    if (!value || (values.length === 1 && (place === 0 || views.length === 1))) return "";
    const select = element("select", "", ...values.map((text) => new Option(text, text, false, text === value)));
    select.dataset.place = place;
    select.onchange = () => {
      const before = current;
      current = nearestView(views, current, place, select.value);
      show();
      const moved = current.settings.filter(([own, held], at) => at !== place && before.settings.some(([n, v]) => n === own && v !== held));
      if (moved.length) controls.append(element("small", "", `Also changed ${moved.map(([own]) => own).join(", ")}: the nearest setting in this file.`));
      controls.querySelector(`[data-place="${place}"]`).focus();
    };
    return element("label", "", name, select);
  }

  function show() {
    controls.replaceChildren(...current.settings.map(control).filter(Boolean));
    section.querySelector(".note").textContent = current.note;
    return draw();
  }

  return { shown: show(), draw };
}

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

const sections = document.querySelectorAll("section");
const panels = JSON.parse(document.getElementById("views").textContent).flatMap((views, place) => (views.length ? [setUp(sections[place], views)] : []));
Promise.all(panels.map((panel) => panel.shown)).then(() => document.body.classList.add("drawn"));
for (const heading of document.querySelectorAll("th")) heading.onclick = () => sortBy(heading);

let drawnWidth = document.querySelector("main").clientWidth;
function fitWidth() {
  const width = document.querySelector("main").clientWidth;
  if (width !== drawnWidth) panels.forEach((panel) => panel.draw());
  drawnWidth = width;
}
addEventListener("resize", fitWidth);
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.body.classList.toggle("printing", event === "beforeprint");
    fitWidth();
  });
}
