import { showMap } from "./map";

for (const island of document.querySelectorAll<HTMLElement>('[data-island="map"]')) {
  showMap(island, JSON.parse(island.dataset.props ?? "{}"));
}
