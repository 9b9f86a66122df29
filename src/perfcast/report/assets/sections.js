// A section's stored views and their controls, which follow the selection and change it.
"use strict";

const heldIn = (view) => view.settings.slice(view.drawn.length);

// The first control may choose the axes, and with them what the other controls are.
function offered(views, current, index) {
  const names = (view) => JSON.stringify(view.settings.map(([name]) => name));
  return index === 0 ? views : views.filter((view) => names(view) === names(current));
}

// Not every combination is stored, so a change leads to the view that keeps the most of the other settings.
function viewAfterChange(views, current, changed, value) {
  const first = changed === 0 ? [] : [current.settings[0]];
  const agrees = (view, [name, wanted]) => view.settings.some(([own, held]) => own === name && held === wanted);
  const score = (view) => [...current.settings, ...first].filter((setting) => agrees(view, setting)).length;
  const choices = offered(views, current, changed).filter((view) => view.settings[changed][1] === value);
  const most = Math.max(...choices.map(score));
  return nearest(choices.filter((view) => score(view) === most || (changed < view.drawn.length && CALCULATOR)), heldIn);
}

// `orders` has the values of each control in the order to offer them.
function setUpSection(section, views, orders) {
  const controls = section.querySelector(".controls");
  let current = views[0], isChanging = false;

  function change(index, value) {
    const before = current, isAxes = index < current.drawn.length;
    current = viewAfterChange(views, current, index, value);
    const moved = heldIn(current).filter(([own, held]) => before.settings.some(([name, was]) => name === own && was !== held));
    const also = moved.map(([own]) => own).filter((own) => own !== current.settings[index][0]);
    isChanging = true;
    if (CALCULATOR && !isAxes) selection.choose(moved);
    isChanging = false;
    show(also.length && !isAxes ? `Also changed ${also.join(", ")}: the nearest setting in this file.` : "");
    controls.querySelector(`[data-index="${index}"]`)?.focus();
  }

  function control([name, value], index) {
    const stored = [...new Set(offered(views, current, index).map((view) => view.settings[index][1]))];
    const values = index < current.drawn.length ? stored : orders.get(name).filter((text) => stored.includes(text));
    if (index >= current.drawn.length && values.every((text) => !isNaN(text))) values.sort((a, b) => a - b);
    if (!value || (values.length === 1 && (index < current.drawn.length || !CALCULATOR))) return "";
    const select = element("select", "", ...values.map((text) => new Option(text, text, false, text === value)));
    select.dataset.index = index;
    select.onchange = () => change(index, select.value);
    return element("label", "", name, select);
  }

  function show(remark = "") {
    const aside = remark || remarkOn(heldIn(current).filter(([name]) => name !== CALCULATOR?.by));
    controls.replaceChildren(...current.settings.map(control).filter(Boolean), ...(aside ? [element("small", "", aside)] : []));
    section.querySelector(".note").textContent = current.note;
    showCharts(section.querySelector(".charts"), current.charts.map((chart) => withPoint(chart, heldIn(current))));
  }

  selection.followers.push(() => {
    if (isChanging || (views.length === 1 && !current.charts.some((chart) => chart.shows_point))) return;
    const isWhole = selection.point.get(CALCULATOR.by) === CALCULATOR.whole, isOfMembers = heldIn(current).some(([name]) => name === CALCULATOR.by);
    const alike = views.filter((view) => String(view.drawn) === String(current.drawn));
    if (!(isWhole && isOfMembers)) current = nearest([current, ...alike], heldIn);
    show();
  });
  return show;
}
