/** Natural Earth's coasts, which are in the public domain. They come from this server. */

import { feature } from "topojson-client";
import atlas from "world-atlas/land-50m.json?url";

export async function loadLand(): Promise<GeoJSON.GeoJSON> {
  const topology = await (await fetch(atlas)).json();
  const { geometry } = feature(topology, topology.objects.land.geometries[0]) as GeoJSON.Feature;
  const { coordinates } = geometry as GeoJSON.MultiPolygon;
  coordinates.flat().forEach(unwind);
  // One feature for each island, so that a tile need look only at those that it touches.
  const features = coordinates.map((rings): GeoJSON.Feature => ({
    type: "Feature",
    properties: {},
    geometry: { type: "Polygon", coordinates: rings },
  }));
  return { type: "FeatureCollection", features };
}

/** The atlas's rings jump across the antimeridian, which on a flat map is a line round the world. */
function unwind(ring: GeoJSON.Position[]): void {
  for (let at = 1; at < ring.length; at++)
    ring[at][0] -= 360 * Math.round((ring[at][0] - ring[at - 1][0]) / 360);
  const turns = Math.round(ring.reduce((sum, [x]) => sum + x, 0) / ring.length / 360);
  for (const point of ring) point[0] -= 360 * turns;
}
