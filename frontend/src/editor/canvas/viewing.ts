import { useReactFlow } from "@xyflow/react";
import { type RefObject, useEffect } from "react";
import { useStore } from "../state/store";
import type { StageNode } from "./Stage";

const MARGIN = 20;
/** Any smaller, and names cannot be read. */
const LEGIBLE = 0.58;
/** A little smaller is better than one stage cut off. */
const SQUEEZE = 0.85;

/** Moves the view only when what matters is out of it. Returns a function that shows everything. */
export function useKeptInView(frame: RefObject<HTMLElement | null>, nodes: StageNode[], way?: string[]) {
  const flow = useReactFlow();
  const { within, isWide } = useStore((state) => state);
  const isAutomatic = nodes.every((node) => !node.data.box.position);
  const selected = nodes.filter((node) => node.selected);

  /** All of `wanted` if that can be read, and `needed` in any case. */
  function show(wanted: StageNode[], needed: StageNode[], least = LEGIBLE) {
    if (!frame.current || !wanted.length) return;
    const { clientWidth: width, clientHeight: height } = frame.current;
    const [all, core] = [boundsOf(wanted), boundsOf(needed.length ? needed : wanted.slice(0, 1))];
    const fitting = Math.min((width - 2 * MARGIN) / all.width, (height - 2 * MARGIN) / all.height);
    const zoom = fitting >= least * SQUEEZE ? Math.min(1, fitting) : least;
    const place = (room: number, start: number, size: number, coreStart: number, coreSize: number) => {
      const centred = (from: number, length: number) => room / 2 - (from + length / 2) * zoom;
      if (size * zoom <= room - MARGIN) return centred(start, size);
      const [first, last] = [MARGIN - start * zoom, room - MARGIN - (start + size) * zoom];
      return Math.min(first, Math.max(last, centred(coreStart, coreSize)));
    };
    const x = place(width, all.x, all.width, core.x, core.width);
    void flow.setViewport({ x, y: place(height, all.y, all.height, core.y, core.height), zoom });
  }

  function isInView(node: StageNode) {
    const { x, y, zoom } = flow.getViewport();
    const [left, top] = [x + node.position.x * zoom, y + node.position.y * zoom];
    const { clientWidth = 0, clientHeight = 0 } = frame.current ?? {};
    return (
      left >= 0 && top >= 0 && left + node.width! * zoom <= clientWidth && top + 60 * zoom <= clientHeight
    );
  }

  const isReady = flow.viewportInitialized;
  const arrangement = isAutomatic && nodes.map((node) => [node.position.x, node.position.y]).join();
  useEffect(() => show(nodes, selected), [isReady, within, isWide]);
  useEffect(() => void (arrangement && show(nodes, selected)), [arrangement]);
  useEffect(() => {
    // A stage that was clicked is under the pointer, and must stay there.
    if (!selected.every(isInView) && !frame.current?.matches(":hover")) show(nodes, selected);
  }, [selected.map((node) => node.id).join()]);
  useEffect(() => {
    const passed = nodes.filter((node) => way?.includes(node.id));
    if (!passed.every(isInView)) show(passed, passed.slice(-1), 0.45);
  }, [way?.join()]);
  return () => show(nodes, [], 0.2);
}

function boundsOf(nodes: StageNode[]) {
  const [x, y] = (["x", "y"] as const).map((axis) => Math.min(...nodes.map((node) => node.position[axis])));
  const width = Math.max(...nodes.map((node) => node.position.x + node.width!)) - x;
  return { x, y, width, height: Math.max(...nodes.map((node) => node.position.y + node.height!)) - y };
}
