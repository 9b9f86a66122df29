// Reading a table of calculator/tabulation.py. A point is a Map from each setting's name to a number or a label.
"use strict";

const codeOf = (setting, value) => (setting.levels.length ? setting.levels.indexOf(value) : value);
const valueOf = (setting, code) => (setting.levels.length ? setting.levels[code] : code);
const settingOf = (table, name) => table.settings.find((setting) => setting.name === name);
const codesOf = (table, point) => table.settings.map((setting) => codeOf(setting, point.get(setting.name)));

function knotWeights(axis, code) {
  const position = axis.is_log ? Math.log : Number;
  return axis.knots.map(([lower, peak, upper, isParabola]) => {
    const end = code < peak ? lower : upper, ramp = (from) => (position(code) - position(from)) / (position(peak) - position(from));
    if (end === null || code === peak) return 1;
    if (code < peak ? code <= end : code >= end) return 0;
    return Math.max(isParabola ? ramp(lower) * ramp(upper) : ramp(end), Number.MIN_VALUE ** 0.1);
  });
}

// Calls `visit` with the row and the weight of each node that has any.
function visitNodes(nodes, weights, visit) {
  for (let row = 0; row * weights.length < nodes.length; row++) {
    let weight = 1;
    for (let axis = 0; weight && axis < weights.length; axis++) weight *= weights[axis][nodes[row * weights.length + axis]];
    if (weight) visit(row, weight);
  }
}

// Predicted, low and high; null in a gap.
function interpolate(table, slice, point) {
  const weights = slice.axes.map((axis) => knotWeights(axis, codeOf(settingOf(table, axis.name), point.get(axis.name))));
  const { step, narrowest, zero, unit } = slice.scale, sums = [0, 0, 0];
  let inGap = false;
  visitNodes(slice.gaps, weights, () => (inGap = true));
  if (inGap) return null;
  visitNodes(slice.nodes, weights, (row, weight) => sums.forEach((_, end) => (sums[end] += weight * step * slice.surpluses[3 * row + end])));
  const [below, above] = sums.slice(1).map((square) => Math.max(Math.sqrt(Math.max(square, 0)) - narrowest, 0));
  return [sums[0], sums[0] - below, sums[0] + above].map((end) => (Math.abs(end) > zero ? unit * Math.sinh(end) : 0));
}

// Predicted, low and high at a point that is stored as it is; null at any other.
function storedBand(table, point) {
  const codes = codesOf(table, point);
  const band = table.exact.find((row) => codes.every((code, column) => code === row[column]))?.slice(codes.length, -1);
  return band && !band.includes(null) ? band : null;
}
