// The reader's point, which the calculator sets and everything else follows.
"use strict";

const OTHER_LABEL = 1000, OTHER_MODEL = 1e6;  // as distances, so that no difference of numbers outweighs them

const selection = {
  point: new Map(),
  followers: [],  // functions, called whenever the point has changed
  choose: () => {},  // the calculator replaces it, to fill in its fields
};

function select(point) {
  selection.point = point;
  for (const follow of selection.followers) follow();
}

// From pairs of a name and a text to the point. A name that it lacks counts for nothing.
function distanceTo(settings) {
  return settings.reduce((sum, [name, text]) => {
    const value = selection.point.get(name);
    if (typeof value === "number") return sum + distanceBetween(value, Number(text));
    return value === undefined || value === text ? sum : sum + (name === CALCULATOR.by ? OTHER_MODEL : OTHER_LABEL);
  }, 0);
}

// Of equally near ones, the first.
const nearest = (items, settingsOf) => items.reduce((best, item) => (distanceTo(settingsOf(item)) < distanceTo(settingsOf(best)) ? item : best));

// What to say beside something that was stored for these settings, and for steps that never varied.
function remarkOn(settings, stored = CALCULATOR?.fixed_steps) {
  const steps = (stored ?? []).filter(([name, value]) => selection.point.get(name) !== value);
  const origin = steps.every(([name, value]) => new Map(CALCULATOR.fixed_steps).get(name) === value) ? ", as in the runs" : "";
  const remarks = [distanceTo(settings) > 0 && "The nearest to your point in this file.", steps.length && `For ${formatSettings(steps)}${origin}.`];
  return remarks.filter(Boolean).join(" ");
}

// An element that shows the nearest of its templates, and says so if that is not for the point itself.
// One model of a group says nothing of another, but the whole program does of its regions.
// With a `select`, the reader can also choose a case, which then sets the point.
function setUpCases(holder, onShown) {
  const cases = [...holder.querySelectorAll("template")].map((template) => ({ template, at: JSON.parse(template.dataset.at) }));
  const [shown, menu] = [".case", "select"].map((selector) => holder.querySelector(selector));
  let current = cases[0], wanted = cases[menu && recalled("series")];
  selection.followers.push(() => {
    const chosen = nearest([wanted ?? current, ...cases], ({ at }) => at), { by, whole } = CALCULATOR, member = selection.point.get(by);
    if (chosen !== current) shown.replaceChildren(chosen.template.content.cloneNode(true));
    shown.hidden = chosen.at.some(([name, text]) => name === by && text !== member && text !== whole);
    holder.querySelector(".nearest").textContent = shown.hidden ? `This file has none for ${by}=${member}.` : remarkOn(chosen.at, holder.id === "series" ? CALCULATOR.series_steps : undefined);
    if (menu) menu.selectedIndex = cases.indexOf(chosen);
    current = chosen;
    onShown(shown, cases.indexOf(chosen));
  });
  menu?.addEventListener("change", () => {
    wanted = cases[menu.selectedIndex];
    remember("series", menu.selectedIndex);
    selection.choose(JSON.parse(menu.value));
  });
}
