import type { ExpressionSpecification, LayerSpecification } from "maplibre-gl";
import type { Bounds } from "./props";

const isA = (kind: string): ExpressionSpecification => [
  "in",
  ["geometry-type"],
  ["literal", [kind, `Multi${kind}`]],
];
/** Where two series have a point in one place, both can be seen. */
const NESTED: ExpressionSpecification = ["match", ["get", "series"], 1, 8, 2, 4.5, 6];
const crowd: ExpressionSpecification = ["log10", ["get", "count"]];

function bySeries(): ExpressionSpecification {
  const style = getComputedStyle(document.documentElement);
  const of = (series: number) => style.getPropertyValue(`--series-${series}`);
  return ["match", ["get", "series"], 2, of(2), 3, of(3), 4, of(4), 5, of(5), of(1)];
}

/** In tiles, a point may stand for many rows, and is then larger and darker. */
export function layersOf(source: string, tiled: boolean): LayerSpecification[] {
  const color = bySeries();
  const from = { source, ...(tiled && { "source-layer": "rows" }) };
  const near = (radius: number): ExpressionSpecification => [
    "interpolate",
    ["linear"],
    crowd,
    ...[0, radius, 2, radius + 1.5, 6, radius + 7],
  ];
  return [
    {
      ...from,
      id: `${source}-areas`,
      type: "fill",
      filter: isA("Polygon"),
      paint: { "fill-color": color, "fill-opacity": 0.25 },
    },
    {
      ...from,
      id: `${source}-lines`,
      type: "line",
      filter: ["!", isA("Point")],
      layout: { "line-join": "round" },
      paint: { "line-color": color, "line-width": ["case", isA("Polygon"), 1.3, 2.5] },
    },
    {
      ...from,
      id: `${source}-points`,
      type: "circle",
      filter: isA("Point"),
      paint: {
        "circle-radius": tiled ? ["interpolate", ["linear"], ["zoom"], 9, near(3), 15, near(5)] : NESTED,
        "circle-color": tiled
          ? ["interpolate", ["linear"], crowd, 0, "#2f9db1", 1, color, 3, "#0d2832"]
          : color,
        "circle-stroke-color": "#fff",
        "circle-stroke-width": tiled ? 0.6 : 1.5,
      },
    },
  ];
}

export function boundsOf(whole?: GeoJSON.GeoJSON): Bounds | null {
  const box: Bounds = [Infinity, Infinity, -Infinity, -Infinity];
  const widen = (coordinates: unknown[]): void => {
    const [x, y] = coordinates;
    if (typeof x !== "number" || typeof y !== "number") return (coordinates as unknown[][]).forEach(widen);
    box.splice(0, 4, Math.min(box[0], x), Math.min(box[1], y), Math.max(box[2], x), Math.max(box[3], y));
  };
  const visit = (shape: GeoJSON.GeoJSON | null): void => {
    if (!shape) return;
    if (shape.type === "FeatureCollection") shape.features.forEach(visit);
    else if (shape.type === "Feature") visit(shape.geometry);
    else if (shape.type === "GeometryCollection") shape.geometries.forEach(visit);
    else widen(shape.coordinates);
  };
  visit(whole ?? null);
  return box[0] <= box[2] ? box : null;
}
