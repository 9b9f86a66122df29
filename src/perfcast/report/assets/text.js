// Numbers and names as text. Names only ever become text nodes, or are escaped here.
"use strict";

const MULTIPLIERS = { "": 1, k: 1e3, K: 1e3, M: 1e6, G: 1e9, T: 1e12, Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40 };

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

// As sbatch takes it.
function formatLimit(seconds) {
  const minutes = seconds / 60, days = Math.floor(minutes / 1440), two = (count) => String(count).padStart(2, "0");
  return `${days ? `${days}-` : ""}${two(Math.floor(minutes / 60) % 24)}:${two(minutes % 60)}:00`;
}

const formatSettings = (settings) => [...settings].map(([name, value]) => `${name}=${value}`).join(", ");

const shellQuoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

// Plotly reads tags, entities and %{} in its text. In three dimensions it reads tags alone.
const literal = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);
const literalIn3d = (text) => text.replace(/</g, "<\u2060");
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most / 2)}…${text.slice(1 - most / 2)}` : text);
