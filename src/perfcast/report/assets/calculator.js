// The calculator's form: it reads the point, shows the answer, and sets the selection.
"use strict";

function setUpCalculator(panel) {
  // A field may be named as one of the form's own properties, so everything is found from the panel.
  const fields = new Map([...panel.querySelectorAll("input, select")].map((field) => [field.name, field]));
  const before = recalled("calculator") ?? { values: [], typed: [], along: CALCULATOR.along[0] };
  const typed = new Set(before.typed), part = (selector) => panel.querySelector(selector);
  const amount = (value, digits) => formatAmount(CALCULATOR.target.measure, value, digits);
  const pointInFields = () => new Map([...fields].map(([name, field]) => [name, field.tagName === "SELECT" ? field.value : parseNumber(field.value)]));
  let { along } = before, like = new Map(before.like ?? pointInFields());  // the chosen series' point

  function output(name, value, write, detail) {
    const node = part(`output[name="${name}"]`), isKnown = Number.isFinite(value);
    if (!node) return;
    node.textContent = isKnown ? write(value) : "–";
    if (isKnown) node.dataset.value = value;
    else delete node.dataset.value;
    if (detail !== undefined) part(`.${name} small`).textContent = detail;
  }

  const tableOf = (point) => TABLES.get(point.get(CALCULATOR.by) ?? "");

  function readPoint(edited) {
    const point = pointInFields(), table = tableOf(point);
    if (!table || (!edited && storedAt(table, point))) return point;
    // An empty field follows the others where it can.
    return completed(table, point, [...typed].filter((name) => fields.get(name).value.trim()), like);
  }

  // Returns the warnings. A run that was made has shown that it fits.
  function showMemory({ name, place, typical, high, capacity }, { runs }) {
    const detail = high ? `up to ${formatBytes(high)}${capacity ? `, of ${formatBytes(capacity)}` : ""}` : "not in this file";
    output(name, typical, formatBytes, detail);
    if (high) part(`output[name="${name}"]`).dataset.high = high;
    return high > capacity && !runs && `It may not fit: it needs up to ${formatBytes(high)} on a ${place} that has ${formatBytes(capacity)}.`;
  }

  function measuredText([count, median, least, most]) {
    return count > 1 ? `Measured: ${amount(median)}, the median of ${count} runs from ${amount(least)} to ${amount(most)}.` : `Measured once: ${amount(median)}.`;
  }

  function showAnswer(table, point, answer) {
    const { name, edge, factor } = farthest(table, point), limit = limitOf(table, answer), cost = costOf(table, point, answer.predicted);
    const digits = digitsWithin(answer.predicted, answer.low, answer.high), failed = nearestFailure(table, point);
    const [nodes] = interpolate(table, table.nodes?.grid, point) ?? [];
    for (const end of ["predicted", "low", "high"]) output(end, answer[end], (value) => amount(value, digits));
    output("beyond", factor, () => (factor > 1 ? `${formatMeasure(factor)}×` : "no"), factor > 1 ? `from ${name}=${edge}` : "within the measured ranges");
    output("cost", cost, (value) => formatMeasure(value, digits), cost ? table.price.unit : "not in this file");
    output("limit", limit.seconds, () => limit.text);
    part(".measured").textContent = answer.runs ? measuredText(answer.runs) : "";
    const ofEachKind = answer.cautions.filter((own) => own === answer.cautions.find(({ kind }) => kind === own.kind));
    return [
      failed && `The nearest run, ${formatSettings(failed)}, failed. This assumes that yours finishes.`,
      ...ofEachKind.map(({ text }) => text),
      ...memoriesOf(table, point).map((memory) => showMemory(memory, answer)),
      Math.round(nodes) > table.nodes?.most && `It needs more than the ${formatNumber(table.nodes.most)} nodes that a job may have.`,
      limit.warning,
      factor > 1 && "An extrapolation cannot foresee a new bottleneck.",
    ].filter(Boolean).join(" ");
  }

  const refusalText = ({ refusal, isMistake }) => (isMistake ? refusal : `This page cannot answer that. ${refusal} The command below can.`);

  function clear(table) {
    for (const { name } of panel.querySelectorAll("output")) output(name, null);
    for (const detail of panel.querySelectorAll(".detail")) detail.textContent = "";
    part(".limit")?.toggleAttribute("hidden", !table?.is_job);
    for (const [name, field] of fields) {
      if (field.tagName === "INPUT" && table) field.parentNode.querySelector(".range").textContent = new Map(table.ranges).get(name) ?? "";
    }
  }

  function update(edited) {
    const point = readPoint(edited), table = tableOf(point);
    const unread = [...point.keys()].filter((name) => Number.isNaN(point.get(name)));
    for (const [name, field] of fields) {
      const isMoved = field.tagName === "INPUT" && !unread.includes(name) && parseNumber(field.value) !== point.get(name);
      if (isMoved && field !== edited) field.value = point.get(name);
      field.placeholder = unread.includes(name) ? "" : point.get(name);
      field.ariaInvalid = unread.includes(name);
    }
    remember("calculator", { values: [...fields].map(([name, field]) => [name, field.value]), typed: [...typed], along, like: [...like] });
    const answer = unread.length ? { refusal: `Give ${unread[0]} a number, such as 512, 1e6 or 4M.`, isMistake: true } : predict(table, point);
    clear(table);
    part(".verdict").textContent = answer.refusal ? refusalText(answer) : showAnswer(table, point, answer);
    part("code").textContent = answer.isMistake ? "" : commandFor(point);
    if (answer.isMistake) return;
    const axes = table?.grids.filter((grid) => !heldElsewhere(table, grid.held, point).length).flatMap((grid) => grid.axes);
    const axis = [along, ...CALCULATOR.along].find((name) => axes?.some((own) => own.name === name) || table?.filling.some((own) => own.axis === name));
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
    for (const name of table ? [...followersOf(table), ...filledOf(table)] : []) typed.delete(name);
    if (table && settings.some(([name]) => filledOf(table).includes(name))) like = pointInFields();
    update();
  };
  for (const [name, value] of before.values) fields.get(name).value = value;
  panel.addEventListener("input", onEdit);
  panel.addEventListener("submit", (event) => event.preventDefault());
  return update;
}
