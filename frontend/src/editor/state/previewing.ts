import { ask, messageOf, pathOf } from "../server";
import type { Preview, RecordId } from "../types";
import { previewed } from "./reading";
import { kept, path, props, state, type State, update } from "./store";

/** An origin is asked on a click and never on a keystroke, which may have left half an address. */
let asking: "none" | "new" | "all" = "none";
let isDue = false;

export function holdSampling() {
  asking = "none";
}

/** One request at a time, and then one more if anything has changed meanwhile. */
export async function refreshPreview(wanted?: "new" | "all") {
  asking = wanted ?? asking;
  isDue = state.drawing.is_yaml && state.host !== "";
  if (state.previewing) return;
  while (isDue) {
    const hostText = kept.get<{ text: string }>(`draft ${pathOf("flows", state.host)}`)?.text;
    const host = props.kind === "fragments" ? { name: state.host, text: hostText } : null;
    const { drawing, parameters, record } = state;
    const body = { text: drawing.text, parameters, host, record, asking, stage: previewed(state) };
    [isDue, asking] = [false, "none"];
    update({ previewing: true });
    try {
      update({ preview: await ask<Preview>("POST", `${path}/preview`, body), previewError: "" });
    } catch (error) {
      update({ preview: null, previewError: messageOf(error) });
    }
  }
  update({ previewing: false });
}

function look(changes: Partial<State>) {
  update(changes);
  void refreshPreview("new");
}

export function select(selected: string[], inner = "") {
  const epoch = state.epoch + Number(selected.join() !== state.selected.join());
  if (selected.length !== 1) update({ selected, epoch });
  else look({ selected, epoch, inner, tab: state.tab === "run" ? "preview" : state.tab });
}

export const follow = (record: RecordId) => look({ record, tab: "record" });

export const tryWithin = (prefix: string) => look({ prefix, record: null });
