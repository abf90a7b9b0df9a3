// The values that a parameter's slider stops at. All are round, and all are allowed.
import { roundStep } from "./dom.js";

const tidy = (value) => Number(value.toPrecision(10));

function evenly(low, high, step) {
  const first = Math.ceil(low / step), count = Math.floor(high / step) - first + 1;
  return Array.from({ length: count }, (_, i) => tidy((first + i) * step));
}

// About a tenth apart: 1, 1.1 ... 2, 2.2 ... 5, 5.5 ...
function byRatio(low, high) {
  const decade = [...evenly(10, 19, 1), ...evenly(20, 48, 2), ...evenly(50, 95, 5)];
  const powers = evenly(Math.floor(Math.log10(low)), Math.log10(high), 1);
  const stops = powers.flatMap((power) => decade.map((n) => tidy(n * 10 ** (power - 1))));
  return stops.filter((stop) => stop >= low);
}

function spread(param, low, high) {
  if (low > 0 && high / low > 50) return byRatio(low, high);
  const step = high > low ? roundStep((high - low) / 200) : 1;
  return evenly(low, high, param.type === "int" ? Math.max(step, 1) : step);
}

function allows(param, value) {
  const { min, max } = param;
  return (min === null || value > min || (value === min && !param.aboveMin)) &&
    (max === null || value < max || (value === max && !param.belowMax));
}

// Returns { stops, suffix }, or null for a parameter that is no single number.
export function scaleOf(param) {
  const usual = parseFloat(param.default);
  if (param.type === "level") {
    const stops = Number.isNaN(usual) ? byRatio(0.1, 100) : evenly(0, 100, 1);
    return { stops: stops.filter((stop) => stop <= 100 && allows(param, stop)), suffix: "%" };
  }
  if (param.type !== "int" && param.type !== "real") return null;
  const reach = 4 * (Math.abs(usual) || 1); // for a side that has no bound
  const low = param.min ?? Math.min(param.max ?? 0, 0) - reach;
  const high = param.max ?? Math.max(low, 0) + reach;
  const whole = (value) => (param.odd ? 2 * Math.floor(value / 2) + 1 : Math.round(value));
  const stops = [low, high, usual, ...spread(param, low, high)]
    .map((stop) => (param.type === "int" ? whole(stop) : stop))
    .filter((stop) => stop >= low && stop <= high && allows(param, stop));
  return { stops: [...new Set(stops)].sort((a, b) => a - b), suffix: "" };
}

// The index of the stop nearest to what was typed, or -1 for a word, a list or other units.
export function stopNear({ stops, suffix }, text) {
  const value = text.endsWith(suffix) ? Number(text.slice(0, text.length - suffix.length)) : NaN;
  const distances = stops.map((stop) => Math.abs(stop - value));
  return distances.indexOf(Math.min(...distances));
}
