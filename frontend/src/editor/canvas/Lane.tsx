import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps, getBezierPath } from "@xyflow/react";
import { Tool } from "../Icon";
import { edit } from "../state/editing";
import { number } from "../state/reading";
import type { Link } from "../types";
import { pinned } from "./adding";

/** There is room between two stages for five characters. */
const SHORT = new Intl.NumberFormat("en-GB", { notation: "compact", maximumSignificantDigits: 3 });

export type LaneEdge = Edge<{ link: Link; count?: number }, "lane">;

export function Lane({ data, selected, ...ends }: EdgeProps<LaneEdge>) {
  const [path, x, y] = getBezierPath(ends);
  const { link, count } = data!;
  return (
    <>
      <BaseEdge path={path} interactionWidth={24} />
      <EdgeLabelRenderer>
        <div className="lane-label" style={{ transform: `translate(-50%, -50%) translate(${x}px, ${y}px)` }}>
          {selected ? (
            <Tool
              icon="close"
              label="Disconnect"
              onClick={() => edit([pinned(), { do: "disconnect", ...link }])}
            />
          ) : (
            // A lane that has a name has its count beside that.
            count !== undefined &&
            !link.lane && <span aria-hidden>{count < 10_000 ? number(count) : SHORT.format(count)}</span>
          )}
        </div>
      </EdgeLabelRenderer>
    </>
  );
}
