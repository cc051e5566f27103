// Numbers, times and names, as people read them.

export const TIERS = {
  short_term: "Short-term",
  working: "Working",
  long_term: "Long-term",
  semantic: "Semantic",
};

export const number = (value) => value.toLocaleString("en");
export const words = (name) => name.replaceAll("_", " ");
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
export const json = (value) => JSON.stringify(value, null, 2);

export function count(value, noun) {
  const plural = noun.replace(/y$/, "ie");
  return `${number(value)} ${value === 1 ? noun : `${plural}s`}`;
}

export function duration(ms) {
  return ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

const formatter = (options) => {
  const format = new Intl.DateTimeFormat(undefined, options);
  return (time) => format.format(new Date(time));
};

export const day = formatter({ dateStyle: "medium" });
export const clock = formatter({ timeStyle: "medium", hourCycle: "h23" });
export const moment = (time) => `${day(time)}, ${clock(time)}`;
