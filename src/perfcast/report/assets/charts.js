// From a chart of chart.py to Plotly. Values are placed on linear axes, with the ticks that Python chose.
"use strict";

const INK = "#1c2430", GRID = "#e9ecf0", CROWD = 150, NARROWEST = 240;
const DASHES = { line: "solid", dashed: "dash", guide: "dot" };

// Plotly reads tags, entities and %{} in its text. In three dimensions it reads tags alone.
const literal = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const literalIn3d = (text) => text.replace(/</g, "<\u2060");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);

function place(scale, value) {
  if (Array.isArray(value)) return value.map((each) => place(scale, each));
  return value === null || !scale.log ? value : Math.log10(Math.max(value, scale.limits[0] / 10));
}

function spoken(scale, value) {
  if (value === null) return "none";
  if (scale.levels) return scale.levels[Math.round(value)];
  return value.toLocaleString("en", Math.abs(value) >= 1000 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 4 });
}

function hover(chart, mark, values, row) {
  const lines = values.map((value, axis) => {
    const scale = chart["xyz"[axis]];
    return (scale.label && `${scale.label}: `) + spoken(scale, value);
  });
  const along = mark.kind === "band" ? chart.y : chart.x;
  if (mark.low) lines.push(`from ${spoken(along, mark.low[row])} to ${spoken(along, mark.high[row])}`);
  return [mark.label, ...lines].filter(Boolean).map(literal).join("<br>");
}

function planeTraces(chart, mark) {
  const x = place(chart.x, mark.x), y = place(chart.y, mark.y), color = mark.colour;
  const base = { x, y, hoverinfo: "text", hovertext: x.map((_, row) => hover(chart, mark, [mark.x[row], mark.y[row]], row)) };
  switch (mark.kind) {
    case "band": {
      const outline = [...place(chart.y, mark.high), ...place(chart.y, mark.low).reverse()];
      const fill = { fill: "toself", fillcolor: `${color}24`, mode: "none", hoverinfo: "skip" };
      return [{ x: [...x, ...[...x].reverse()], y: outline, ...fill }, { ...base, mode: "lines", line: { width: 0, color } }];
    }
    case "bars": {
      const text = mark.x.map((value) => (value === null || value < chart.x.limits[0] ? "" : spoken(chart.x, +value.toPrecision(value < 100 ? 2 : 3))));
      const [left] = place(chart.x, chart.x.limits), start = chart.x.log ? left : 0;
      const extent = { base: start, x: x.map((end) => Math.max(end, left) - start), width: mark.width };
      return [{ ...base, ...extent, type: "bar", orientation: "h", marker: { color }, text, textposition: "outside", cliponaxis: false }];
    }
    case "boxes": {
      const [q1, q3] = [0, 1].map((side) => place(chart.x, mark.quartiles.map((pair) => pair[side])));
      const box = { y, median: x, q1, q3, lowerfence: place(chart.x, mark.low), upperfence: place(chart.x, mark.high), width: mark.width };
      return [{ ...box, type: "box", orientation: "h", line: { color, width: 1.5 }, hoverinfo: "skip" }, { ...base, mode: "markers", marker: { color, opacity: 0 } }];
    }
    case "rule":
      return [{ x: [x[0], x[0]], y: place(chart.y, chart.y.limits), mode: "lines", line: { color, dash: "dash", width: 1.3 }, hoverinfo: "skip" }];
    case "cut": {
      const marker = { color, size: 9, symbol: chart.y.levels ? "triangle-left" : "triangle-down", line: { color: INK, width: 1 } };
      return [{ x, y, mode: "markers", marker, cliponaxis: false, hoverinfo: "skip" }];
    }
    case "ranges": {
      const gaps = (ends) => place(chart.x, ends).map((end, row) => Math.abs(end - x[row]));
      const error_x = { array: gaps(mark.high), arrayminus: gaps(mark.low), color, width: 0, thickness: 2 };
      return [{ ...base, mode: "markers", marker: { color, size: 9 }, error_x }];
    }
    case "rings":
      return [{ ...base, mode: "markers", marker: { color, size: 7, symbol: "circle-open" } }];
    case "points": {
      const marker = x.length > CROWD || chart.y.levels ? { size: 4.5, opacity: 0.5 } : { size: 7.5, line: { color: "#fff", width: 0.8 } };
      return [{ ...base, mode: "markers", marker: { color, ...marker } }];
    }
    default:
      return [{ ...base, mode: "lines", line: { color, dash: DASHES[mark.kind], width: mark.kind === "guide" ? 1.3 : 2 } }];
  }
}

