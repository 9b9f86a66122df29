// The frame of a chart of chart.py in Plotly: its axes, its shading, zooming and resetting.
"use strict";

const GRID = "#e9ecf0", MUTED = "#586272", NARROWEST = 240;
const TOOLBAR = 28;  // pixels above the axes, so that it covers nothing
const isTouched = () => matchMedia("(pointer: coarse)").matches;  // a finger must scroll the page, not zoom a chart

function axisLayout(scale, safe, longest) {
  return {
    title: { text: safe(scale.label), standoff: 8 },
    range: place(scale, scale.limits),
    tickvals: place(scale, scale.ticks),
    ticktext: scale.texts.map((text) => safe(shortened(text, longest))),
    showgrid: !scale.levels,
    gridcolor: GRID,
    zeroline: false,
  };
}

function shading(chart) {
  if (!chart.measured_span) return [];
  const drawn = chart.marks.filter((mark) => ["dashed", "chosen", "rule"].includes(mark.kind)).flatMap((mark) => mark.x);
  const [first, last] = chart.measured_span, [left, right] = chart.x.limits;
  const sides = [drawn.some((x) => x < first) && [left, first], drawn.some((x) => x > last) && [last, right]];
  return sides.filter(Boolean).map((side) => {
    const [x0, x1] = place(chart.x, side);
    return { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: "#1c24300d", line: { width: 0 }, layer: "below" };
  });
}

// Whether a line runs along the top of the chart at this x.
function isHighAt(chart, x) {
  const [bottom, top] = place(chart.y, chart.y.limits);
  const isHigh = (mark) => mark.x.some((own, row) => own === x && place(chart.y, mark.y[row]) > top - (top - bottom) / 6);
  return chart.marks.some((mark) => mark.kind === "line" && isHigh(mark));
}

// They stand inside the axes: the word for the shading at the bottom, and a rule's name at the top if there is room.
function annotationsOf(chart, shapes) {
  const note = { yref: "paper", showarrow: false }, [left, right] = place(chart.x, chart.x.limits);
  const shaded = shapes.map(({ x0, x1 }) => {
    const isAtStart = x0 === left || x1 - x0 > (right - left) / 5;  // the reader's point tends to lie at the far end
    return { ...note, text: "extrapolated", x: isAtStart ? x0 : x1, xanchor: isAtStart ? "left" : "right", y: 0, yanchor: "bottom", font: { size: 10, color: MUTED } };
  });
  const rules = chart.marks.filter((mark) => mark.kind === "rule" && mark.name).map((mark, row) => {
    const x = place(chart.x, mark.x[0]), xanchor = x > (left + right) / 2 ? "right" : "left";
    const height = isHighAt(chart, mark.x[0]) ? { y: 0, yanchor: "bottom", yshift: 16 * (row + 1) } : { y: 1, yanchor: "top", yshift: -16 * row };
    return { ...note, text: literal(mark.name), x, xanchor, ...height, bgcolor: "#ffffffcc", font: { size: 11, color: mark.colour } };
  });
  return [...shaded, ...rules];
}

function heightOf(chart, width) {
  if (chart.y.levels && !chart.z) return Math.max(190, 80 + (chart.marks.length > 1 ? 40 : 28) * chart.y.levels.length);
  return chart.height ?? (width > 600 || chart.z ? Math.min(430, width + 20) : 320);
}

function layoutOf(chart, width) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK }, longest = Math.round(width / 18);
  const layout = { width, height: heightOf(chart, width), font, showlegend: false, hovermode: "closest" };
  if (chart.solid) {
    const axis = (scale) => ({ ...axisLayout(scale, literalIn3d, longest), range: undefined, tickfont: { size: 11 }, gridcolor: "#d5dae1" });
    // Look from the low corner, so that the surface rises away from the eye.
    const rows = chart.marks[0].z, mean = (values) => values.filter((v) => v !== null).reduce((sum, v, _, all) => sum + v / all.length, 0);
    const side = (first, last) => (mean(first) > mean(last) ? 1 : -1);
    const eye = { x: 1.2 * side(rows.map((row) => row[0]), rows.map((row) => row.at(-1))), y: 1.75 * side(rows[0], rows.at(-1)), z: 0.55 };
    const scene = { xaxis: axis(chart.x), yaxis: axis(chart.y), zaxis: axis(chart.z), aspectratio: { x: 1, y: 1, z: 0.8 } };
    return { ...layout, margin: { l: 0, r: 0, t: 0, b: 0 }, scene: { ...scene, camera: { eye, center: { x: 0, y: 0, z: -0.15 } } } };
  }
  const axis = (scale) => ({ ...axisLayout(scale, literal, longest), automargin: true, fixedrange: isTouched(), ticks: "outside", ticklen: 4, tickcolor: "#fff" });
  const xaxis = { ...axis(chart.x), showline: true, linecolor: "#aab2bd" }, yaxis = axis(chart.y), shapes = shading(chart);
  if (chart.y.levels) yaxis.range.reverse();
  return { ...layout, margin: { l: 10, r: 14, t: isTouched() ? 8 : TOOLBAR, b: 10 }, annotations: annotationsOf(chart, shapes), xaxis, yaxis, shapes };
}

// After a zoom, ticks that suit the new range.
function retick(plot, changes) {
  const update = {};
  for (const axis of "xy") {
    const scale = plot.chart[axis], name = `${axis}axis`;
    if (scale.levels || !Object.keys(changes).some((key) => key.startsWith(`${name}.range`))) continue;
    const zoomed = rescaled(scale, plot.layout[name].range.map((end) => unplace(scale, end)));
    Object.assign(update, { [`${name}.tickvals`]: place(zoomed, zoomed.ticks), [`${name}.ticktext`]: zoomed.texts });
  }
  if (Object.keys(update).length) Plotly.relayout(plot, update);
}

// Plotly's own reset returns to the range of the first chart that the element held, so ours draws the chart anew.
function drawChart(plot, chart) {
  const isNew = !plot.chart, reset = () => drawChart(plot, plot.chart);
  const button = { name: "reset", title: "Reset axes", icon: Plotly.Icons.home, click: reset };
  const config = { displaylogo: false, scrollZoom: false, doubleClick: false, showTips: false, modeBarButtons: [["toImage", button]] };
  if (isTouched()) config.displayModeBar = false;
  plot.chart = chart;
  const drawn = Plotly.react(plot, tracesOf(chart), layoutOf(chart, Math.max(plot.clientWidth, NARROWEST)), config);
  if (isNew) {
    plot.on("plotly_relayout", (changes) => retick(plot, changes));
    plot.on("plotly_doubleclick", reset);
  }
  return drawn;
}
