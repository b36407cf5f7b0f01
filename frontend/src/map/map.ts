import { Map as MapLibre, NavigationControl, ScaleControl, setWorkerUrl } from "maplibre-gl";
import workerUrl from "maplibre-gl/dist/maplibre-gl-worker.mjs?worker&url";
import "maplibre-gl/dist/maplibre-gl.css";
import { element, notice } from "./element";
import { PLAIN, attribution, drawGround, groundStyle } from "./ground";
import { boundsOf, layersOf } from "./layers";
import "./map.css";
import { enablePicking } from "./picking";
import type { MapProps } from "./props";

setWorkerUrl(workerUrl);

/** Fills `host` with a map, and returns what removes it. Its frame has data-ready once all is drawn. */
export function showMap(host: HTMLElement, props: MapProps): () => void {
  const frame = element("div", { className: "map" });
  const fallback = [...host.children];
  host.replaceChildren(frame);
  let map: MapLibre;
  try {
    map = open(frame, props, props.bounds ?? boundsOf(props.geojson));
  } catch {
    host.replaceChildren(notice("This browser cannot draw the map, which needs WebGL.", "info"), ...fallback);
    return () => {};
  }

  let styled = false;
  map.once("style.load", () => {
    styled = true;
    map.addSource(
      "rows",
      props.tiles
        ? { type: "vector", tiles: [location.origin + props.tiles], maxzoom: 18 }
        : { type: "geojson", data: props.geojson! },
    );
    const layers = layersOf("rows", Boolean(props.tiles));
    layers.forEach((layer) => map.addLayer(layer));
    const names = layers.map((layer) => layer.id);
    enablePicking(map, names, props);
    drawGround(map);
  });
  map.on("error", (event) => {
    // The data must show even when the base map's host is down.
    if (!styled) map.setStyle(PLAIN, { diff: false });
    else if ("sourceId" in event && event.sourceId === "rows" && !host.querySelector(".notice")) {
      host.prepend(notice("Part of the map could not be loaded. Reload the page to try again."));
    }
  });
  map.on("movestart", () => delete frame.dataset.ready);
  map.on("moveend", () => drawGround(map));
  map.on("idle", () => (frame.dataset.ready = ""));
  frame.append(position(map));
  return () => map.remove();
}

function open(frame: HTMLElement, props: MapProps, bounds: MapProps["bounds"]): MapLibre {
  const within = (latitude: number) => Math.max(-85, Math.min(85, latitude));
  const map = new MapLibre({
    container: frame,
    style: groundStyle(),
    bounds: bounds ? [bounds[0], within(bounds[1]), bounds[2], within(bounds[3])] : undefined,
    fitBoundsOptions: { padding: 40, maxZoom: 17 },
    // A whole page's map can be linked to. One among other things must let the page scroll.
    hash: Boolean(props.tiles),
    cooperativeGestures: !props.tiles,
    attributionControl: { customAttribution: attribution },
    dragRotate: false,
    touchPitch: false,
    renderWorldCopies: false,
    locale: {
      "Map.Title": `${props.label ?? "Map"}. Arrow keys move it, and Enter shows what is in the middle.`,
    },
  });
  map.touchZoomRotate.disableRotation();
  map.keyboard.disableRotation();
  map.addControl(new NavigationControl({ showCompass: false }));
  map.addControl(new ScaleControl());
  return map;
}

/** Says where the middle is, which without a base map nothing else does. */
function position(map: MapLibre): HTMLElement {
  const shown = element("p", { className: "map-position" });
  const update = () => {
    const { lng, lat } = map.getCenter();
    const degrees = (value: number) => Math.abs(value).toFixed(Math.min(5, 1 + map.getZoom() / 4));
    shown.textContent = `${degrees(lat)}° ${lat < 0 ? "S" : "N"}, ${degrees(lng)}° ${lng < 0 ? "W" : "E"}`;
  };
  map.on("move", update);
  update();
  return shown;
}
