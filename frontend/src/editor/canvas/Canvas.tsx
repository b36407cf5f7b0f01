import {
  Background,
  type OnConnectEnd,
  type OnNodesChange,
  Panel,
  ReactFlow,
  useReactFlow,
} from "@xyflow/react";
import { useEffect, useMemo, useRef, useState } from "react";
import { Icon, Tool } from "../Icon";
import { openFragment } from "../forms/fragments";
import { tallyOf } from "../state/counting";
import { edit } from "../state/editing";
import { select } from "../state/previewing";
import { isLive, typeOf } from "../state/reading";
import { state as latest, useStore } from "../state/store";
import type { Edit, Point } from "../types";
import { addStage, pinned } from "./adding";
import { edgesOf, nodesOf, wayOf } from "./elements";
import { Lane } from "./Lane";
import { positionsOf, WIDTH } from "./layout";
import { laneOf, Stage, type StageNode } from "./Stage";
import { useKeptInView } from "./viewing";

export const DRAGGED = "application/x-headwater-stage";
const [NODE_TYPES, EDGE_TYPES] = [{ stage: Stage }, { lane: Lane }];
const GRID: Point = [8, 8];
const HELP = {
  "node.a11yDescription.default": "Enter selects it. Then the arrow keys move it, and Delete removes it.",
  "edge.a11yDescription.default": "Enter selects it. Then Delete disconnects it.",
};

export function Canvas() {
  const state = useStore((all) => all);
  const flow = useReactFlow();
  const frame = useRef<HTMLDivElement>(null);
  /** Where stages have been dragged, until the file says so too. */
  const [moved, setMoved] = useState<Record<string, Point>>({});
  const [chosenEdges, setChosenEdges] = useState<string[]>([]);
  const placed = useMemo(() => positionsOf(state.drawing), [state.drawing]);
  const tally = tallyOf(state);
  const nodes = nodesOf(state, new Map([...placed, ...Object.entries(moved)]), tally);
  const edges = edgesOf(state, chosenEdges, tally);
  const showAll = useKeptInView(frame, nodes, wayOf(state)?.stages);
  useEffect(() => setChosenEdges([]), [state.drawing]);

  const onNodesChange: OnNodesChange<StageNode> = (changes) => {
    const picks = changes.getByType("select");
    if (picks.length) select(toggled(latest.selected, picks));
    const moves = changes.getByType("position").filter((change) => change.position);
    if (!moves.length) return;
    const to = Object.fromEntries(moves.map(({ id, position }) => [id, [position!.x, position!.y] as Point]));
    setMoved((held) => ({ ...held, ...to }));
    if (moves.some((change) => change.dragging)) return;
    void edit(() => [pinned(to)], `move ${Object.keys(to)}`).then(() =>
      setMoved((held) => Object.fromEntries(Object.entries(held).filter(([name, at]) => to[name] !== at))),
    );
  };

  function onDrop(event: React.DragEvent) {
    const kind = typeOf(event.dataTransfer.getData(DRAGGED));
    if (!kind) return;
    event.preventDefault();
    const { x, y } = flow.screenToFlowPosition({ x: event.clientX, y: event.clientY }, { snapToGrid: true });
    const under = (event.target as Element).closest<SVGElement>(".react-flow__edge")?.dataset.id;
    void addStage(kind, {
      at: [x - WIDTH / 2, y - 32],
      link: edges.find((edge) => edge.id === under)?.data?.link,
    });
  }

  function onKeyDown(event: React.KeyboardEvent) {
    if (event.key !== "Delete" && event.key !== "Backspace") return;
    const links = edges.filter((edge) => edge.selected && !state.selected.length);
    const stages = nodes.filter((node) => node.selected && node.data.box.type !== "input");
    const edits: Edit[] = [
      ...links.map((edge) => ({ do: "disconnect" as const, ...edge.data!.link })),
      ...stages.map((node) => ({ do: "remove" as const, stage: node.id })),
    ];
    if (edits.length)
      void edit(links.length ? [pinned(), ...edits] : edits).then(() => frame.current?.focus());
  }

  return (
    <div className="canvas" ref={frame} tabIndex={-1} onKeyDown={onKeyDown}>
      <ReactFlow
        aria-label="Canvas"
        nodes={nodes}
        edges={edges}
        nodeTypes={NODE_TYPES}
        edgeTypes={EDGE_TYPES}
        onNodesChange={onNodesChange}
        onEdgesChange={(changes) => setChosenEdges((held) => toggled(held, changes.getByType("select")))}
        onConnect={({ source, sourceHandle, target }) => connect(source, sourceHandle, target)}
        onConnectEnd={onConnectEnd}
        onNodeClick={(_, node) => latest.tab === "run" && select([node.id])}
        onNodeDoubleClick={(_, node) => node.data.box.type === "fragment" && openFragment(node.data.box)}
        onDragOver={(event) => event.dataTransfer.types.includes(DRAGGED) && event.preventDefault()}
        onDrop={onDrop}
        isValidConnection={({ source, target }) => source !== target}
        deleteKeyCode={null}
        panActivationKeyCode={null}
        connectionRadius={60}
        minZoom={0.2}
        maxZoom={1.5}
        snapToGrid
        snapGrid={GRID}
        zoomOnDoubleClick={false}
        forceColorMode="light"
        ariaLabelConfig={HELP}
      >
        <Background gap={16} color="#c3ced4" />
        <Panel position="bottom-left" className="zoom">
          <Tool icon="plus" label="Zoom in" onClick={() => flow.zoomIn()} />
          <Tool icon="minus" label="Zoom out" onClick={() => flow.zoomOut()} />
          <Tool icon="fit" label="Show all" onClick={showAll} />
        </Panel>
        {tally && (
          <Panel position="top-left" className={`badge ${tally.of === "run" ? "info" : ""}`}>
            {tally.of === "sample"
              ? "Counts of the sample"
              : isLive(state)
                ? "Live counts"
                : "Counts of the last run"}
          </Panel>
        )}
      </ReactFlow>
      {!nodes.length && (
        <div className="empty">
          <Icon name={state.drawing.is_yaml ? "layout" : "bad"} />
          <strong>{state.drawing.is_yaml ? "Start with an origin" : "This cannot be drawn"}</strong>
          <p>
            {state.drawing.is_yaml
              ? "Drag one here from the palette, or click it. Each stage that you then click is joined on."
              : "Mend its YAML first."}
          </p>
        </div>
      )}
    </div>
  );
}

function connect(source: string, handle: string | null | undefined, target: string) {
  void edit(() => [pinned(), { do: "connect", source, lane: laneOf(handle), target }]);
}

/** A lane may be let go anywhere on a stage. */
const onConnectEnd: OnConnectEnd = (event, { isValid, fromHandle }) => {
  const { clientX, clientY } = "changedTouches" in event ? event.changedTouches[0] : event;
  const target = document.elementFromPoint(clientX, clientY)?.closest<HTMLElement>(".react-flow__node")
    ?.dataset.id;
  if (!isValid && fromHandle?.type === "source" && target && target !== fromHandle.nodeId)
    connect(fromHandle.nodeId, fromHandle.id, target);
};

function toggled(names: string[], picks: { id: string; selected: boolean }[]) {
  const others = names.filter((name) => !picks.some((pick) => pick.id === name));
  return [...others, ...picks.filter((pick) => pick.selected).map((pick) => pick.id)];
}
