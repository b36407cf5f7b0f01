import { pathOf } from "../server";
import { visit } from "../state/editing";
import { tryWithin } from "../state/previewing";
import { counted, isFragment, mistakesOf } from "../state/reading";
import { props, useStore } from "../state/store";
import type { Setting, Shape, Use } from "../types";
import { Form } from "./Form";

const TEXT: Shape = { control: "text" };
const DESCRIPTION: Setting = { name: "description", shape: TEXT };
const PARAMETERS: Setting = {
  name: "parameters",
  help: "Any setting may use one, as `${name}`. With no default, it must be given.",
  headings: ["Parameter", "Default"],
  shape: {
    control: "map",
    item: {
      control: "short",
      folded: true,
      settings: [
        { name: "default", shape: TEXT, default: "Required" },
        DESCRIPTION,
        { name: "path", shape: { control: "flag" }, default: "false" },
      ],
    },
  },
};
const OUTPUTS: Setting = {
  name: "outputs",
  help: "The lanes by which rows leave. By default, those of the last stage.",
  headings: ["Output", "Lane"],
  shape: { control: "map", item: { control: "any" } },
  usual: false,
};
const VIEW: Setting[] = [
  { name: "sql", shape: { control: "code" }, required: true },
  { name: "connection", shape: TEXT },
];
const VIEWS: Setting = {
  name: "views",
  help: "Each is made with the first rows that are written.",
  headings: ["View", "Settings"],
  shape: { control: "map", item: { control: "group", settings: VIEW } },
  usual: false,
};
const KEYS = {
  "/": "Search the palette",
  Enter: "Select a stage; again, go to its settings",
  Arrows: "Move it",
  Delete: "Remove it",
  "Ctrl Z": "Undo; with Shift, redo",
  "Ctrl S": "Save",
};

export function FlowPanel() {
  const state = useStore((all) => all);
  return (
    <>
      <header>
        <h2>{isFragment(state) ? `The fragment ${state.within || props.name}` : "This flow"}</h2>
      </header>
      {state.saved.built_in && (
        <p className="hint">It is built in. Saving makes a copy, which this workspace then uses.</p>
      )}
      {isFragment(state) && <Uses />}
      {state.drawing.is_yaml && (
        <Form
          key={state.epoch}
          stage=""
          settings={[DESCRIPTION, PARAMETERS, isFragment(state) ? OUTPUTS : VIEWS]}
          values={state.drawing.settings}
          mistakes={state.drawing.stages.length ? mistakesOf(state).filter((mistake) => !mistake.stage) : []}
        />
      )}
      <details>
        <summary>Keys</summary>
        <dl className="facts">
          {Object.entries(KEYS).map(([key, does]) => [
            <dt key={key}>
              <kbd>{key}</kbd>
            </dt>,
            <dd key={does}>{does}</dd>,
          ])}
        </dl>
      </details>
    </>
  );
}

function Uses() {
  const { host, prefix, drawing, within } = useStore((all) => all);
  const uses = within ? drawing.uses : props.uses;
  const users = [...new Set(uses.map((use) => pathOf(use.kind, use.name)))];

  function choose(use: Use) {
    const page = pathOf(use.kind, use.name);
    if (use.kind !== "flows" || use.within) void visit(page);
    else if (use.name === host) tryWithin(`${use.stage}/`);
    else void visit(`?${new URLSearchParams({ flow: use.name, stage: use.stage })}`);
  }

  return (
    <section className="setting" aria-labelledby="uses">
      <h3 id="uses">Used by {counted(uses.length, "stage")}</h3>
      <p className="hint">
        {uses.length
          ? "A change here reaches them all. Choose one to preview with its rows."
          : "Add a Fragment stage to a flow, and name this one in it."}
      </p>
      {users.map((page) => {
        const own = uses.filter((use) => pathOf(use.kind, use.name) === page);
        return (
          <div key={page} className="user">
            <a href={page}>{own[0].name}</a>
            <div className="chips">
              {own.map((use, at) => (
                <button
                  key={at}
                  aria-pressed={use.name === host && prefix === `${use.stage}/`}
                  onClick={() => choose(use)}
                >
                  {[use.within, use.stage].filter(Boolean).join("/")}
                </button>
              ))}
            </div>
          </div>
        );
      })}
    </section>
  );
}
