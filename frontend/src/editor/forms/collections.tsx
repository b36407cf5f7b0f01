// Lists and mappings. Each holds what is being typed, which may not yet be a value.
import { useContext, useRef, useState } from "react";
import { Icon, Tool } from "../Icon";
import type { Settings, Shape, Tree } from "../types";
import { Control, type ControlProps, Group, isMapping, Suggestions, Text } from "./Control";

const ANY: Shape = { control: "any" };
const MOST_OFFERED = 40;

const listOf = (value: Tree | undefined) => (Array.isArray(value) ? value : value == null ? [] : [value]);

/** One a line. Where they are fields, commas part them too, and those of the sample are offered. */
export function Lines({ shape, value, onChange, label, setting, input }: ControlProps) {
  const items = listOf(value);
  const [text, setText] = useState(() => items.join("\n"));
  const [atFirst] = useState(items);
  const offered = useContext(Suggestions)(setting?.name ?? "");
  if (items.some((item) => typeof item !== "string" || item.includes("\n")))
    return <p className="hint">This one is edited in the YAML.</p>;

  function type(typed: string) {
    const isWhole = (line: string) =>
      shape.item?.control === "code" ||
      setting?.name === "command" ||
      [...atFirst, ...offered].includes(line);
    const parts = typed
      .split("\n")
      .flatMap((line) => (isWhole(line) ? [line] : line.split(",").map((own) => own.trim())));
    const filled = parts.filter(Boolean);
    setText(typed);
    onChange(filled.length || shape.control === "any" ? filled : null);
  }

  const unused = offered.filter((name) => !items.includes(name)).slice(0, MOST_OFFERED);
  return (
    <>
      <textarea
        className="mono"
        rows={2}
        spellCheck={false}
        {...input}
        placeholder={listOf(setting?.default).join("\n") || "One a line"}
        value={text}
        onChange={({ target }) => type(target.value)}
      />
      {unused.length > 0 && (
        <div className="chips" role="group" aria-label={`Add to ${label}`}>
          {unused.map((name) => (
            <button key={name} type="button" onClick={() => type([...items, name].join("\n"))}>
              <Icon name="plus" />
              {name}
            </button>
          ))}
        </div>
      )}
    </>
  );
}

interface Pair {
  id: number;
  typed: string;
  /** The last that could be one, so that retyping a lane's name does not disconnect it. */
  name: string;
  value: Tree;
}

export function Pairs({ shape, value, onChange, label, setting }: ControlProps) {
  const held = Object.entries(isMapping(value) ? value : {});
  const blank = (id: number): Pair => ({ id, typed: "", name: "", value: null });
  const [pairs, setPairs] = useState<Pair[]>(() =>
    held.length ? held.map(([name, own], id) => ({ id, typed: name, name, value: own })) : [blank(0)],
  );
  const added = useRef(-1);
  const [left = "Name", right = "Value"] = setting?.headings ?? [];
  const item = shape.item ?? ANY;

  function change(all: Pair[]) {
    const named = all.filter((pair) => pair.name);
    const nothing = item.control === "text" || item.control === "code" ? "" : null;
    setPairs(all);
    onChange(
      named.length ? Object.fromEntries(named.map((pair) => [pair.name, pair.value ?? nothing])) : null,
    );
  }

  const alter = (pair: Pair, changes: Partial<Pair>) =>
    change(pairs.map((own) => (own === pair ? { ...own, ...changes } : own)));
  const isTaken = (pair: Pair, name: string) => pairs.some((own) => own !== pair && own.name === name.trim());

  function add() {
    added.current = Math.max(-1, ...pairs.map((pair) => pair.id)) + 1;
    setPairs([...pairs, blank(added.current)]);
  }

  return (
    <div className={`pairs of-${item.control}`}>
      <p className="pair" aria-hidden>
        <span>{left}</span>
        <span>{right}</span>
      </p>
      {pairs.map((pair, at) => {
        const isTwice = pair.typed !== "" && isTaken(pair, pair.typed);
        const input = {
          "aria-label": `${left} ${at + 1}`,
          "aria-invalid": isTwice,
          placeholder: item.control === "code" ? left : undefined,
          autoFocus: pair.id === added.current,
        };
        const rename = (typed: string) =>
          alter(pair, { typed, name: typed.trim() && !isTaken(pair, typed) ? typed.trim() : pair.name });
        return (
          <div className="pair" key={pair.id}>
            <Text
              {...{ shape: ANY, label, setting, input }}
              value={pair.typed}
              onChange={(own) => rename(String(own ?? ""))}
            />
            <Control
              shape={item}
              label={`${right} ${at + 1}`}
              value={pair.value}
              onChange={(own) => alter(pair, { value: own })}
            />
            <Tool
              icon="close"
              label={`Remove ${pair.name || "this"} from ${label}`}
              onClick={() => change(pairs.filter((own) => own !== pair))}
            />
            {isTwice && <p className="error">That name is used twice.</p>}
          </div>
        );
      })}
      <button type="button" className="quiet" onClick={add}>
        <Icon name="plus" />
        Add {left.toLowerCase()}
      </button>
    </div>
  );
}

/** One or several, each with the settings of its `type`. */
export function Variants({ shape, value, onChange, label }: ControlProps) {
  const items = listOf(value).filter(isMapping);
  const change = (all: Settings[]) => onChange(all.length > 1 ? all : (all[0] ?? null));
  return (
    <div className="variants">
      {items.map((item, at) => (
        <div key={at}>
          <div className="with-tool">
            <strong>{String(item.type)}</strong>
            <Tool
              icon="close"
              label={`Remove ${item.type} from ${label}`}
              onClick={() => change(items.toSpliced(at, 1))}
            />
          </div>
          <Group
            settings={shape.variants![String(item.type)] ?? []}
            value={item}
            onChange={(own) => change(items.with(at, own as Settings))}
          />
        </div>
      ))}
      <select
        aria-label={`Add to ${label}`}
        value=""
        onChange={({ target }) => change([...items, { type: target.value }])}
      >
        <option value="">Add…</option>
        {Object.keys(shape.variants!).map((type) => (
          <option key={type}>{type}</option>
        ))}
      </select>
    </div>
  );
}
