// The numbers on the canvas: a run's, or else the sample's.
import type { Box, Counts, Link, Port } from "../types";
import { boxOf, isFragment, isIn, isLive, stagesIn } from "./reading";
import type { State } from "./store";

export interface Tally {
  of: "run" | "sample";
  box: (box: Box) => Counts | undefined;
  port: (port: Port) => number | undefined;
  link: (link: Link) => number | undefined;
}

export function tallyOf(state: State): Tally | null {
  const { run, preview, prefix, drawing } = state;
  const isRun = run?.id != null && !isFragment(state) && (isLive(state) || state.tab === "run");
  if (!isRun && !preview?.sampled_at) return null;
  const stages = isRun ? run.stages : preview!.counts;
  const lanes = new Map(Object.entries(isRun ? run.lanes : preview!.lanes));

  const port = (own?: Port) => sum(own?.lanes.map((lane) => lanes.get(prefix + lane)));

  function link({ source, lane, target }: Link) {
    const box = boxOf(state, source);
    if (box?.type === "input") {
      const isAlone = drawing.links.filter((own) => own.target === target).length === 1;
      return isAlone ? stages[prefix + stagesIn(state, target)[0]]?.rows_in : undefined;
    }
    return port(box?.ports.find((own) => own.name === lane));
  }

  function box({ name, type }: Box) {
    if (type !== "fragment") return stages[prefix + name];
    const inner = Object.keys(stages).filter((stage) => isIn(stage, prefix + name));
    const total = (count: keyof Counts) => sum(inner.map((stage) => stages[stage][count])) ?? 0;
    const origins = stagesIn(state, name).filter((stage) => !drawing.wiring[stage].length);
    const read = origins.map((stage) => stages[prefix + stage]?.rows_in);
    const rows_in = sum([...read, ...drawing.links.filter((own) => own.target === name).map(link)]);
    if (rows_in === undefined || !inner.length) return undefined;
    return {
      rows_in,
      rows_out: 0,
      written: total("written"),
      trashed: total("trashed"),
      rejected: total("rejected"),
    };
  }

  return { of: isRun ? "run" : "sample", box, port, link };
}

function sum(counts: (number | undefined)[] = [undefined]) {
  return counts.includes(undefined) ? undefined : (counts as number[]).reduce((all, own) => all + own, 0);
}
