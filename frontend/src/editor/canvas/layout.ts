import { Graph, layout } from "@dagrejs/dagre";
import type { Box, Drawing, Point } from "../types";

// As in canvas.css.
export const WIDTH = 164;
const HEAD = 74;
const LANE = 24;
const GAP = { across: 56, down: 40 };

export const hasNamedLanes = (box: Box) => box.ports.some((port) => port.name);

export const heightOf = (box: Box) => HEAD + (hasNamedLanes(box) ? box.ports.length * LANE + 5 : 0);

/** Where the file says, or else from left to right. */
export function positionsOf(drawing: Drawing): Map<string, Point> {
  if (drawing.stages.every((box) => !box.position)) return automatic(drawing);
  const placed = new Map(drawing.stages.flatMap((box) => (box.position ? [[box.name, box.position]] : [])));
  for (const box of drawing.stages.filter((own) => !own.position)) {
    const source = placed.get(drawing.links.find((link) => link.target === box.name)?.source ?? "");
    const [x, top] = source ? [source[0] + WIDTH + GAP.across, source[1]] : [...placed.values()][0];
    const overlaps = (other: Box, y: number) => {
      const at = placed.get(other.name);
      return at && Math.abs(at[0] - x) < WIDTH && y < at[1] + heightOf(other) && at[1] < y + heightOf(box);
    };
    let y = top;
    while (drawing.stages.some((other) => overlaps(other, y))) y += HEAD + GAP.down;
    placed.set(box.name, [x, y]);
  }
  return placed;
}

function automatic({ stages, links }: Drawing): Map<string, Point> {
  const graph = new Graph().setGraph({ rankdir: "LR", ranksep: GAP.across, nodesep: GAP.down });
  const ids = new Map(stages.map((box, at) => [box.name, `stage ${at}`]));
  for (const box of stages) graph.setNode(ids.get(box.name)!, { width: WIDTH, height: heightOf(box) });
  // In the order of their lanes, and left in it, so that those of a selector do not cross.
  for (const box of stages)
    for (const port of box.ports)
      for (const link of links.filter((own) => own.source === box.name && own.lane === port.name))
        graph.setEdge(ids.get(link.source)!, ids.get(link.target)!, {});
  layout(graph, { disableOptimalOrderHeuristic: true });
  return new Map(
    stages.map((box) => {
      const { x, y } = graph.node(ids.get(box.name)!);
      return [box.name, [Math.round(x - WIDTH / 2), Math.round(y - heightOf(box) / 2)]];
    }),
  );
}
