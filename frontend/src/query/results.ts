/** Lets a result's table also be seen as a map or a chart. */

import { element, notice } from "../map/element";
import { chart } from "./chart";

// The view that was last chosen, which the next result keeps if it can.
let chosen = "Table";

/** Returns what lets go of the map. */
export function addViews(section: HTMLElement): () => void {
  const table = section.querySelector<HTMLElement>(".cells");
  let removeMap = () => {};
  if (!table?.querySelector("tbody tr")) return removeMap;

  async function drawMap(host: HTMLElement, path: string): Promise<void> {
    const [{ showMap }, response] = await Promise.all([import("../map/map"), fetch(path)]);
    if (!response.ok) throw new Error(response.statusText);
    const geojson: GeoJSON.FeatureCollection = await response.json();
    if (!host.isConnected) return;
    host.replaceChildren();
    removeMap = showMap(host, { label: "Map of the result", geojson });
    if (geojson.features.length === Number(section.dataset.mapped)) {
      host.append(
        element("p", { className: "hint" }, `The first ${geojson.features.length.toLocaleString()} rows.`),
      );
    }
  }

  const views = new Map<string, () => HTMLElement>([["Table", () => table]]);
  const path = section.dataset.map;
  if (path) {
    views.set("Map", () => {
      const host = element("div", {}, element("p", { className: "muted" }, "Loading the map…"));
      drawMap(host, path).catch(() =>
        host.replaceChildren(notice("The map could not be loaded. Ask for fewer rows.")),
      );
      return host;
    });
  }
  if (table.querySelector("th.num")) views.set("Chart", () => chart(table.querySelector("table")!));
  if (views.size === 1) return removeMap;

  const made = new Map([["Table", table]]);
  const buttons = [...views.keys()].map((name) =>
    element(
      "button",
      { type: "button", className: "button small", onclick: () => open((chosen = name)) },
      name,
    ),
  );
  function open(name: string): void {
    if (!made.has(name)) made.set(name, section.appendChild(views.get(name)!()));
    made.forEach((view, own) => (view.hidden = own !== name));
    buttons.forEach((button) => (button.ariaPressed = String(button.textContent === name)));
  }
  section
    .querySelector(".result-bar")!
    .prepend(element("div", { className: "views", role: "group", ariaLabel: "Show as" }, ...buttons));
  open(views.has(chosen) ? chosen : "Table");
  return () => removeMap();
}
