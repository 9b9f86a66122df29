// Settings that follow from others, as in runs/relations.py.
"use strict";

const SAME = 1e-3;  // the log distance from a relation within which a value counts as on it

function solve(table, relation, name, point) {
  const names = [...relation.leaders, relation.follower], powers = [...relation.exponents, -1];
  const isLevel = (own) => relation.is_level && own === relation.follower;
  const term = (own, index) => (own === name ? 0 : powers[index] * (isLevel(own) ? point.get(own) : Math.log(point.get(own))));
  const log = -names.map(term).reduce((sum, each) => sum + each, relation.intercept) / powers[names.indexOf(name)];
  const value = Number((isLevel(name) ? log : Math.exp(log)).toPrecision(10)), setting = settingOf(table, name);
  if (relation.rounds_up && name === relation.follower) return Math.ceil(value);
  return setting.is_integer ? Math.max(Math.round(value), Math.min(setting.low, 1)) : Number(value.toPrecision(6));
}

// Relations that keep nodes as full as they are at the point `like`. Unlike the others, typed values may break them.
function fillingOf(table, like) {
  return table.filling.map(({ name, axis, ratio }) => (
    { follower: name, leaders: [axis], exponents: [1], intercept: Math.log(ratio ?? like.get(name) / like.get(axis)), rounds_up: true }
  ));
}

// The point with whatever was not typed following what was. Where that leaves a choice, a first leader gives way.
function completed(table, point, typed, like = point) {
  const values = new Map(point), settled = new Set(typed), relations = [...table.relations, ...fillingOf(table, like)];
  for (const { name, number, values: numbers } of table.lookups) {
    if (!settled.has(number)) values.set(number, new Map(numbers).get(values.get(name)));
  }
  const open = ({ leaders, follower }) => [...leaders, follower].filter((name) => !settled.has(name));
  const firmness = (name) => (Number.isNaN(values.get(name)) ? -9 : 0) - 2 * relations.some((own) => own.follower === name) - relations.some((own) => own.leaders[0] === name);
  for (let unknown; (unknown = relations.flatMap(open)).length; ) {
    const relation = relations.find((own) => open(own).length === 1);
    const [name] = relation ? open(relation) : unknown.sort((a, b) => firmness(b) - firmness(a));
    if (relation && (name === relation.follower || !holds(table, relation, values))) values.set(name, solve(table, relation, name, values));
    settled.add(name);
  }
  return values;
}

// Whether the table, which has each follower where the relation puts it, speaks of this point.
function holds(table, relation, point) {
  const [own, solved] = [point.get(relation.follower), solve(table, relation, relation.follower, point)];
  const distance = Math.abs(relation.is_level ? own - solved : Math.log(own / solved));
  return distance <= (relation.is_ignored ? relation.slack / 2 : SAME);
}

// The names of a relation or lookup that the point breaks, if any.
function contradicted(table, point) {
  const relation = table.relations.find((own) => !holds(table, own, point));
  const lookup = table.lookups.find(({ name, number, values }) => new Map(values).get(point.get(name)) !== point.get(number));
  return relation ? [...relation.leaders, relation.follower] : lookup && [lookup.name, lookup.number];
}

const followersOf = (table) => [...table.relations.map(({ follower }) => follower), ...table.lookups.map(({ number }) => number)];
const filledOf = (table) => table.filling.map(({ name }) => name);
