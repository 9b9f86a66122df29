// The reader's point in the charts: a mark in the stored ones, and a curve through it.
"use strict";

const CHOSEN = "#1c2430", MODEL = "#0072B2", FAILED = "#c1121f", CURVE_STEPS = 60;

const markOf = (kind, colour, label, name, columns) => ({ kind, colour, label, name, ...columns });

function chosenMark(answer, point, columns) {
  const name = `your point: ${formatSettings(point)}`;
  return markOf("chosen", CHOSEN, "your point", name, { low: [answer.low], high: [answer.high], ...columns });
}

// The settings that change along a curve, and the point on it at one value.
function movingWith(table, name) {
  const filled = table.filling.filter(({ axis }) => axis === name).map((own) => own.name);
  return [name, ...filled, ...followersOf(table), ...(followersOf(table).includes(name) ? table.relations.flatMap(({ leaders }) => leaders) : [])];
}

function movedTo(table, point, name, x) {
  const moving = movingWith(table, name), held = [...point.keys()].filter((own) => !moving.includes(own));
  return completed(table, new Map(point).set(name, x), [name, ...held], point);
}

// Rows of x, predicted, low and high along one setting, with nulls where the table has no answer.
function curveThrough(table, point, name, scale) {
  const setting = settingOf(table, name), own = point.get(name);
  const [first, last] = place(scale, [Math.min(setting.low, own), Math.max(setting.reach, own)]);
  const even = wholeNumbers(1, CURVE_STEPS - 1).map((step) => unplace(scale, first + ((last - first) * step) / CURVE_STEPS));
  const values = [...even.map((x) => (setting.is_integer ? Math.round(x) : x)), own, setting.low, setting.high, setting.reach];
  const measured = runsAlong(table, point, name, table.exact).slice(0, 3 * CURVE_STEPS).map(([x]) => x);
  const { knots, stepped } = table.grids.flatMap((grid) => grid.axes).find((axis) => axis.name === name) ?? {};
  const isBetween = (x) => stepped && stepped[0] < x && x < stepped[1];
  return [...new Set([...values.filter((x) => !isBetween(x)), ...(knots ?? []).filter(isBetween), ...measured])].sort((a, b) => a - b).map((x) => {
    const { predicted = null, low = null, high = null } = predict(table, x === own ? point : movedTo(table, point, name, x));
    return { x, y: predicted, low, high };
  });
}

// Those of the table's rows that differ from the point in this setting alone, as pairs of its value and the row.
function runsAlong(table, point, name, rows) {
  const codes = codesOf(table, point), moving = movingWith(table, name), column = table.settings.indexOf(settingOf(table, name));
  const agrees = (at, like, isCompared) => table.settings.every((setting, own) => !isCompared(setting.name) || (at[own] ?? setting.low) === like[own]);
  const isOnCurve = ([x, { at }]) => agrees(at, codes, (own) => !moving.includes(own))
    && (!table.filling.length || agrees(at, codesOf(table, movedTo(table, point, name, x)), (own) => filledOf(table).includes(own)));
  return rows.map((row) => [row.at[column] ?? table.settings[column].low, row]).filter(isOnCurve);
}

const columnsOf = (rows) => Object.fromEntries(["x", "y", "low", "high"].map((name) => [name, rows.map((row) => row[name])]));

function stretchesOf(rows) {
  const stretches = [[]];
  for (const row of rows) row.y === null ? stretches.push([]) : stretches.at(-1).push(row);
  return stretches.filter((stretch) => stretch.length > 1);
}

