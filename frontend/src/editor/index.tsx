import { ReactFlowProvider } from "@xyflow/react";
import "@xyflow/react/dist/base.css";
import { lazy, Suspense, useState } from "react";
import { flushSync } from "react-dom";
import { createRoot } from "react-dom/client";
import { Canvas } from "./canvas/Canvas";
import { Conflict } from "./Conflict";
import { Dock } from "./dock/Dock";
import { FlowPanel } from "./forms/FlowPanel";
import { StagePanel } from "./forms/StagePanel";
import { Icon, Tool } from "./Icon";
import { Palette } from "./Palette";
import { resume, save, travel } from "./state/editing";
import { refreshPreview } from "./state/previewing";
import { selectedBox } from "./state/reading";
import { watchRuns } from "./state/running";
import { island, props, state, update, useStore } from "./state/store";
import { Toolbar } from "./Toolbar";
import "./editor.css";
import "./canvas/canvas.css";
import "./forms/forms.css";
import "./dock/dock.css";

const YamlView = lazy(() => import("./YamlView"));

function Editor() {
  const [isYaml, setYaml] = useState(!props.drawing.is_yaml);
  const box = useStore(selectedBox);
  const { notice, conflict, editing, isWide } = useStore((all) => all);
  return (
    <div className={isWide ? "editor is-wide" : "editor"} data-editing={editing}>
      <Toolbar isYaml={isYaml} setYaml={setYaml} />
      <Palette />
      <Suspense fallback={<div className="canvas" />}>
        {isYaml ? (
          <YamlView />
        ) : (
          <ReactFlowProvider>
            <Canvas />
          </ReactFlowProvider>
        )}
      </Suspense>
      <section className="inspector" aria-label="Settings">
        {box ? <StagePanel box={box} /> : <FlowPanel />}
      </section>
      <Dock />
      {notice && (
        <div className="notice bad toast" role="alert">
          <Icon name="bad" />
          <div className="lines">{notice}</div>
          <Tool icon="close" label="Dismiss" onClick={() => update({ notice: "" })} />
        </div>
      )}
      {conflict && <Conflict message={conflict} />}
    </div>
  );
}

function shortcut(event: KeyboardEvent) {
  const [target, key] = [event.target as HTMLElement, event.key.toLowerCase()];
  const focus = (selector: string) => () => {
    flushSync(() => update({ isWide: false }));
    document.querySelector<HTMLElement>(selector)?.focus();
  };
  const isTyping = target.matches("input, textarea, select");
  if (event.ctrlKey || event.metaKey) {
    if (key === "s") return () => save();
    if (key === "z" && !isTyping) return () => travel(event.shiftKey ? "redo" : "undo");
    if (key === "y" && !isTyping) return () => travel("redo");
  } else if (key === "/" && !isTyping && !target.isContentEditable) return focus("#palette-search");
  else if (key === "enter" && target.matches(".react-flow__node.selected")) return focus("#stage-name");
  else if (key === "escape" && target.closest(".inspector, .palette"))
    return focus(".react-flow__node.selected");
}

addEventListener(
  "keydown",
  (event) => {
    const action = state.conflict ? undefined : shortcut(event);
    if (action) event.preventDefault();
    action?.();
  },
  { capture: true },
);

createRoot(island).render(<Editor />);
resume();
void refreshPreview(state.selected.length ? "new" : undefined);
void watchRuns();
