import { ask, messageOf } from "../server";
import type { Run } from "../types";
import { save } from "./editing";
import { isLive, wanting } from "./reading";
import { path, props, say, state, update } from "./store";

const LIVE_MS = 500;
/** Someone else may start it. */
const IDLE_MS = 10_000;

let timer = 0;

async function poll() {
  clearTimeout(timer);
  if (!document.hidden) update({ run: await ask<Run>("GET", `${path}/run`).catch(() => state.run) });
  clearTimeout(timer);
  timer = window.setTimeout(poll, isLive(state) ? LIVE_MS : IDLE_MS);
}

export async function watchRuns() {
  if (!props.has_run) return;
  await poll();
  if (isLive(state) && !state.selected.length) update({ tab: "run" });
}

async function order(what: string, body: object) {
  try {
    await ask("POST", `${path}/${what}`, body);
    update({ notice: "" });
    await poll();
  } catch (error) {
    say(messageOf(error));
  }
}

/** A run is of the saved file, so this saves first. */
export async function start(once = false) {
  update({ tab: "run" });
  if (!(await save())) return;
  if (wanting(state).length) return say(`Give ${wanting(state).join(" and ")} below, to run it.`);
  const given = state.drawing.parameters.filter((own) => state.parameters[own.name]);
  const parameters = Object.fromEntries(given.map((own) => [own.name, state.parameters[own.name]]));
  await order("start", { parameters, once });
}

export const stop = () => order("stop", {});

export async function replay() {
  if (await save()) await order("replay", {});
}
