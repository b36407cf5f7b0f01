/** One column of a result's table against another, as bars or a line. */

import { element } from "../map/element";

interface Mark {
  label: string;
  value: number;
}

const MOST_BARS = 50;
const DATE = /^\d{4}-\d\d-\d\d/;
const written = (value: number) => value.toLocaleString("en-GB", { maximumFractionDigits: 4 });

export function chart(table: HTMLTableElement): HTMLElement {
  const headings = [...table.tHead!.rows[0].cells];
  const rows = [...table.tBodies[0].rows].map((row) => [...row.cells].map((cell) => cell.textContent!));
  const numeric = headings.filter((heading) => heading.classList.contains("num"));
  const options = (cells: HTMLTableCellElement[]) =>
    cells.map((cell) => new Option(cell.textContent!, String(cell.cellIndex)));
  const labels = element("select", {}, ...options(headings));
  const values = element("select", {}, ...options(numeric));
  const kind = element("select", {}, new Option("Bars"), new Option("Line"));
  labels.selectedIndex = Math.max(
    0,
    headings.findIndex((heading) => !numeric.includes(heading)),
  );
  values.selectedIndex = numeric.length - 1;
  if (DATE.test(rows[0][labels.selectedIndex])) kind.value = "Line";

  const drawing = element("div");
  function draw(): void {
    const marks = rows
      .map((row) => ({ label: row[Number(labels.value)], value: parseFloat(row[Number(values.value)]) }))
      .filter((mark) => Number.isFinite(mark.value));
    const title = `${values.selectedOptions[0].text} by ${labels.selectedOptions[0].text}`;
    if (!marks.length) drawing.replaceChildren("That column has no numbers.");
    else
      drawing.replaceChildren(
        ...(kind.value === "Line" && marks.length > 1 ? [line(marks, title)] : bars(marks)),
      );
  }
  draw();
  const choices = Object.entries({ Show: values, By: labels, As: kind }).map(([text, select]) =>
    element("label", {}, `${text} `, select),
  );
  return element(
    "div",
    { className: "card" },
    element("div", { className: "actions choices", onchange: draw }, ...choices),
    drawing,
  );
}

/** From 0, or from the lowest where that is below it. */
function axis(marks: Mark[]): [number, number] {
  const values = marks.map((mark) => mark.value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  return [low, high === low ? 1 : high];
}

function bars(marks: Mark[]): HTMLElement[] {
  const shown = marks.slice(0, MOST_BARS);
  const [low, high] = axis(shown);
  const items = shown.flatMap(({ label, value }) => {
    const bar = element("i");
    bar.style.marginLeft = `${(100 * (Math.min(value, 0) - low)) / (high - low)}%`;
    bar.style.width = `${(100 * Math.abs(value)) / (high - low)}%`;
    return [
      element("dt", { title: label }, label || "(blank)"),
      element("dd", {}, element("span", {}, written(value)), element("span", {}, bar)),
    ];
  });
  const note = element("p", { className: "hint" }, `The first ${MOST_BARS} rows.`);
  return [element("dl", { className: "bars" }, ...items), ...(marks.length > MOST_BARS ? [note] : [])];
}

/** Dates and numbers are placed by their value, and other labels evenly. It uses the pages' own styles. */
function line(marks: Mark[], title: string): HTMLElement {
  const read = (label: string) => (DATE.test(label) ? Date.parse(label) : label ? Number(label) : NaN);
  const isScale = marks.every((mark) => Number.isFinite(read(mark.label)));
  const points = marks
    .map((mark, n) => ({ ...mark, at: isScale ? read(mark.label) : n }))
    .sort((a, b) => a.at - b.at);
  const [first, last, [low, high]] = [points[0], points.at(-1)!, axis(marks)];
  const placed = points.map(
    ({ at, value }) =>
      `${(100 * (at - first.at)) / (last.at - first.at || 1)},${(100 * (high - value)) / (high - low)}`,
  );
  const drawn = svg("svg", {
    viewBox: "0 0 100 100",
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": title,
  });
  drawn.append(
    svg("path", { class: "rule", d: "M0 0H100M0 50H100M0 100H100" }),
    svg("polyline", { points: placed.join(" ") }),
  );
  const ends = (className: string, ...texts: string[]) =>
    element("div", { className }, ...texts.map((text) => element("span", {}, text)));
  const scale = ends("y", ...[high, (high + low) / 2, low].map(written));
  return element(
    "figure",
    { className: "chart" },
    element("figcaption", {}, title),
    scale,
    drawn,
    ends("x", first.label, last.label),
  );
}

function svg(tag: string, attributes: Record<string, string>): SVGElement {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  return made;
}
