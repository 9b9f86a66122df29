// The form at the top of the page: it reads the point, shows the answer, and sets the selection.
"use strict";

function setUpCalculator(panel) {
  // A field may be named as one of the form's own properties, so everything is found from the panel.
  const fields = new Map([...panel.querySelectorAll("input, select")].map((field) => [field.name, field]));
  const typed = new Set(), part = (selector) => panel.querySelector(selector);
  let along = CALCULATOR.along[0];

  function output(name, value, text = formatNumber(Number(value.toPrecision(3)))) {
    const node = part(`output[name="${name}"]`);
    node.textContent = text;
    if (value === null) delete node.dataset.value;
    else node.dataset.value = value;
  }

  const blank = (name, text = "–") => output(name, null, text);
  const tableOf = (point) => TABLES.get(point.get(CALCULATOR.by) ?? "");

  function readPoint() {
    const point = new Map([...fields].map(([name, field]) => [name, field.tagName === "SELECT" ? field.value : parseNumber(field.value)]));
    const table = tableOf(point), isFresh = !typed.size && table && storedBand(table, point);
    if (!table || isFresh) return point;
    // An empty field follows the others where it can.
    const empty = [...fields.keys()].filter((name) => !fields.get(name).value.trim());
    return completed(table, point, [...typed].filter((name) => !empty.includes(name)));
  }

  function showAnswer(table, point, answer) {
    const { name, edge, factor } = farthest(table, point), cost = costOf(table, point, answer.predicted), limit = timeLimitOf(answer);
    for (const end of ["predicted", "low", "high"]) output(end, answer[end]);
    output("beyond", factor, factor > 1 ? `${formatNumber(factor)}×` : "no");
    part(".beyond small").textContent = factor > 1 ? `from ${name}=${edge}` : "within the measured ranges";
    cost === null ? blank("cost") : output("cost", cost);
    part(".cost small").textContent = table.price?.unit ?? "";
    limit === null ? blank("limit") : output("limit", limit, formatLimit(limit));
    const failed = nearestFailure(table, point), warnings = [];
    if (failed) warnings.push(`The nearest run, ${formatSettings(failed)}, failed. This assumes that yours finishes.`);
    if (answer.floor) warnings.push(`A like run timed out after ${formatNumber(answer.floor)} ${CALCULATOR.unit}`.trim() + ".");
    if (factor > 1) warnings.push("An extrapolation cannot foresee a new bottleneck.");
    return warnings.join(" ");
  }

  function showRefusal({ refusal, isMistake }) {
    for (const name of ["predicted", "low", "high", "beyond", "cost", "limit"]) blank(name);
    part(".beyond small").textContent = "";
    return isMistake ? refusal : `This page cannot answer that. ${refusal} The command below can.`;
  }

  function update(edited) {
    const point = readPoint(), table = tableOf(point);
    const unread = [...point.keys()].filter((name) => Number.isNaN(point.get(name)));
    for (const [name, field] of fields) {
      const isMoved = field.tagName === "INPUT" && !unread.includes(name) && parseNumber(field.value) !== point.get(name);
      if (isMoved && field !== edited) field.value = point.get(name);
      field.placeholder = unread.includes(name) ? "" : point.get(name);
      field.ariaInvalid = unread.includes(name);
    }
    const answer = unread.length ? { refusal: `Give ${unread[0]} a number, such as 512, 1e6 or 4M.`, isMistake: true } : predict(table, point);
    part(".verdict").textContent = answer.refusal ? showRefusal(answer) : showAnswer(table, point, answer);
    part("code").textContent = answer.isMistake ? "" : commandFor(point);
    if (answer.isMistake) return;
    const axes = table?.slices.filter((slice) => !heldElsewhere(table, slice, point).length).flatMap((slice) => slice.axes);
    const axis = [along, ...CALCULATOR.along].find((name) => axes?.some((own) => own.name === name && own.ends));
    const chart = axis && chartThrough(table, point, axis);
    showCharts(part(".through"), chart ? [chart] : []);
    select(point);
  }

  function onEdit({ target: field }) {
    typed[field.value.trim() ? "add" : "delete"](field.name);
    if (field.tagName === "INPUT") along = field.name;
    update(field);
  }

  selection.choose = (settings) => {
    for (const [name, value] of settings.filter(([own]) => fields.has(own))) {
      fields.get(name).value = value;
      typed.add(name);
    }
    const table = TABLES.get(fields.get(CALCULATOR.by)?.value ?? "");
    for (const name of table ? followersOf(table) : []) typed.delete(name);
    update();
  };
  panel.addEventListener("input", onEdit);
  panel.addEventListener("submit", (event) => event.preventDefault());
  return update;
}
