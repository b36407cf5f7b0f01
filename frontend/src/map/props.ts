export type Bounds = [west: number, south: number, east: number, north: number];

/** What a page gives the island: `tiles` or `geojson`. */
export interface MapProps {
  label?: string;
  /** A path with {z}/{x}/{y}. */
  tiles?: string;
  bounds?: Bounds | null;
  /** The path that, with a tile's `id` after it, gives that feature. */
  features?: string;
  /** Set where the features are this dataset's entities. */
  dataset?: string | null;
  /** A click shows a feature's properties, and leads to its `entity`. Its `series`, 1 to 5, is its colour. */
  geojson?: GeoJSON.GeoJSON;
}
