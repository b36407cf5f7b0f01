import { useRef, useState } from "react";
import { freeName } from "../canvas/adding";
import { Icon, Tool } from "../Icon";
import { GROUPS } from "../Palette";
import { edit } from "../state/editing";
import { select } from "../state/previewing";
import { isIn, laneName, mistakesOf, previewed, takesRows, titleOf, typeOf } from "../state/reading";
import { props, type State, useStore } from "../state/store";
import type { Box, Link, Setting } from "../types";
import { Suggestions } from "./Control";
import { Form } from "./Form";
import { openFragment } from "./fragments";

const NAMING_FIELDS = ["fields", "field", "key", "order", "required", "match", "x", "y"];

function settingsOf(box: Box): Setting[] {
  const [first, ...others] = typeOf(box.type)?.settings ?? [];
  if (!box.parameters.length) return first ? [first, ...others] : [];
  const settings = box.parameters.map((own): Setting => ({
    name: own.name,
    shape: { control: "any" },
    help: own.description,
    default: own.default,
    required: own.default === null,
  }));
  return [first, { name: "with", shape: { control: "group", settings } }, ...others];
}

function suggestions(state: State, box: Box, setting: string) {
  if (setting === "use") return [...state.drawing.fragments, ...props.choices.use];
  const changes = state.preview?.changes?.stage === previewed(state) ? state.preview.changes : null;
  const namesOthers = setting === "fields" && ["lookup", "name"].includes(box.type);
  if (NAMING_FIELDS.includes(setting) && !namesOthers)
    return changes?.columns.flatMap((own) => own.before ?? []) ?? [];
  return Object.hasOwn(props.choices, setting) ? props.choices[setting] : [];
}

export function StagePanel({ box }: { box: Box }) {
  const state = useStore((all) => all);
  const { name: stage, type, settings } = box;
  const kind = typeOf(type);
  return (
    <>
      <header className={`is-${kind?.group ?? "other"}`}>
        <span className="glyph">
          <Icon name={type} />
        </span>
        <h2>{titleOf(box)}</h2>
        {type !== "input" && (
          <>
            <Tool
              icon="deduplicate"
              label="Duplicate this stage"
              onClick={() => edit(() => [{ do: "add", stage: freeName(stage), type, settings }])}
            />
            <Tool icon="trash" label="Remove this stage" onClick={() => edit([{ do: "remove", stage }])} />
          </>
        )}
        <Tool icon="close" label="Close" onClick={() => select([])} />
      </header>
      <p className="hint">
        {type === "input" ? "They come from the stage that uses this fragment." : kind?.about}
      </p>
      {type === "fragment" && settings.use && (
        <button className="button small" onClick={() => openFragment(box)}>
          Open the fragment
        </button>
      )}
      {type !== "input" && (
        <Suggestions value={(setting) => suggestions(state, box, setting)}>
          <Name key={state.epoch} stage={stage} />
          {!kind && <Retype box={box} />}
          <Form
            key={`${type} ${state.epoch}`}
            stage={stage}
            settings={settingsOf(box)}
            values={type === "untranslated" ? {} : settings}
            mistakes={mistakesOf(state).filter((mistake) => isIn(mistake.stage, stage))}
          />
          {takesRows(box) && <Inputs stage={stage} />}
        </Suggestions>
      )}
    </>
  );
}

function Name({ stage }: { stage: string }) {
  const [name, setName] = useState(stage);
  const asked = useRef(stage);
  async function rename() {
    const [old, to] = [asked.current, name.trim().replace(/\s+/g, "-")];
    setName((asked.current = to));
    if (to !== old && !(await edit([{ do: "rename", stage: old, to }]))) setName((asked.current = old));
  }
  return (
    <div className="setting">
      <label htmlFor="stage-name">Stage name</label>
      <input
        id="stage-name"
        autoComplete="off"
        spellCheck={false}
        value={name}
        onChange={({ target }) => setName(target.value)}
        onBlur={rename}
        onKeyDown={(event) => event.key === "Enter" && rename()}
      />
    </div>
  );
}

/** For a stage that an import could not translate, or whose type is misspelt. */
function Retype({ box: { name: stage, type, settings } }: { box: Box }) {
  function retype(value: string) {
    const dropped =
      type === "untranslated" ? Object.keys(settings).filter((own) => own !== "description") : [];
    const changes = [...dropped.map((own) => [own, null] as const), ["type", value] as const];
    void edit(changes.map(([setting, value]) => ({ do: "set", stage, setting, value })));
  }
  return (
    <div className="setting">
      <label htmlFor="stage-type">Type</label>
      <select id="stage-type" value="" onChange={({ target }) => retype(target.value)}>
        <option value="">Choose…</option>
        {Object.entries(GROUPS).map(([group, label]) => (
          <optgroup key={group} label={label}>
            {props.palette
              .filter((kind) => kind.group === group)
              .map((kind) => (
                <option key={kind.type} value={kind.type}>
                  {kind.title}
                </option>
              ))}
          </optgroup>
        ))}
      </select>
    </div>
  );
}

/** Connecting without a pointer. */
function Inputs({ stage }: { stage: string }) {
  const { stages, links } = useStore((state) => state.drawing);
  const [chosen, setChosen] = useState("");
  const nameOf = (link: Link) => laneName(link.source, link.lane);
  const taken = links.filter((link) => link.target === stage);
  const others = stages
    .flatMap((box) => box.ports.map((port): Link => ({ source: box.name, lane: port.name, target: stage })))
    .filter((link) => link.source !== stage && !taken.map(nameOf).includes(nameOf(link)));
  const link = others.find((own) => nameOf(own) === chosen);
  return (
    <fieldset className="setting inputs">
      <legend>Takes rows from</legend>
      {taken.map((own) => (
        <div className="with-tool" key={nameOf(own)}>
          <code>{nameOf(own)}</code>
          <Tool
            icon="close"
            label={`Disconnect ${nameOf(own)}`}
            onClick={() => edit([{ do: "disconnect", ...own }])}
          />
        </div>
      ))}
      {others.length > 0 && (
        <div className="with-tool">
          <select
            aria-label="Lane to connect"
            value={link ? chosen : ""}
            onChange={({ target }) => setChosen(target.value)}
          >
            <option value="">{taken.length ? "Another lane…" : "A lane…"}</option>
            {others.map((own) => (
              <option key={nameOf(own)}>{nameOf(own)}</option>
            ))}
          </select>
          <button className="button small" onClick={() => link && edit([{ do: "connect", ...link }])}>
            Connect
          </button>
        </div>
      )}
    </fieldset>
  );
}
