/** What a click on a feature, or Enter in the middle of the map, does. */

import { Popup, type LngLat, type MapGeoJSONFeature, type Map as MapLibre } from "maplibre-gl";
import { element } from "./element";
import type { MapProps } from "./props";

const MOST_FEATURES = 4;
const MOST_FIELDS = 6;
const CLOSEST = 19;
const UNSHOWN = ["entity", "name", "prefix", "point", "organisation-entity", "quality", "series"];

export function enablePicking(map: MapLibre, layers: string[], props: MapProps): void {
  const popup = new Popup({ maxWidth: "20rem" });
  const around = (place: LngLat, reach: number) => {
    const middle = map.project(place);
    const corner = (by: number): [number, number] => [middle.x + by, middle.y + by];
    const found = map.queryRenderedFeatures([corner(-reach), corner(reach)], { layers });
    return found.filter((feature) => Object.keys(feature.properties).length);
  };

  async function pick(place: LngLat, reach: number): Promise<void> {
    const found = around(place, reach);
    if (!found.length) return;
    if (props.tiles && found.some((own) => own.properties.count > 1) && map.getZoom() < CLOSEST) {
      map.easeTo({ center: place, zoom: map.getZoom() + 2 });
      return;
    }
    // A feature comes once for each layer and tile that draws it.
    const distinct = [...new Map(found.map((own) => [JSON.stringify(own.properties), own])).values()];
    const shown = distinct.slice(0, MOST_FEATURES);
    const cards = await Promise.all(shown.map((own) => card(own, props)));
    const total = distinct.reduce((sum, own) => sum + (props.tiles ? own.properties.count : 1), 0);
    if (total > shown.length) {
      cards.push(
        element("p", { className: "muted" }, `And ${(total - shown.length).toLocaleString()} more here.`),
      );
    }
    popup
      .setLngLat(place)
      .setDOMContent(element("div", { className: "picked" }, ...cards))
      .addTo(map);
  }

  const canvas = map.getCanvas();
  map.on("click", (event) => void pick(event.lngLat, 5));
  map.on("mousemove", (event) => {
    if (!map.isMoving()) canvas.style.cursor = around(event.lngLat, 5).length ? "pointer" : "";
  });
  canvas.addEventListener("keydown", (event) => event.key === "Enter" && void pick(map.getCenter(), 50));
  map.getContainer().addEventListener("keydown", (event) => {
    if (event.key === "Escape" && popup.isOpen()) {
      popup.remove();
      canvas.focus();
    }
  });
}

async function card(feature: MapGeoJSONFeature, props: MapProps): Promise<HTMLElement> {
  let values: Record<string, unknown> = feature.properties;
  if (props.features) {
    const response = await fetch(props.features + encodeURIComponent(String(values.id))).catch(() => null);
    if (!response?.ok) return element("p", {}, "This could not be loaded. Reload the page and try again.");
    values = (await response.json()).properties;
  }
  const entity = props.dataset ? feature.properties.id : props.tiles ? null : values.entity;
  const title = String(values.name ?? values.reference ?? (entity ? `Entity ${entity}` : ""));
  const choice = props.dataset ? `?dataset=${encodeURIComponent(props.dataset)}` : "";
  const href = `/entity/${encodeURIComponent(String(entity))}${choice}`;
  const fields = Object.entries(values)
    .filter(([name, value]) => value !== null && !UNSHOWN.includes(name))
    .slice(0, MOST_FIELDS)
    .flatMap(([name, value]) => [
      element("dt", {}, name),
      element("dd", {}, typeof value === "object" ? JSON.stringify(value) : String(value)),
    ]);
  const heading = element("strong", {}, entity ? element("a", { href }, title) : title);
  return element("div", {}, heading, element("dl", { className: "facts" }, ...fields));
}
