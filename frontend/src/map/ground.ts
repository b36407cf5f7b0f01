/** What lies under the data: the configured base map, or else a grid of meridians and parallels. */

import type { GeoJSONSource, Map as MapLibre, StyleSpecification } from "maplibre-gl";

const configured = document.querySelector<HTMLMetaElement>('meta[name="base-map"]');
export const attribution = configured?.dataset.attribution;
const STEPS = [30, 10, 5, 2, 1].flatMap((step) => [1, 0.1, 0.01, 0.001, 0.0001].map((unit) => step * unit));

export const PLAIN: StyleSpecification = {
  version: 8,
  sources: { grid: { type: "geojson", data: { type: "FeatureCollection", features: [] } } },
  layers: [
    { id: "paper", type: "background", paint: { "background-color": "#eef3f4" } },
    { id: "grid", type: "line", source: "grid", paint: { "line-color": "#d9e3e6" } },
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

/** Lines about a hundred pixels apart, over the view and as much again around it. */
export function drawGrid(map: MapLibre): void {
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
