import { useState } from "react";
import { Worded } from "../forms/Control";
import { Tool } from "../Icon";
import { select } from "../state/previewing";
import { mistakesOf, toneOf } from "../state/reading";
import { props, type Tab, update, useStore } from "../state/store";
import type { Mistake } from "../types";
import { PreviewTab } from "./PreviewTab";
import { RecordTab } from "./RecordTab";
import { RunTab } from "./RunTab";

const LABELS: Record<Tab, string> = {
  preview: "Preview",
  record: "One record",
  run: "Run",
  mistakes: "Mistakes",
};
const TABS = (Object.keys(LABELS) as Tab[]).filter((tab) => tab !== "run" || props.kind === "flows");
const SIZES = ["closed", "half", "tall"];

export function Dock() {
  const state = useStore((all) => all);
  const [size, setSize] = useState(1);
  const mistakes = mistakesOf(state);

  function open(tab: Tab) {
    update({ tab });
    setSize(Math.max(size, 1));
    document.getElementById(`tab-${tab}`)?.focus();
  }

  function onKeyDown({ key }: React.KeyboardEvent) {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[key];
    if (step) open(TABS.at((TABS.indexOf(state.tab) + step) % TABS.length)!);
  }

  return (
    <section className={`dock is-${SIZES[size]}`} aria-label="Rows and runs" aria-busy={state.previewing}>
      <div className="dock-tabs">
        <div role="tablist" aria-label="Rows and runs" onKeyDown={onKeyDown}>
          {TABS.map((tab) => (
            <button
              key={tab}
              id={`tab-${tab}`}
              role="tab"
              aria-selected={tab === state.tab}
              tabIndex={tab === state.tab ? 0 : -1}
              onClick={() => open(tab)}
            >
              {LABELS[tab]}{" "}
              {tab === "mistakes" && mistakes.length > 0 && (
                <span className={`count ${toneOf(mistakes)}`}>{mistakes.length}</span>
              )}
            </button>
          ))}
        </div>
        <Tool icon="up" label="Make this taller" disabled={size === 2} onClick={() => setSize(size + 1)} />
        <Tool icon="down" label="Make this shorter" disabled={size === 0} onClick={() => setSize(size - 1)} />
      </div>
      <div role="tabpanel" aria-labelledby={`tab-${state.tab}`} hidden={size === 0}>
        {state.tab === "preview" && <PreviewTab />}
        {state.tab === "record" && <RecordTab />}
        {state.tab === "run" && <RunTab />}
        {state.tab === "mistakes" && <Mistakes mistakes={mistakes} />}
      </div>
    </section>
  );
}

function Mistakes({ mistakes }: { mistakes: Mistake[] }) {
  if (!mistakes.length)
    return (
      <div className="dock-note">
        <p>There are no mistakes.</p>
      </div>
    );
  return (
    <div className="dock-body" role="region" aria-label="All mistakes" tabIndex={0}>
      <ul className="mistakes">
        {mistakes.map(({ stage, message, file, line }, at) => (
          <li key={at}>
            {stage && (
              <button className="quiet" onClick={() => select([stage.split("/")[0]], stage)}>
                {stage}
              </button>
            )}
            <span className="grow">
              <Worded text={message} />
            </span>
            <small className="muted">{line ? `${file}:${line}` : file}</small>
          </li>
        ))}
      </ul>
    </div>
  );
}
