// What the page can say of a point: the prediction and what follows from it, or why it has none.
"use strict";

const CALCULATOR = embedded("calculator");
const TABLES = new Map(CALCULATOR?.tables);

// Why no model could take the point.
function mistakeIn(table, point) {
  for (const { name, low, levels } of table.settings) {
    const value = point.get(name);
    if (levels.length ? !levels.includes(value) : low > 0 && !(value > 0)) return levels.length ? `This model has no run with ${name}=${value}.` : `${name} must be positive.`;
  }
  const product = (names) => names.reduce((total, name) => total * (point.get(name) ?? new Map(table.fixed).get(name)), 1);
  const isBroken = ({ above, below, most, unless_beyond }) =>
    product(above) > most * product(below) * (1 + 1e-9) && !unless_beyond.some((name) => point.get(name) > settingOf(table, name)?.high);
  const broken = table.bounds.find(isBroken);
  if (broken) return `This layout cannot run, since ${broken.text}.`;
}

// The grid of the parameters that combine, or else of the one that has changed alone.
const gridFor = (table, point) => table.grids.find((own) => !heldElsewhere(table, own.held, point).length) ?? table.grids[0];

function obstacleTo(table, point) {
  const names = contradicted(table, point);
  if (names) return `${names.join(", ")} only changed together in the runs, and these values do not fit. Clear one, and it will follow.`;
  return outsideOf(table, gridFor(table, point), point);
}

// The cautions whose box of values holds the point.
function cautionsAt(table, point) {
  const codes = codesOf(table, point);
  return table.cautions.filter(({ lowest, highest }) => lowest.every((low, column) => (low ?? -Infinity) <= codes[column] && codes[column] <= (highest[column] ?? Infinity)));
}

// Either `predicted`, `low` and `high`, or a `refusal`.
function predict(table, point) {
  if (!table) return { refusal: "To keep it small, this file holds no predictions of this model." };
  const mistake = mistakeIn(table, point);
  if (mistake) return { refusal: mistake, isMistake: true };
  const stored = storedAt(table, point), obstacle = !stored && obstacleTo(table, point);
  const band = stored?.band ?? (obstacle ? null : interpolate(table, gridFor(table, point), point));
  if (!band) return { refusal: obstacle || "The model has no usable prediction near these values." };
  const cautions = cautionsAt(table, point), floors = stored ? [] : cautions.filter((own) => own.least);
  const [predicted, low, high] = band.map((end, place) => Math.max(end, ...floors.map((own) => own.least[place])));
  return { predicted, low, high, cautions, runs: stored?.runs };
}

// How many times outside the measured range, and along which setting.
function farthest(table, point) {
  const factors = table.settings.filter(({ levels }) => !levels.length).map(({ name, low, high }) => {
    const value = point.get(name), edge = Math.min(Math.max(value, low), high);
    return { name, edge, factor: low > 0 ? Math.max(value / edge, edge / value) : 1 + Math.abs(value - edge) / (high - low || 1) };
  });
  return factors.reduce((most, own) => (own.factor > most.factor ? own : most), { factor: 1 });
}

function costOf(table, point, predicted) {
  const [price] = interpolate(table, table.price?.grid, point) ?? [];
  return price && predicted > 0 ? price * predicted ** table.price.power : null;
}

// The first of the limits that `perfcast walltime` gives which allows for the answer, or else a `warning` alone.
function limitOf(table, { predicted, high, cautions }) {
  const { limits } = CALCULATOR;
  if (!table.is_job) return {};
  if (predicted >= (limits.longest ?? Infinity)) return { warning: limits.refusal };
  const allowed = Math.max(high, ...cautions.map((own) => own.allowed ?? 0));
  const [, seconds, text, isCut] = limits.steps.find(([most]) => allowed <= most) ?? [];
  return { seconds, text, warning: isCut && limits.warning };
}

// For each kind of memory that the runs give: the `typical` bytes, their `high`, and the machine's `capacity`.
function memoriesOf(table, point) {
  return table.memories.map((memory) => {
    const [typical, , high] = interpolate(table, memory.grid, point) ?? [], [capacity] = interpolate(table, memory.capacity, point) ?? [];
    return { ...memory, typical, high, capacity };
  });
}

function distanceBetween(first, second) {
  return first > 0 && second > 0 ? Math.abs(Math.log(first / second)) : Math.abs(first - second) / (1 + Math.min(Math.abs(first), Math.abs(second)));
}

// The failed configuration that is nearer to the point than any that finished, if there is one.
function nearestFailure(table, point) {
  const codes = codesOf(table, point), settings = table.settings.slice(0, table.failures[0]?.at.length ?? 0);
  const gap = (row, column) => (settings[column].levels.length ? Number(row[column] !== codes[column]) * 100 : distanceBetween(row[column], codes[column]));
  const distance = (row) => settings.reduce((sum, _, column) => sum + gap(row, column), 0);
  const finished = Math.min(...table.exact.filter((row) => row.runs).map((row) => distance(row.at)));
  const [failed] = table.failures.map((row) => row.at).filter((row) => distance(row) < finished).sort((a, b) => distance(a) - distance(b));
  return failed && settings.map((setting, column) => [setting.name, valueOf(setting, failed[column])]);
}

function commandFor(point) {
  const { by, whole, arguments: named } = CALCULATOR, flag = point.get(by) === whole ? named.indexOf("--by") : -1;
  const model = named.filter((_, index) => flag < 0 || index < flag || index > flag + 1);
  const values = [...point].filter(([name]) => name !== by).map(([name, value]) => `${name}=${value}`);
  return ["perfcast", "predict", ...model, ...(values.some((word) => word.startsWith("-")) ? ["--"] : []), ...values].map(shellQuoted).join(" ");
}
