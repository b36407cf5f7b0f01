import { Handle, type NodeProps, Position, useUpdateNodeInternals, type Node } from "@xyflow/react";
import { useEffect } from "react";
import { Icon } from "../Icon";
import { counted, number, takesRows, titleOf, typeOf } from "../state/reading";
import type { Box, Counts, Mistake, Port } from "../types";
import { hasNamedLanes } from "./layout";

export type StageNode = Node<{ box: Box; mistakes: Mistake[]; counts?: Counts }, "stage">;

/** React Flow takes a blank id for none. */
export const handleOf = (lane: string) => `lane ${lane}`;
export const laneOf = (handle?: string | null) => handle?.slice("lane ".length) ?? "";

export function Stage({ id, data: { box, mistakes, counts } }: NodeProps<StageNode>) {
  const measure = useUpdateNodeInternals();
  const lanes = JSON.stringify([box.type, box.ports.map((port) => port.name)]);
  useEffect(() => measure(id), [id, lanes, measure]);
  const about = box.type === "fragment" && box.settings.use ? String(box.settings.use) : titleOf(box);
  const note = typeof box.settings.description === "string" ? box.settings.description : "";
  return (
    <div
      className={`stage is-${typeOf(box.type)?.group ?? "other"} type-${box.type}`}
      title={note || undefined}
    >
      <div className="stage-head">
        {takesRows(box) && <Handle type="target" position={Position.Left} />}
        <span className="glyph">
          <Icon name={box.type} />
        </span>
        <strong title={box.name}>{box.name}</strong>
        <small>{about}</small>
        <p className="stage-counts">
          {counts && box.type !== "input" ? <Tallies box={box} counts={counts} /> : note}
        </p>
        {!hasNamedLanes(box) && box.ports.map((port) => <Outlet key={port.name} port={port} />)}
      </div>
      {hasNamedLanes(box) && (
        <ul className="stage-lanes">
          {box.ports.map((port) => (
            <li key={port.name}>
              <span>{port.name}</span>
              <Outlet port={port} />
            </li>
          ))}
        </ul>
      )}
      {mistakes.length > 0 && (
        <>
          <span className="stage-flag">{mistakes.length}</span>
          <p className="stage-mistake">{mistakes[0].message.replaceAll("`", "")}</p>
        </>
      )}
    </div>
  );
}

function Outlet({ port }: { port: Port }) {
  const kind = port.is_output ? "is-output" : "";
  return <Handle type="source" position={Position.Right} id={handleOf(port.name)} className={kind} />;
}

function Tallies({ box, counts }: { box: Box; counts: Counts }) {
  const { rows_in, written, trashed, rejected } = counts;
  const first = written
    ? `${number(written)} written`
    : trashed && box.type === "trash"
      ? `${number(trashed)} trashed`
      : counted(rows_in, "row");
  return (
    <>
      <span>{first}</span> {rejected > 0 && <span className="is-rejected">{number(rejected)} rejected</span>}
    </>
  );
}
