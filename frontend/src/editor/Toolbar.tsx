import { statusOf } from "./dock/RunTab";
import { Icon, Tool } from "./Icon";
import { pathOf } from "./server";
import { edit, openWithin, save, travel, visit } from "./state/editing";
import { isFragment, isLive, isUnsaved } from "./state/reading";
import { start, stop } from "./state/running";
import { props, update, useStore } from "./state/store";

export function Toolbar({ isYaml, setYaml }: { isYaml: boolean; setYaml: (shown: boolean) => void }) {
  const state = useStore((all) => all);
  const { run, host, within, prefix } = state;
  const [live, unsaved] = [isLive(state), isUnsaved(state)];
  const status = run && statusOf(run, live);
  const back = () =>
    within
      ? openWithin("", "")
      : visit(`${pathOf("flows", host)}?${new URLSearchParams({ stage: prefix.slice(0, -1) })}`);
  return (
    <div className="toolbar">
      {isFragment(state) && host && (
        <button className="button small" onClick={back}>
          ← Back to {host}
        </button>
      )}
      <div className="segments" role="group" aria-label="View">
        <button aria-pressed={!isYaml} onClick={() => setYaml(false)}>
          Canvas
        </button>
        <button aria-pressed={isYaml} onClick={() => setYaml(true)}>
          YAML
        </button>
      </div>
      <Tool icon="undo" label="Undo" disabled={!state.past.length} onClick={() => travel("undo")} />
      <Tool icon="redo" label="Redo" disabled={!state.future.length} onClick={() => travel("redo")} />
      <button
        className="quiet"
        title="Lay the stages out automatically"
        disabled={state.drawing.stages.every((box) => !box.position)}
        onClick={() => edit([{ do: "move", positions: {} }])}
      >
        <Icon name="layout" />
        Tidy up
      </button>
      <button className="quiet widening" onClick={() => update({ isWide: !state.isWide })}>
        <Icon name="panels" />
        {state.isWide ? "Show the panels" : "Hide the panels"}
      </button>
      <span className="grow" />
      <span className="muted" role="status">
        {unsaved || state.editing ? "Unsaved changes" : state.saved.built_in ? "Built in" : "Saved"}
      </span>
      <button
        className={`button small ${props.kind === "fragments" ? "primary" : ""}`}
        onClick={() => save()}
      >
        Save
      </button>
      <span role="status">{status && <span className={`badge ${status.tone}`}>{status.words}</span>}</span>
      {props.kind === "flows" && (
        <button
          className={`button small ${live ? "danger" : "primary"}`}
          onClick={() => (live ? stop() : start())}
        >
          <Icon name={live ? "stop" : "play"} />
          {live ? "Stop" : unsaved ? "Save and run" : "Run"}
        </button>
      )}
    </div>
  );
}
