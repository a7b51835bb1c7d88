// Numbers and names. They have the precision of `words.rs`, but counts have separators and ranges have en dashes.

/** @param {number} value */
export function number(value) {
  if (value === 0) return "0";
  if (value < 0.01) return value.toExponential(0);
  if (value < 100) return value.toFixed(2);
  if (value < 1e4) return value.toFixed(0);
  if (value < 1e6) return `${(value / 1e3).toFixed(1)}k`;
  if (value < 1e9) return `${(value / 1e6).toFixed(1)}M`;
  return value.toExponential(1).replace("+", "");
}

/** Cycles for an element, which may be a small part of one. @param {number} value */
export function rate(value) {
  return value > 0 && value < 0.0995 ? value.toFixed(3) : number(value);
}

/** The cycles of an iteration, for one element if its work is known. @param {Region} region */
export function speed(
  { cycles_per_iteration, elements_per_iteration: elements },
  cycles = cycles_per_iteration,
) {
  return { cycles: cycles / (elements ?? 1), unit: elements ? "element" : "iteration" };
}

/** Without needless zeros. @param {number} value */
export function brief(value) {
  return String(Math.round(value * 100) / 100);
}

/** @param {number} share */
export function percent(share) {
  const value = share * 100;
  if (value > 0 && value < 0.95) return "<1%";
  if (value >= 99.5 && value < 99.9999) return ">99%";
  return `${value.toFixed(0)}%`;
}

/** @param {number} amount @param {string} noun */
export function count(amount, noun) {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {Lines} lines */
export function span({ first_line, last_line }) {
  return first_line === last_line ? `${first_line}` : `${first_line}–${last_line}`;
}

/** @param {string} text @param {number} length */
export function clip(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** Loses its template arguments first, and then its middle. @param {string} name @param {number} length */
export function shortName(name, length) {
  for (let depth = 0; depth < 16 && name.length > length; depth++) {
    name = name.replace(/<[^<>]*>/g, "‹…›");
  }
  if (name.length <= length) return name;
  return `${name.slice(0, length / 2)}…${name.slice(1 - length / 2)}`;
}

/** @param {FunctionCost} cost */
export function functionName(cost) {
  return cost.demangled ?? cost.name;
}

/** @param {Region} region */
export function regionTitle({ name, function: holder, source }) {
  if (holder && source && name.startsWith(holder)) return `${holder}, loop at ${placeName(source)}`;
  return holder && !name.includes(holder) ? `${holder}: ${name}` : name;
}

/** @param {{file: string, line: number}} place */
export function placeName({ file, line }) {
  return isSnippet(file) ? `line ${line}` : `${file.split("/").pop()}:${line}`;
}

/** Whether a file is the source that was sent to be compiled. @param {string | undefined} file */
export function isSnippet(file) {
  return /^(\.\/)?snippet\./.test(file ?? "");
}

/** @param {Listing | undefined} listing @param {Statement["origin"]} origin */
export function originName(listing, origin) {
  const file = origin && listing?.files?.[origin.file];
  return file ? `${file.split("/").pop()}:${origin.line}` : "";
}
