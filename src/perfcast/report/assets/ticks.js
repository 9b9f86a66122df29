// Scales whose limits Python could not know: after a zoom, or around the reader's point.
"use strict";

const MOST_TICKS = 7, MARGIN = 0.05, LONG_UNITS = [["days", 86400], ["hours", 3600]], LONG = 4;

// Values are placed on Plotly's linear axes, which leaves the ticks to us.
function place(scale, value) {
  if (Array.isArray(value)) return value.map((each) => place(scale, each));
  return value === null || !scale.log ? value : Math.log10(Math.max(value, scale.limits[0] / 10));
}

const unplace = (scale, position) => (scale.log ? 10 ** position : position);

const wholeNumbers = (first, last) => Array.from({ length: Math.max(last - first + 1, 0) }, (_, step) => first + step);

function evenTicks(low, high, whole) {
  const power = 10 ** Math.floor(Math.log10((high - low) / MOST_TICKS));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => (high - low) / size < MOST_TICKS);
  const size = whole && high - low > 2 ? Math.max(step, 1) : step;
  return wholeNumbers(Math.ceil(low / size), Math.floor(high / size)).map((count) => count * size);
}

function logTicks(low, high, doubling) {
  const base = doubling ? 2 : 10, exponent = (value) => Math.log(value) / Math.log(base);
  const powers = wholeNumbers(Math.floor(exponent(low)), Math.ceil(exponent(high))).map((power) => base ** power);
  const choices = (doubling ? [[1]] : [[1, 2, 5], [1, 3], [1]]).map((steps) =>
    powers.flatMap((power) => steps.map((step) => step * power)).filter((tick) => low <= tick && tick <= high));
  const ticks = choices.find((own) => own.length <= MOST_TICKS) ?? choices.at(-1);
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / MOST_TICKS) === 0);
}

function tickText(tick) {
  const [size, suffix] = [[1e12, "T"], [1e9, "G"], [1e6, "M"], [1e3, "k"]].find(([own]) => Math.abs(tick) >= Math.max(own, 1e4)) ?? [];
  if (Math.abs(tick) >= 1e15 || (tick !== 0 && Math.abs(tick) < 1e-4)) return tick.toExponential();
  return size && Number.isInteger((tick * 10) / size) ? `${tick / size}${suffix}` : tick.toLocaleString("en", { maximumSignificantDigits: 12 });
}

function rescaled(scale, limits) {
  if (scale.levels) return scale;
  const per = scale.per ?? 1, ends = limits.map((end) => end / per), sparse = scale.log ? logTicks(...ends, scale.doubling) : [];
  const ticks = (sparse.length >= 3 ? sparse : evenTicks(...ends, scale.whole)).map((tick) => Number(tick.toPrecision(12)));
  return { ...scale, limits, ticks: ticks.map((tick) => per * tick), texts: ticks.map(tickText) };
}

function scaleAround(axis, values) {
  const log = axis.log && values.every((value) => value > 0), places = log ? values.map(Math.log10) : values;
  const low = Math.min(...places), high = Math.max(...places), room = MARGIN * (high - low) || 0.1 * (Math.abs(high) || 1);
  const seconds = axis.measure?.seconds, [unit, size] = LONG_UNITS.find(([, own]) => Math.max(...values) * seconds >= LONG * own) ?? [];
  const longer = unit ? { label: `${axis.name} (${unit})`, per: size / seconds } : {};
  return rescaled({ ...axis, log, ...longer }, [low - room, high + room].map((end) => unplace({ log }, end)));
}

// The same scale, if it holds the values already.
function widened(scale, values) {
  const shown = values.filter((value) => !scale.log || value > 0), [low, high] = scale.limits;
  const holds = (value) => low - 1e-9 * Math.abs(low) <= value && value <= high + 1e-9 * Math.abs(high);
  return scale.levels || shown.every(holds) ? scale : scaleAround(scale, [low, high, ...shown]);
}
