// The state as React Flow's nodes and edges.
import type { Tally } from "../state/counting";
import { counted, isIn, isLive, laneName, mistakesOf, titleOf, toneOf } from "../state/reading";
import type { State } from "../state/store";
import type { Link, Point } from "../types";
import type { LaneEdge } from "./Lane";
import { heightOf, WIDTH } from "./layout";
import { handleOf, type StageNode } from "./Stage";

const classes = (all: Record<string, unknown>) =>
  Object.keys(all)
    .filter((name) => all[name])
    .join(" ");

/** The stages that the followed record passes, and the lanes by which it leaves each. */
export function wayOf({ tab, preview, prefix, drawing }: State) {
  if (tab !== "record" || !preview?.journey) return null;
  const steps = preview.journey.steps;
  const passed = steps.flatMap((step) =>
    step.rows.filter((row) => row.fate === "passed").map((row) => laneName(step.stage, row.detail)),
  );
  const boxes = drawing.stages.filter((box) =>
    steps.some((step) =>
      box.type === "input" ? step.stage.startsWith(prefix) : isIn(step.stage, prefix + box.name),
    ),
  );
  const takes = ({ source, lane }: Link) =>
    boxes.some(
      (box) =>
        box.name === source &&
        (box.type === "input" ||
          box.ports.some(
            (port) => port.name === lane && port.lanes.some((own) => passed.includes(prefix + own)),
          )),
    );
  return { stages: boxes.map((box) => box.name), takes };
}

export function nodesOf(state: State, positions: Map<string, Point>, tally: Tally | null): StageNode[] {
  const [all, way] = [mistakesOf(state), wayOf(state)];
  return state.drawing.stages.map((box) => {
    const [x, y] = positions.get(box.name)!;
    const mistakes = all.filter((mistake) => isIn(mistake.stage, box.name));
    const size = { width: WIDTH, height: heightOf(box) };
    return {
      id: box.name,
      type: "stage",
      position: { x, y },
      ...size,
      measured: size,
      selected: state.selected.includes(box.name),
      data: { box, mistakes, tally },
      className: classes({
        [`has-mistake ${toneOf(mistakes)}`]: mistakes.length,
        "on-way": way?.stages.includes(box.name),
      }),
      ariaLabel: `${box.name}, ${titleOf(box)}${mistakes.length ? `, ${counted(mistakes.length, "mistake")}` : ""}`,
      domAttributes: { "aria-roledescription": "stage" },
    };
  });
}

export function edgesOf(state: State, selected: string[], tally: Tally | null): LaneEdge[] {
  const way = wayOf(state);
  return state.drawing.links.map((link) => {
    const [id, count] = [`${laneName(link.source, link.lane)} to ${link.target}`, tally?.link(link)];
    return {
      id,
      type: "lane",
      source: link.source,
      sourceHandle: handleOf(link.lane),
      target: link.target,
      selected: selected.includes(id),
      data: { link, count },
      className: classes({
        "on-way": way?.takes(link),
        flowing: isLive(state) && tally?.of === "run" && count,
      }),
      ariaLabel: count === undefined ? id : `${id}, ${counted(count, "row")}`,
      domAttributes: { "aria-roledescription": "lane" },
    };
  });
}
