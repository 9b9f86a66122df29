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

// What to say beside something that was stored for these settings, and for the steps that every run had.
function remarkOn(settings) {
  const steps = (CALCULATOR?.fixed_steps ?? []).filter(([name, value]) => selection.point.get(name) !== value);
  const remarks = [distanceTo(settings) > 0 && "The nearest to your point in this file.", steps.length && `For ${formatSettings(steps)}, as in the runs.`];
  return remarks.filter(Boolean).join(" ");
}

// An element that shows the nearest of its templates, and says so if that is not for the point itself.
// One model of a group says nothing of another, but the whole program does of its regions.
function setUpCases(holder) {
  const cases = [...holder.querySelectorAll("template")].map((template) => ({ template, at: JSON.parse(template.dataset.at) }));
  let current = cases[0];
  selection.followers.push(() => {
    const chosen = nearest([current, ...cases], ({ at }) => at);
    if (chosen !== current) holder.querySelector(".case").replaceChildren(chosen.template.content.cloneNode(true));
    const { by, whole } = CALCULATOR, member = selection.point.get(by);
    const isOfAnother = chosen.at.some(([name, text]) => name === by && text !== member && text !== whole);
    holder.querySelector(".case").hidden = isOfAnother;
    holder.querySelector(".nearest").textContent = isOfAnother ? `This file has none for ${by}=${member}.` : remarkOn(chosen.at);
    current = chosen;
  });
}
