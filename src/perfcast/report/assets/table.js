// Reading the grids of calculator/grid.py. A point is a Map from each setting's name to a number or a label.
"use strict";

const codeOf = (setting, value) => (setting.levels.length ? setting.levels.indexOf(value) : value);
const valueOf = (setting, code) => (setting.levels.length ? setting.levels[code] : code);
const settingOf = (table, name) => table.settings.find((setting) => setting.name === name);
const codesOf = (table, point) => table.settings.map((setting) => codeOf(setting, point.get(setting.name)));

// Those of the pairs of a name and a code that the point departs from, with their values.
function heldElsewhere(table, held, point) {
  return held.map(([name, code]) => [name, valueOf(settingOf(table, name), code)]).filter(([name, value]) => point.get(name) !== value);
}

// Why the grid does not reach the point.
function outsideOf(table, grid, point) {
  const held = heldElsewhere(table, grid.held, point), holds = "this file holds predictions for";
  if (held.length) return `With these values, ${holds} ${formatSettings(held)} only.`;
  for (const { name, knots, is_count, stepped } of grid.axes) {
    const code = codeOf(settingOf(table, name), point.get(name)), upper = knots.findIndex((knot) => knot >= code);
    if (upper < 0 || code < knots[0]) return `With these values, ${holds} ${name} from ${formatNumber(knots[0])} to ${formatNumber(knots.at(-1))}.`;
    if (is_count && !Number.isInteger(code)) return `Of ${name}, ${holds} whole numbers.`;
    if (stepped && stepped[0] < code && code < stepped[1] && code !== knots[upper]) return `Near that, ${holds} ${name}=${knots[upper - 1]} and ${knots[upper]} only.`;
  }
}

// The value, its low and its high; null where the grid has none.
function interpolate(table, grid, point) {
  if (!grid || outsideOf(table, grid, point)) return null;
  let corners = [[0, 1]];  // pairs of a row and its weight
  for (const { name, knots, lone, is_log } of grid.axes) {
    const code = codeOf(settingOf(table, name), point.get(name)), speaks = (knot) => knot === code || !lone.includes(knot);
    const lower = knots.findLastIndex((knot) => knot <= code && speaks(knot)), upper = knots.findIndex((knot) => knot >= code && speaks(knot));
    const position = is_log ? Math.log : Number, distance = (value) => position(value) - position(knots[lower]);
    const share = lower === upper ? 0 : distance(code) / distance(knots[upper]);
    const sides = [[lower, 1 - share], [upper, share]].filter(([, weight]) => weight);
    corners = corners.flatMap(([row, weight]) => sides.map(([knot, own]) => [row * knots.length + knot, weight * own]));
  }
  const mean = (values, power) => corners.reduce((sum, [row, weight]) => sum + weight * ((values[row] ?? NaN) * grid.step) ** power, 0) ** (1 / power);
  const centre = mean(grid.centres, 1), ends = [centre, centre - mean(grid.below, 2), centre + mean(grid.above, 2)];
  return ends.every(Number.isFinite) ? ends.map((end) => (grid.knee ? grid.knee * Math.sinh(end) : Math.exp(end))) : null;
}

// What is stored of the point itself: its `band`, and the `runs` that were made there, if any.
function storedAt(table, point) {
  const codes = codesOf(table, point);
  return table.exact.find((row) => codes.every((code, column) => code === row.at[column]));
}
