// The text is the only truth. The server makes each edit to it, in turn, and draws the result.
import { ask, messageOf, Refusal } from "../server";
import type { Drawing, Edit, Saved, Tree } from "../types";
import { holdSampling, refreshPreview } from "./previewing";
import { isUnsaved } from "./reading";
import { kept, type Moment, path, props, say, state, type State, update } from "./store";

const PAUSE_MS = 250;
const MOST_UNDONE = 200;

let queue: Promise<unknown> = Promise.resolve();
let waiting = 0;
let typed: { key: string; timer: number; send: () => void } | null = null;
/** Edits in a row with one key are undone together. */
let lastKey = "";
const renames: { stage: string; to: string }[] = [];

/** Resolves to whether it was done. */
function inTurn(work: () => Promise<void>): Promise<boolean> {
  flush();
  waiting += 1;
  update({ editing: true });
  const done = queue.then(work).then(
    () => true,
    (error) => (say(messageOf(error)), false),
  );
  queue = done.then(() => update({ editing: --waiting > 0 || typed !== null }));
  return done;
}

function flush() {
  const held = typed;
  typed = null;
  clearTimeout(held?.timer);
  held?.send();
}

function afterPause(key: string, send: () => void) {
  if (typed?.key === key) clearTimeout(typed.timer);
  else flush();
  holdSampling();
  typed = { key, send, timer: window.setTimeout(flush, PAUSE_MS) };
  update({ editing: true });
}

const now = (): Moment => ({ text: state.drawing.text, within: state.within });

async function draw(from: Moment, edits: Edit[], also: (drawing: Drawing) => Partial<State>) {
  const parameters = state.parameters;
  const drawing = await ask<Drawing>("POST", `${path}/edit`, { ...from, edits, parameters });
  const selected = state.selected.filter((name) => drawing.stages.some((box) => box.name === name));
  const prefix = props.kind === "flows" && !from.within ? "" : state.prefix;
  update({ drawing, within: from.within, prefix, selected, notice: "", ...also(drawing) });
  keepDraft();
  refreshPreview();
}

function undoable(drawing: Drawing, key = ""): Partial<State> {
  if (drawing.text === state.drawing.text) return {};
  const past = key && key === lastKey ? state.past : [...state.past.slice(-MOST_UNDONE), now()];
  lastKey = key;
  return { past, future: [] };
}

const afresh = () => ({ epoch: state.epoch + 1 });

function keepDraft() {
  kept.set(`draft ${path}`, isUnsaved(state) ? { text: state.drawing.text, saved: state.saved } : null);
}

/** `edits` may be worked out when their turn comes, from the drawing as it then is. */
export function edit(edits: Edit[] | (() => Edit[]), key = "") {
  return inTurn(() => {
    const made = typeof edits === "function" ? edits() : edits;
    return draw(now(), made, (drawing) => ({ ...undoable(drawing, key), ...selectionAfter(made) }));
  });
}

/** A new stage is selected, and one that is renamed stays so, with its form. */
function selectionAfter([first]: Edit[]): Partial<State> {
  if (first?.do === "add") return { selected: [first.stage], ...afresh() };
  if (first?.do !== "rename") return {};
  renames.push(first);
  return { selected: state.selected.map((name) => (name === first.stage ? first.to : name)) };
}

export function typeSetting(stage: string, setting: string, value: Tree) {
  const [key, known] = [`${stage} ${setting}`, renames.length];
  // Its stage may be renamed before its turn comes.
  const name = () =>
    renames.slice(known).reduce((own, { stage: old, to }) => (own === old ? to : own), stage);
  afterPause(key, () => void edit(() => [{ do: "set", stage: name(), setting, value }], key));
}

export function typeText(text: string) {
  const also = (drawing: Drawing) => ({ ...undoable(drawing, "text"), ...afresh() });
  afterPause("text", () => void inTurn(() => draw({ text, within: "" }, [], also)));
}

export function travel(way: "undo" | "redo") {
  return inTurn(async () => {
    const [from, to] = way === "undo" ? (["past", "future"] as const) : (["future", "past"] as const);
    const moment = state[from].at(-1);
    lastKey = "";
    if (!moment) return;
    await draw(moment, [], () => ({
      [from]: state[from].slice(0, -1),
      [to]: [...state[to], now()],
      ...afresh(),
    }));
  });
}

/** One of the flow's own fragments, or with no name the flow. */
export function openWithin(within: string, prefix: string) {
  return inTurn(() => draw({ ...now(), within }, [], () => ({ prefix, selected: [], ...afresh() })));
}

export function setParameters(parameters: Record<string, string>) {
  kept.set(`parameters ${state.host}`, parameters);
  update({ parameters });
  return inTurn(() => draw(now(), [], () => ({})));
}

/** Resolves to whether all is now saved. `over` is the revision of someone else's edit to replace. */
export async function save(over?: string) {
  await inTurn(async () => {
    if (!isUnsaved(state)) return;
    try {
      const revision = over ?? state.saved.revision;
      update({ saved: await ask<Saved>("PUT", path, { text: state.drawing.text, revision }), conflict: "" });
      keepDraft();
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 412)) throw error;
      update({ conflict: error.message });
    }
  });
  return !isUnsaved(state);
}

/** Goes on with `text`, as an edit of `saved`. Undo still brings back the text that was here. */
export function goOnFrom(saved: Saved, text: string) {
  const also = (drawing: Drawing) => ({ ...undoable(drawing), ...afresh(), saved, conflict: "" });
  return inTurn(() => draw({ text, within: "" }, [], also));
}

/** Takes up the changes that were left unsaved in this tab. */
export function resume() {
  const draft = kept.get<{ text: string; saved: Saved }>(`draft ${path}`);
  if (draft && draft.text !== state.saved.text) {
    void goOnFrom(draft.saved, draft.text);
  } else if (JSON.stringify(state.parameters) !== JSON.stringify(props.parameters)) {
    void setParameters(state.parameters);
  }
}

let isLeaving = false;

/** To a page from which the user will come back to these changes. */
export async function visit(address: string) {
  await inTurn(async () => {});
  isLeaving = true;
  location.assign(address);
}

addEventListener("beforeunload", (event) => {
  if (!isLeaving && (isUnsaved(state) || state.editing)) event.preventDefault();
});
