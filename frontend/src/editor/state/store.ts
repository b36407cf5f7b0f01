import { useSyncExternalStore } from "react";
import { pathOf } from "../server";
import type { Drawing, Preview, Props, RecordId, Run, Saved } from "../types";

export type Tab = "preview" | "record" | "run" | "mistakes";

export interface Moment {
  text: string;
  within: string;
}

export interface State {
  drawing: Drawing;
  saved: Saved;
  past: Moment[];
  future: Moment[];
  /** Changes when a form's own state is out of date: for another stage, or a text changed some other way. */
  epoch: number;
  /** Whether edits are on their way to the server. */
  editing: boolean;
  /** The flow's own fragment that is open. */
  within: string;
  /** The flow in which rows are counted, and where in it the open fragment is used, as in `streets/`. */
  host: string;
  prefix: string;
  parameters: Record<string, string>;
  selected: string[];
  /** Of a selected fragment's stages, the one that is previewed. */
  inner: string;
  record: RecordId | null;
  tab: Tab;
  /** Whether the palette and the settings are put away. */
  isWide: boolean;
  preview: Preview | null;
  previewing: boolean;
  previewError: string;
  run: Run | null;
  /** Why the last thing asked for could not be done. */
  notice: string;
  conflict: string;
}

export const island = document.querySelector<HTMLElement>("[data-island=editor]")!;
// It is JSON twice over, since the page would sort the keys, and the order of settings counts.
export const props: Props = JSON.parse(JSON.parse(island.dataset.props!));
export const path = pathOf(props.kind, props.name);

/** What is kept for as long as the browser's tab is open, so that opening a fragment loses nothing. */
export const kept = {
  get<T>(key: string): T | null {
    return JSON.parse(sessionStorage.getItem(`headwater ${key}`) ?? "null");
  },
  set(key: string, value: unknown) {
    try {
      sessionStorage.setItem(`headwater ${key}`, JSON.stringify(value));
    } catch {
      // It is full, and leaving the page will ask first.
    }
  },
};

const query = new URLSearchParams(location.search);
const firstUse = props.uses.find((use) => use.kind === "flows" && !use.within);
const host = props.kind === "flows" ? props.name : (query.get("flow") ?? firstUse?.name ?? "");
const stage = query.get("stage") ?? firstUse?.stage ?? "";

export let state: State = {
  drawing: props.drawing,
  saved: props.saved,
  past: [],
  future: [],
  epoch: 0,
  editing: false,
  within: "",
  host,
  prefix: props.kind === "fragments" && host ? `${stage}/` : "",
  parameters: kept.get(`parameters ${host}`) ?? props.parameters,
  selected: props.kind === "flows" && stage ? [stage.split("/")[0]] : [],
  inner: "",
  record: null,
  tab: "preview",
  isWide: false,
  preview: null,
  previewing: false,
  previewError: "",
  run: null,
  notice: "",
  conflict: "",
};

const listeners = new Set<() => void>();

export function update(changes: Partial<State>) {
  state = { ...state, ...changes };
  listeners.forEach((listener) => listener());
}

export function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export const useStore = <T>(pick: (state: State) => T) => useSyncExternalStore(subscribe, () => pick(state));

export const say = (notice: string) => update({ notice });