// The calculator's own chart.
function chartThrough(table, point, name) {
  const setting = settingOf(table, name), own = point.get(name), answer = predict(table, point);
  const failed = runsAlong(table, point, name, table.failures).map(([x]) => x);
  const x = scaleAround(setting.axis, [setting.low, setting.reach, own, ...failed]), curve = curveThrough(table, point, name, x);
  const runs = runsAlong(table, point, name, table.exact).filter(([, row]) => row.runs)
    .map(([at, { runs: [, median], band }]) => ({ x: at, y: median, low: band[1], high: band[2] }));
  const held = table.settings.filter((other) => !movingWith(table, name).includes(other.name));
  const isBeyond = farthest({ settings: held }, point).factor > 1;  // and so is the whole curve
  const outside = isBeyond ? [curve] : [curve.filter((row) => row.x <= setting.low), curve.filter((row) => row.x >= setting.high)];
  const marks = [
    markOf("line", MODEL, "model", "model", columnsOf(curve.filter((row) => !isBeyond && setting.low <= row.x && row.x <= setting.high))),
    ...outside.filter((side) => side.length > 1).map((side) => markOf("dashed", MODEL, isBeyond ? "extrapolated" : "", "extrapolated", columnsOf(side))),
    ...stretchesOf(curve).map((stretch) => markOf("band", MODEL, "", "", columnsOf(stretch))),
    markOf("points", MODEL, "measured", "measured median", columnsOf(runs)),
    markOf("failed", FAILED, "failed", "failed", { x: failed, y: failed.map(() => null) }),
    ...(answer.refusal ? [] : [chosenMark(answer, point, { x: [own], y: [answer.predicted] })]),
  ];
  const heights = [...curve, ...runs].map((row) => row.y).filter((y) => y !== null);
  if (!heights.length) return null;
  const ends = [answer.low, answer.high].filter((end) => end > 0 || Math.min(...heights) <= 0).filter(Number.isFinite);
  const y = scaleAround(CALCULATOR.target, [...heights, ...ends]), title = `Along ${name}, through your point`;
  const caption = curve.some((row) => row.y === null) ? "Where the line breaks, this file has no answer." : "";
  return { name: "calculator", title, caption, x, y, height: 270, measured_span: [setting.low, setting.high], marks: marks.filter((mark) => mark.x.length) };
}

// A stored chart with the point in it. `held` are the settings of its view, which may name a model of a group.
function withPoint(chart, held) {
  const member = new Map(held).get(CALCULATOR?.by) ?? CALCULATOR?.whole ?? "", table = TABLES.get(member);
  if (!chart.shows_point || !table) return chart;
  const point = new Map([...selection.point].filter(([name]) => name !== CALCULATOR.by)), answer = predict(table, point);
  if (answer.refusal) return chart;
  const position = (scale) => (scale.measure ? answer.predicted : scale.levels?.indexOf(point.get(scale.parameter)) ?? point.get(scale.parameter));
  const [x, y] = [position(chart.x), position(chart.y)], plus = (...marks) => [...chart.marks, ...marks];
  if (chart.z) {
    const isInside = widened(chart.x, [x]) === chart.x && widened(chart.y, [y]) === chart.y;
    if (!isInside) return { ...chart, caption: "Your point lies beyond these ranges." };
    return { ...chart, marks: plus(chosenMark(answer, point, { x: [x], y: [y], z: [answer.predicted] })) };
  }
  if (y === undefined) return { ...chart, x: widened(chart.x, [x]), marks: plus(markOf("rule", CHOSEN, "", "your point", { x: [x], y: [null] })) };
  const marks = plus(chosenMark(answer, point, { x: [x], y: [y] })), scales = { x: widened(chart.x, [x]), y: widened(chart.y, [y]) };
  const isStored = () => !remarkOn(held.filter(([name]) => name !== CALCULATOR.by)) && scales.x === chart.x && isMeasuredBut(table, point, chart.x.parameter);
  if (chart.x.parameter && !isStored()) {
    const curve = curveThrough(table, point, chart.x.parameter, scales.x);
    marks.splice(-1, 0, markOf("guide", CHOSEN, "through your point", "model, through your point", columnsOf(curve)));
    scales.y = widened(scales.y, curve.map((row) => row.y).filter(Number.isFinite));
  }
  return { ...chart, ...scales, marks };
}

const isMeasuredBut = (table, point, name) => runsAlong(table, point, name, table.exact).some(([, row]) => row.runs);
