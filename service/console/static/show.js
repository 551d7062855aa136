// Elements and numbers for what the page shows of a reply. Strings only ever become text nodes.

const SVG = "http://www.w3.org/2000/svg";

/** An element such as `h("p.muted", "words", child)`. Children that are false or absent are skipped. */
export function h(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  element.append(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

const digits = new Intl.NumberFormat("en", { maximumSignificantDigits: 4 });

export function number(value) {
  if (typeof value !== "number") return String(value ?? "missing");
  const size = Math.abs(value);
  if (size >= 1e12 || (size > 0 && size < 1e-4)) return value.toExponential(2).replace("-", "−");
  return (size >= 1000 ? Math.round(value).toLocaleString("en") : digits.format(value + 0)).replace("-", "−");
}

/** A format that gives the values of these pairs a sign, and all the same decimals. */
export function signed(pairs) {
  const largest = Math.max(...pairs.map(([, value]) => Math.abs(value)));
  if (!(largest > 1e-4 && largest < 1e12)) return number;
  const decimals = Math.max(2 - Math.floor(Math.log10(largest)), 0);
  const style = { minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "exceptZero" };
  return (value) => value.toLocaleString("en", style).replace("-", "−");
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** The pairs of a name and a value whose values are furthest from zero. */
export function strongest(pairs, most) {
  return pairs.toSorted((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, most);
}

function track(start, width, negative) {
  const [svg, rect] = ["svg", "rect"].map((name) => document.createElementNS(SVG, name));
  const shape = { x: `${start}%`, width: `${width}%`, height: "100%", rx: 2 };
  for (const [name, value] of Object.entries(shape)) rect.setAttribute(name, value);
  svg.setAttribute("class", negative ? "track negative" : "track");
  svg.ariaHidden = "true";
  svg.append(rect);
  return svg;
}

/** Bars from a common zero, for pairs of a name and a value. Percentages are drawn out of 100. */
export function bars(pairs, format = number) {
  const ends = [0, format === percent ? 1 : 0, ...pairs.map(([, value]) => value)];
  const low = Math.min(...ends);
  const span = (Math.max(...ends) - low) / 100 || 1;
  const rows = pairs.flatMap(([name, value]) => [
    Object.assign(h("dt", String(name)), { title: name }),
    h("dd", track((Math.min(value, 0) - low) / span, Math.abs(value) / span, value < 0), h("span", format(value))),
  ]);
  return h("dl.bars", rows);
}

export function table(names, rows) {
  const head = h("thead", h("tr", names.map((name) => h("th", name))));
  const body = h("tbody", rows.map((cells) => h("tr", cells.map((cell) => h("td", cell)))));
  return Object.assign(h("div.scroll", h("table.compact.capped", head, body)), { tabIndex: 0 });
}
