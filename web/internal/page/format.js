// Number and time formatting for the player's counters. The engine formats all metric values.

const integerFormat = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const compactFormat = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const formatCount = (n) => integerFormat.format(n);

/** @param {number} n */
export const formatRate = (n) => `${n >= 10 && n < 10_000 ? formatCount(n) : compactFormat.format(n)}/s`;

/**
 * Returns the display unit and precision for a run of duration `spanMs`.
 * @param {number} spanMs
 */
export function selectTimeUnit(spanMs) {
  if (spanMs < 5000) return { unit: "ms", ms: 1, digits: 0 };
  if (spanMs < 1_800_000) return { unit: "s", ms: 1000, digits: 1 };
  return spanMs < 18_000_000 ? { unit: "min", ms: 60_000, digits: 1 } : { unit: "h", ms: 3_600_000, digits: 1 };
}

/**
 * @param {number} ms
 * @param {number} spanMs
 */
export function formatTime(ms, spanMs) {
  const timeUnit = selectTimeUnit(spanMs);
  const digits = { minimumFractionDigits: timeUnit.digits, maximumFractionDigits: timeUnit.digits };
  return `${(ms / timeUnit.ms).toLocaleString("en", digits)}\u00a0${timeUnit.unit}`;
}
