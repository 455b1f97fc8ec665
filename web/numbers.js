// Numbers as text. An amount is {value, estimated, partial}: `value` is undefined if it was not
// measured, and `partial` means that it leaves out scopes which never counted the event.

export const missing = '–';
export const nanoseconds = {unit: 'ns'}; // stands for an event, where a time is of none

const timeUnits = [' ns', ' µs', ' ms', ' s'];
const countUnits = ['', ' k', ' M', ' G', ' T', ' P', ' E'];
const grouped = new Intl.NumberFormat('en');

export const allDigits = value => grouped.format(value);
export const plural = (number, noun) => `${allDigits(number)} ${noun}${number === 1 ? '' : 's'}`;

// Three significant digits, or all those of a small whole number.
export function readable(value, event) {
  if (value === undefined) return missing;
  const isTime = event?.unit === 'ns';
  const units = isTime ? timeUnits : countUnits;
  if (Number.isInteger(value) && value < (isTime ? 1e3 : 1e5)) return allDigits(value) + units[0];
  if (value < 0.1) return (value < 1e-4 ? value.toExponential(1) : value.toPrecision(2)) + units[0];
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; ++unit) value /= 1000;
  return value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2) + units[unit];
}

export const percent = fraction =>
  fraction > 0 && fraction < 0.001 ? '<0.1%' : `${(100 * fraction).toFixed(1)}%`;

export const tilde = (...amounts) => amounts.some(amount => amount.estimated) ? '~' : '';

// PMC_SCOPE_EVERY estimates a row's calls, and its items with them.
export const rowTilde = row => row.estimated_calls > 0 ? '~' : '';

export function figure(amount, event) {
  if (amount.value === undefined) return amount.absent ? '' : missing;
  return (amount.partial ? '≥' : '') + tilde(amount) + readable(amount.value, event);
}

export const divided = (amount, divisor) =>
  amount.value === undefined || !divisor ? {} : {...amount, value: amount.value / divisor};

// The share of a partial whole is an upper bound. That of a partial part is not even that.
export function share(part, whole) {
  if (part.value === undefined || part.partial || !whole.value) return missing;
  const text = percent(part.value / whole.value);
  return (whole.partial && !text.startsWith('<') ? '≤' : '') + tilde(part, whole) + text;
}