function heightTraces(chart, mark) {
  const [x, y, z] = [..."xyz"].map((axis) => place(chart[axis], mark[axis]));
  const [low, high] = place(chart.z, chart.z.limits), colours = { colorscale: "Viridis", cmin: low, cmax: high };
  if (mark.kind === "grid") {
    const hovertext = mark.z.map((row, j) => row.map((value, i) => hover(chart, mark, [mark.x[i], mark.y[j], value])));
    const base = { x, y, z, hoverinfo: "text", hovertext };
    if (chart.solid) return [{ ...base, ...colours, type: "surface", showscale: false, lighting: { ambient: 0.9, diffuse: 0.3 } }];
    const colorbar = { tickvals: place(chart.z, chart.z.ticks), ticktext: chart.z.texts, thickness: 12, outlinewidth: 0 };
    return [{ ...base, type: "heatmap", colorscale: "Viridis", zmin: low, zmax: high, colorbar, hoverongaps: false }];
  }
  const hovertext = x.map((_, row) => `measured<br>${hover(chart, mark, [mark.x[row], mark.y[row], mark.z[row]])}`);
  const base = { x, y, mode: "markers", hoverinfo: "text", hovertext }, few = x.length <= CROWD;
  if (chart.solid) return [{ ...base, z, type: "scatter3d", marker: { size: few ? 3.5 : 1.8, color: INK } }];
  return [{ ...base, cliponaxis: false, marker: { ...colours, color: z, size: few ? 9 : 3, line: { color: "#fff", width: few ? 1.5 : 0.35 } } }];
}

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
  const drawn = chart.marks.filter((mark) => mark.kind === "dashed").flatMap((mark) => mark.x);
  const [first, last] = chart.measured_span, [left, right] = chart.x.limits;
  const sides = [drawn.some((x) => x < first) && [left, first], drawn.some((x) => x > last) && [last, right]];
  return sides.filter(Boolean).map((side) => {
    const [x0, x1] = place(chart.x, side);
    return { type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, fillcolor: "#1c24300d", line: { width: 0 }, layer: "below" };
  });
}

function layoutOf(chart, width) {
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12, color: INK };
  const height = chart.y.levels && !chart.z ? Math.max(180, 70 + (chart.marks.length > 1 ? 40 : 28) * chart.y.levels.length) : width > 600 || chart.z ? Math.min(430, width + 20) : 310;
  const layout = { width, height, font, showlegend: false, hovermode: "closest", margin: { l: 10, r: 14, t: 18, b: 10 } };
  const longest = Math.round(width / 18);
  if (chart.solid) {
    const axis = (scale) => ({ ...axisLayout(scale, literalIn3d, longest), range: undefined, tickfont: { size: 11 }, gridcolor: "#d5dae1" });
    // Look from the low corner, so that the surface rises away from the eye.
    const rows = chart.marks[0].z, mean = (values) => values.filter((v) => v !== null).reduce((sum, v, _, all) => sum + v / all.length, 0);
    const side = (first, last) => (mean(first) > mean(last) ? 1 : -1);
    const eye = { x: 1.2 * side(rows.map((row) => row[0]), rows.map((row) => row.at(-1))), y: 1.75 * side(rows[0], rows.at(-1)), z: 0.55 };
    const scene = { xaxis: axis(chart.x), yaxis: axis(chart.y), zaxis: axis(chart.z), aspectratio: { x: 1, y: 1, z: 0.8 } };
    return { ...layout, margin: { l: 0, r: 0, t: 0, b: 0 }, scene: { ...scene, camera: { eye, center: { x: 0, y: 0, z: -0.15 } } } };
  }
  const touch = matchMedia("(pointer: coarse)").matches;  // a finger must scroll the page, not zoom a chart
  const axis = (scale) => ({ ...axisLayout(scale, literal, longest), automargin: true, fixedrange: touch, ticks: "outside", ticklen: 4, tickcolor: "#fff" });
  const yaxis = axis(chart.y);
  if (chart.y.levels) yaxis.range.reverse();
  const shapes = shading(chart), note = { text: "extrapolated", yref: "paper", y: 1, yanchor: "bottom", showarrow: false };
  const annotations = shapes.map((shape) => ({ ...note, x: (shape.x0 + shape.x1) / 2, font: { size: 10, color: "#586272" } }));
  return { ...layout, annotations, xaxis: { ...axis(chart.x), showline: true, linecolor: "#aab2bd" }, yaxis, shapes };
}

function drawChart(plot, chart) {
  const marks = [...chart.marks].sort((a, b) => (b.kind === "band") - (a.kind === "band"));
  const traces = marks.flatMap((mark) => (chart.z ? heightTraces : planeTraces)(chart, mark));
  const modeBarButtons = [["toImage", chart.solid ? "resetCameraLastSave3d" : "resetScale2d"]];
  return Plotly.react(plot, traces, layoutOf(chart, Math.max(plot.clientWidth, NARROWEST)), { displaylogo: false, scrollZoom: false, modeBarButtons });
}
