/** What lies under the data: the configured base map, or else coasts and a grid. */

import type {
  ExpressionSpecification,
  GeoJSONSource,
  Map as MapLibre,
  SourceSpecification,
  StyleSpecification,
} from "maplibre-gl";
import { loadLand } from "./land";

const configured = document.querySelector<HTMLMetaElement>('meta[name="base-map"]');
export const attribution = configured?.dataset.attribution;
const STEPS = [30, 10, 5, 2, 1].flatMap((step) => [1, 0.1, 0.01, 0.001, 0.0001].map((unit) => step * unit));

const [LAND, SEA] = ["#f3f5f2", "#d8e8ee"];
/** Any closer, and the outlines would put things on the wrong side of a coast. */
const [FADING, GONE] = [7.5, 9];
const NOTHING: SourceSpecification = { type: "geojson", data: { type: "FeatureCollection", features: [] } };
const byZoom = <T extends string | number>(far: T, near: T): ExpressionSpecification => [
  "interpolate",
  ["linear"],
  ["zoom"],
  ...[FADING, far, GONE, near],
];
const withLand = new WeakSet<MapLibre>();

export const PLAIN: StyleSpecification = {
  version: 8,
  sources: { grid: NOTHING, land: NOTHING },
  layers: [
    { id: "paper", type: "background", paint: { "background-color": byZoom(SEA, LAND) } },
    { id: "land", type: "fill", source: "land", maxzoom: GONE, paint: { "fill-color": LAND } },
    {
      id: "coasts",
      type: "line",
      source: "land",
      maxzoom: GONE,
      paint: { "line-color": "#a9bec6", "line-width": 0.7, "line-opacity": byZoom(1, 0) },
    },
    { id: "grid", type: "line", source: "grid", minzoom: FADING, paint: { "line-color": "#dde4e2" } },
  ],
};

export function groundStyle(): StyleSpecification | string {
  if (!configured) return PLAIN;
  if (!configured.content.includes("{z}")) return configured.content;
  return {
    version: 8,
    sources: { base: { type: "raster", tiles: [configured.content], tileSize: 256, maxzoom: 19 } },
    layers: [PLAIN.layers[0], { id: "base", type: "raster", source: "base" }],
  };
}

export function drawGround(map: MapLibre): void {
  drawGrid(map);
  const land = map.getSource<GeoJSONSource>("land");
  if (!land || map.getZoom() >= GONE || withLand.has(map)) return;
  withLand.add(map);
  loadLand().then(
    (found) => land.setData(found),
    () => withLand.delete(map),
  );
}

/** Lines about a hundred pixels apart, over the view and as much again around it. */
function drawGrid(map: MapLibre): void {
  const source = map.getSource<GeoJSONSource>("grid");
  if (!source) return;
  const [[west, south], [east, north]] = map.getBounds().toArray();
  const step = Math.min(30, ...STEPS.filter((own) => own >= 70 / 2 ** map.getZoom()));
  const [left, right] = [Math.max(2 * west - east, -180), Math.min(2 * east - west, 180)];
  const [bottom, top] = [Math.max(2 * south - north, -85), Math.min(2 * north - south, 85)];
  const between = (from: number, to: number) =>
    Array.from({ length: (to - from) / step + 1 }, (_, n) => (Math.ceil(from / step) + n) * step);
  const line = (x1: number, y1: number, x2: number, y2: number) => [
    [x1, y1],
    [x2, y2],
  ];
  void source.setData({
    type: "MultiLineString",
    coordinates: [
      ...between(left, right).map((x) => line(x, bottom, x, top)),
      ...between(bottom, top).flatMap((y) => (y < 90 ? [line(left, y, right, y)] : [])),
    ],
  });
}
