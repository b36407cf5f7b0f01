import { Handle, type NodeProps, Position, useUpdateNodeInternals, type Node } from "@xyflow/react";
import { useEffect } from "react";
import { Icon } from "../Icon";
import type { Tally } from "../state/counting";
import { counted, number, takesRows, titleOf, typeOf } from "../state/reading";
import type { Box, Mistake, Port } from "../types";
import { hasNamedLanes } from "./layout";

export type StageNode = Node<{ box: Box; mistakes: Mistake[]; tally: Tally | null }, "stage">;

/** React Flow takes a blank id for none. */
export const handleOf = (lane: string) => `lane ${lane}`;
export const laneOf = (handle?: string | null) => handle?.slice("lane ".length) ?? "";

export function Stage({ id, data: { box, mistakes, tally } }: NodeProps<StageNode>) {
  const measure = useUpdateNodeInternals();
  const lanes = JSON.stringify([box.type, box.ports.map((port) => port.name)]);
  useEffect(() => measure(id), [id, lanes, measure]);
  const about = box.type === "fragment" && box.settings.use ? String(box.settings.use) : titleOf(box);
  const rejected = tally?.box(box)?.rejected;
  const note = typeof box.settings.description === "string" ? box.settings.description : "";
  return (
    <div
      className={`stage is-${typeOf(box.type)?.group ?? "other"} type-${box.type}`}
      title={note || undefined}
    >
      {takesRows(box) && <Handle type="target" position={Position.Left} />}
      <div className="stage-head">
        <span className="glyph">
          <Icon name={box.type} />
        </span>
        <strong title={box.name}>{box.name}</strong>
        {rejected ? (
          <small className="is-rejected">{number(rejected)} rejected</small>
        ) : (
          <small>{about}</small>
        )}
        <p className="stage-counts">
          {tally && box.type !== "input" ? <Tallies box={box} tally={tally} /> : note}
        </p>
        {!hasNamedLanes(box) && box.ports.map((port) => <Outlet key={port.name} port={port} />)}
      </div>
      {hasNamedLanes(box) && (
        <ul className="stage-lanes">
          {box.ports.map((port) => (
            <li key={port.name}>
              <span>{port.name}</span> <b>{tally?.port(port)?.toLocaleString("en-GB")}</b>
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

function Tallies({ box, tally }: { box: Box; tally: Tally }) {
  const counts = tally.box(box);
  if (!counts) return null;
  const { rows_in, written, trashed } = counts;
  const words = written
    ? `${number(written)} ${tally.of === "run" ? "written" : "to write"}`
    : trashed && box.type === "trash"
      ? `${number(trashed)} trashed`
      : counted(rows_in, "row");
  return <span>{words}</span>;
}
