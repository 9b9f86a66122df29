// Numbers and names as text. Names only ever become text nodes, or are escaped here.
"use strict";

const MULTIPLIERS = { "": 1, k: 1e3, K: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };
const CLOCK = [["d", 86400, "h", 3600], ["h", 3600, "min", 60], ["min", 60, "s", 1]];
const FRACTIONS = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]];

const embedded = (id) => JSON.parse(document.getElementById(id).textContent);

function element(tag, className = "", ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

// 20000, 20,000, 2e4 or 20k. NaN for anything else, such as the ambiguous 2,5.
function parseNumber(text) {
  const match = /^([+-]?(?:[1-9]\d{0,2}(?:[,_ ]\d{3})+(?:\.\d*)?|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)) ?([kK]|[KMGT]i?)?$/.exec(text.trim());
  const value = match ? Number(match[1].replace(/[,_ ]/g, "")) * MULTIPLIERS[match[2] ?? ""] : NaN;
  if (!Number.isFinite(value)) return NaN;
  return match[2] ? Number(value.toPrecision(15)) : value;
}

function formatNumber(value, digits = 3) {
  const size = Math.abs(value);
  if (size >= 1e10 || (size > 0 && size < 1e-4)) return value.toExponential(digits - 1);
  return value.toLocaleString("en", size >= 10 ** (digits - 1) ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
}

// The next four are as in support/text.py, since the reader's point is not known there.
const formatMeasure = (value, digits = 3) => formatNumber(Number(value.toPrecision(digits)), digits);

function digitsWithin(value, low, high) {
  const reach = Math.abs((high - low) / 2 / value);
  return reach < 0.015 ? 4 : reach < 0.15 ? 3 : 2;
}

function formatDuration(seconds, digits = 3) {
  const rounded = Number(seconds.toPrecision(digits));
  if (rounded < 60) {
    const [unit, size] = FRACTIONS.find(([, own]) => Math.abs(rounded) >= own) ?? FRACTIONS.at(rounded ? -1 : 0);
    return `${formatMeasure(seconds / size, digits)} ${unit}`;
  }
  const [unit, size, smaller, part] = CLOCK.find(([, own]) => seconds >= own) ?? CLOCK.at(-1);
  const decimals = digits - String(Math.floor(seconds / size)).length, step = part * (decimals === 1 && unit !== "d" ? 5 : 1);
  const whole = decimals > 0 ? Math.round(seconds / step) * step : Number((seconds / size).toPrecision(digits)) * size;
  if ([3600, 86400].includes(whole) && whole !== size) return formatDuration(whole);
  return `${formatNumber(Math.floor(whole / size))} ${unit}${whole % size ? ` ${(whole % size) / part} ${smaller}` : ""}`;
}

function formatBytes(size) {
  const power = [0, 1, 2, 3].find((own) => size / 1024 ** own < 999.5) ?? 4;
  return `${formatNumber(size / 1024 ** power, 2)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// A value of an axis or of the target, whose `measure` is a DisplayUnit.
function formatAmount({ unit, seconds, bytes }, value, digits = 3) {
  return seconds ? formatDuration(value * seconds, digits) : bytes ? formatBytes(value * bytes) : `${formatMeasure(value, digits)} ${unit}`.trim();
}

const formatSettings = (settings) => [...settings].map(([name, value]) => `${name}=${value}`).join(", ");

const shellQuoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// Plotly reads tags, entities and %{} in its text. In three dimensions it reads tags alone.
const literal = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const literalIn3d = (text) => text.replace(/</g, "<\u2060");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);
