// From the marks of chart.py to Plotly's traces, with their tooltips.
"use strict";

const INK = "#1c2430", CROWD = 150;
const DASHES = { line: "solid", dashed: "dash", guide: "dot" };

function spoken(scale, value) {
  if (value === null) return "none";
  return scale.levels ? scale.levels[Math.round(value)] : scale.measure ? formatAmount(scale.measure, value) : formatNumber(value, 4);
}

// `ends` are a low and a high. A mark with a name is a model's, so they are its interval.
function tooltip(chart, mark, values, ends = []) {
  const lines = values.map((value, axis) => {
    const scale = chart["xyz"[axis]];
    return value === null ? "" : (scale.label && `${scale.measure ? scale.name : scale.label}: `) + spoken(scale, value);
  });
  const measured = [chart.z, chart.y, chart.x].find((scale) => scale?.measure) ?? {};
  const [low, high] = ends.map((end) => spoken(measured, end ?? null)), heading = mark.name ? "the model's 90% interval:" : "from";
  if (ends.some(Number.isFinite)) lines.push(`${heading} ${low} to ${high}`);
  return [mark.name || mark.label, ...lines].filter(Boolean).map(literal).join("<br>");
}

function tooltips(chart, mark) {
  const values = (row) => [mark.x[row], mark.y[row], ...(mark.z ? [mark.z[row]] : [])];
  return { hoverinfo: "text", hovertext: mark.x.map((_, row) => tooltip(chart, mark, values(row), [mark.low?.[row], mark.high?.[row]])) };
}

function errorBars(scale, mark, centres) {
  const gaps = (ends) => place(scale, ends).map((end, row) => Math.abs(end - centres[row]));
  return { array: gaps(mark.high), arrayminus: gaps(mark.low), color: mark.colour, width: 0, thickness: 2 };
}

// A failed run has no result, so it stands at the far edge.
function failedTrace(chart, mark) {
  const [x, y] = [..."xy"].map((axis) => {
    const [first, last] = place(chart[axis], chart[axis].limits);
    return place(chart[axis], mark[axis]).map((position) => position ?? last - 0.03 * (last - first));
  });
  return { x, y, ...tooltips(chart, mark), mode: "markers", marker: { color: mark.colour, size: 10, symbol: "x" } };
}

function planeTraces(chart, mark) {
  const x = place(chart.x, mark.x), y = place(chart.y, mark.y), color = mark.colour;
  const base = { x, y, ...tooltips(chart, mark) };
  switch (mark.kind) {
    case "band": {
      const outline = [...place(chart.y, mark.high), ...place(chart.y, mark.low).reverse()];
      return [{ x: [...x, ...[...x].reverse()], y: outline, fill: "toself", fillcolor: `${color}24`, mode: "none", hoverinfo: "skip" }];
    }
    case "bars": {
      const text = mark.x.map((value) => (value === null || value < chart.x.limits[0] ? "" : spoken(chart.x, chart.x.measure ? value : +value.toPrecision(value < 100 ? 2 : 3))));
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
    case "limit":
      return [{ ...base, mode: "markers", marker: { color, size: 12, symbol: "diamond", line: { color: INK, width: 1 } } }];
    case "failed":
      return [failedTrace(chart, mark)];
    case "chosen": {
      const bars = chart.y.levels ? { error_x: errorBars(chart.x, mark, x) } : { error_y: errorBars(chart.y, mark, y) };
      return [{ ...base, ...bars, meta: "chosen", mode: "markers", marker: { color, size: 15, symbol: "star", line: { color: "#fff", width: 1 } } }];
    }
    case "ranges":
      return [{ ...base, mode: "markers", marker: { color, size: 9 }, error_x: errorBars(chart.x, mark, x) }];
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
  if (mark.kind === "failed") return chart.solid ? [] : [failedTrace(chart, mark)];
  const [x, y, z] = [..."xyz"].map((axis) => place(chart[axis], mark[axis]));
  const [low, high] = place(chart.z, chart.z.limits), colours = { colorscale: "Viridis", cmin: low, cmax: high };
  if (mark.kind === "grid") {
    const hovertext = mark.z.map((row, j) => row.map((value, i) => tooltip(chart, mark, [mark.x[i], mark.y[j], value], [mark.low?.[j][i], mark.high?.[j][i]])));
    const base = { x, y, z, hoverinfo: "text", hovertext };
    if (chart.solid) return [{ ...base, ...colours, type: "surface", showscale: false, lighting: { ambient: 0.9, diffuse: 0.3 } }];
    const colorbar = { tickvals: place(chart.z, chart.z.ticks), ticktext: chart.z.texts, thickness: 12, outlinewidth: 0 };
    return [{ ...base, type: "heatmap", colorscale: "Viridis", zmin: low, zmax: high, colorbar, hoverongaps: false }];
  }
  const base = { x, y, mode: "markers", ...tooltips(chart, { ...mark, name: mark.name || "measured" }) }, few = x.length <= CROWD;
  if (mark.kind === "chosen") {
    const marker = { color: mark.colour, line: { color: "#fff", width: 1 }, ...(chart.solid ? { size: 7, symbol: "diamond" } : { size: 16, symbol: "star" }) };
    return [{ ...base, ...(chart.solid ? { z, type: "scatter3d" } : { cliponaxis: false }), meta: "chosen", marker }];
  }
  if (chart.solid) return [{ ...base, z, type: "scatter3d", marker: { size: few ? 3.5 : 1.8, color: INK } }];
  return [{ ...base, cliponaxis: false, marker: { ...colours, color: z, size: few ? 9 : 3, line: { color: "#fff", width: few ? 1.5 : 0.35 } } }];
}

function tracesOf(chart) {
  const marks = [...chart.marks].sort((a, b) => (b.kind === "band") - (a.kind === "band"));
  return marks.flatMap((mark) => (chart.z ? heightTraces : planeTraces)(chart, mark));
}
