// What follows from the state.
import type { Box, Mistake } from "../types";
import { props, type State } from "./store";

export const typeOf = (type: string) => props.palette.find((own) => own.type === type);

const TITLES = new Map([
  ["input", "Rows from the flow"],
  ["untranslated", "Not translated"],
  ["", "No type"],
]);

export const titleOf = ({ type }: Box) => typeOf(type)?.title ?? TITLES.get(type) ?? type;

export const takesRows = (box: Box) => box.type !== "input" && typeOf(box.type)?.group !== "origin";

export const boxOf = (state: State, name: string) => state.drawing.stages.find((box) => box.name === name);

export const selectedBox = (state: State) =>
  state.selected.length === 1 ? boxOf(state, state.selected[0]) : undefined;

export const isFragment = (state: State) => props.kind === "fragments" || state.within !== "";

export const isUnsaved = (state: State) => state.drawing.text !== state.saved.text;

export const isLive = ({ run }: State) =>
  run !== null &&
  (run.job?.status === "due" ||
    run.job?.status === "running" ||
    (run.id !== null && (run.status === "running" || run.status === "waiting")));

/** Whether `stage` is `name`, or is in the fragment that `name` uses. */
export const isIn = (stage: string, name: string) => stage === name || stage.startsWith(`${name}/`);

/** With fragments opened. */
export const stagesIn = (state: State, name: string) =>
  Object.keys(state.drawing.wiring).filter((stage) => isIn(stage, name));

/** The stage to preview, as the whole flow names it. */
export function previewed(state: State): string {
  const box = selectedBox(state);
  const stages = box && box.type !== "input" ? stagesIn(state, box.name) : [];
  return stages.length ? state.prefix + (stages.includes(state.inner) ? state.inner : stages[0]) : "";
}

/** Those in the text, and those that showed with sample rows. */
export function mistakesOf({ drawing, preview, prefix }: State): Mistake[] {
  const tried = (preview?.mistakes ?? [])
    .filter((mistake) => mistake.stage.startsWith(prefix))
    .map((mistake) => ({ ...mistake, stage: mistake.stage.slice(prefix.length) }));
  return [...drawing.mistakes, ...tried].toSorted((one, other) => +one.is_loose - +other.is_loose);
}

/** What is only not yet connected needs no alarm. */
export const toneOf = (mistakes: Mistake[]) => (mistakes.every((own) => own.is_loose) ? "warn" : "bad");

export const wanting = ({ drawing, parameters }: State) =>
  drawing.parameters.filter((own) => own.default === null && !parameters[own.name]).map((own) => own.name);

export const laneName = (stage: string, lane: string) => (lane ? `${stage}.${lane}` : stage);

export const number = (value: number) =>
  value.toLocaleString("en-GB", { maximumFractionDigits: value < 10 ? 1 : 0 });

export const counted = (count: number, noun: string) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
