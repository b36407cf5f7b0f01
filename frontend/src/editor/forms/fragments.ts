import { pathOf } from "../server";
import { openWithin, visit } from "../state/editing";
import { state } from "../state/store";
import type { Box } from "../types";

/** As this stage uses it, so that it is previewed with this stage's rows. */
export function openFragment(box: Box) {
  const [name, stage] = [String(box.settings.use ?? ""), state.prefix + box.name];
  if (state.drawing.fragments.includes(name)) return openWithin(name, `${stage}/`);
  const query = state.host ? `?${new URLSearchParams({ flow: state.host, stage })}` : "";
  if (name) return visit(pathOf("fragments", name) + query);
}
