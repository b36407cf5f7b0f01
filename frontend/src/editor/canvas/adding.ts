import { edit } from "../state/editing";
import { refreshPreview } from "../state/previewing";
import { boxOf, selectedBox } from "../state/reading";
import { props, state } from "../state/store";
import type { Box, Edit, Link, Point, StageType } from "../types";
import { positionsOf } from "./layout";

/** Holds every stage where it is now, and these where they have been put. */
export function pinned(moved: Record<string, Point> = {}): Edit {
  const all = [...positionsOf(state.drawing), ...Object.entries(moved)];
  return {
    do: "move",
    positions: Object.fromEntries(all.map(([name, at]) => [name, at.map(Math.round) as Point])),
  };
}

export function freeName(stem: string) {
  let name = stem;
  for (let count = 2; boxOf(state, name); count++) name = `${stem}-${count}`;
  return name;
}

/** A lane that leads nowhere yet: the selected stage's if it has one. A trash takes the last of several. */
function following(kind: StageType) {
  const { stages, links } = state.drawing;
  const takers = (box: Box, lane: string) =>
    links.filter((link) => link.source === box.name && link.lane === lane).map((link) => link.target);
  const open = (box: Box) => box.ports.filter((port) => !takers(box, port.name).length);
  const selected = selectedBox(state);
  const source = selected?.ports.length ? selected : stages.findLast((box) => open(box).length);
  if (!source || kind.group === "origin") return {};
  const lanes = open(source).length ? open(source) : source.ports;
  const lane = lanes.at(kind.type === "trash" ? -1 : 0)!.name;
  return { source: source.name, lane, targets: takers(source, lane) };
}

/** After the selected stage, or where it was dropped, which may be on a link. */
export async function addStage(kind: StageType, dropped?: { at: Point; link?: Link }) {
  await edit(() => {
    const stage = freeName(kind.type);
    const settings = kind.type === "table" && props.kind === "flows" ? { table: props.name } : kind.start;
    const add = { do: "add", stage, type: kind.type, settings } as const;
    if (!dropped) return [{ ...add, ...following(kind) }];
    const link = kind.group === "origin" ? undefined : dropped.link;
    const joined = link && { source: link.source, lane: link.lane, targets: [link.target] };
    return [{ ...add, ...joined }, pinned({ [stage]: dropped.at })];
  });
  await refreshPreview("new");
}
