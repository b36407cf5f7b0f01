// A control for each shape of setting. A value is always text, or lists and mappings of text.
import { createContext, useContext, useId, useState } from "react";
import { Tool } from "../Icon";
import type { Setting, Settings, Shape, Tree } from "../types";
import { Lines, Pairs, Variants } from "./collections";

export interface ControlProps {
  shape: Shape;
  value: Tree | undefined;
  onChange: (value: Tree) => void;
  label: string;
  setting?: Setting;
  /** For the element that takes the focus. */
  input?: React.AriaAttributes & { id?: string; placeholder?: string };
}

/** What a setting of this name is likely to hold. */
export const Suggestions = createContext<(setting: string) => string[]>(() => []);

export const isMapping = (value: Tree | undefined): value is Settings =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const SPELLINGS: Record<string, string> = { url: "URL", crs: "CRS", sql: "SQL", id: "ID", env: "variable" };

export function labelOf(name: string) {
  const words = name.replace(/[a-z]+/g, (word) => (Object.hasOwn(SPELLINGS, word) ? SPELLINGS[word] : word));
  return words.replace(/[-_]/g, " ").replace(/^./, (first) => first.toUpperCase());
}

/** With `code` for what is between backquotes. */
export const Worded = ({ text }: { text: string }) =>
  text.split("`").map((part, at) => (at % 2 ? <code key={at}>{part}</code> : part));

const TRUE = /^(true|yes|on|1)$/i;
const FLAG = /^(true|yes|on|1|false|no|off|0)$/i;

/** One that suits the value, where that is a parameter or is not what the setting takes. */
function controlOf({ control }: Shape, value: Tree | undefined): Shape["control"] {
  if (value == null) return control === "any" ? "text" : control;
  if (Array.isArray(value)) return control === "variants" ? control : "list";
  if (isMapping(value)) return ["group", "variants", "short"].includes(control) ? control : "map";
  if (control === "flag") return FLAG.test(value) ? control : "text";
  if (control === "list") return value.includes("${") ? "text" : control;
  return ["code", "number", "choice", "short"].includes(control) ? control : "text";
}

export function Control(given: ControlProps) {
  const { shape, value, onChange, label, setting, input = { "aria-label": label } } = given;
  const control = controlOf(shape, value);
  const text = typeof value === "string" ? value : "";
  const usual = typeof setting?.default === "string" ? setting.default : undefined;
  switch (control) {
    case "flag":
      return (
        <input
          type="checkbox"
          {...input}
          checked={TRUE.test(text || (usual ?? ""))}
          onChange={({ target }) =>
            onChange(String(target.checked) === usual ? null : String(target.checked))
          }
        />
      );
    case "choice":
      return (
        <select {...input} value={text} onChange={({ target }) => onChange(target.value || null)}>
          <option value="">
            {usual ? `${usual} (the default)` : setting?.required ? "Choose…" : "The default"}
          </option>
          {[...new Set([...shape.choices!.filter((own) => own !== usual), text])]
            .filter(Boolean)
            .map((choice) => (
              <option key={choice}>{choice}</option>
            ))}
        </select>
      );
    case "list":
      return <Lines {...given} input={input} />;
    case "map":
      return <Pairs {...given} />;
    case "variants":
      return <Variants {...given} />;
    case "group":
      return <Group {...given} settings={shape.settings!} />;
    case "short":
      return <Short {...given} />;
  }
  const isProse = setting?.name === "description";
  if (control === "code" || isProse || text.includes("\n")) {
    const onInput = ({ target }: React.ChangeEvent<HTMLTextAreaElement>) => onChange(target.value || null);
    return (
      <textarea
        className={isProse ? "" : "mono"}
        rows={1}
        spellCheck={isProse}
        {...input}
        value={text}
        onChange={onInput}
      />
    );
  }
  const box = <Text {...given} input={input} placeholder={value == null ? usual : undefined} />;
  if (shape.control !== "any") return box;
  return (
    <div className="with-tool">
      {box}
      <Tool icon="more" label={`Make ${label} a list`} onClick={() => onChange(text ? [text] : [])} />
    </div>
  );
}

export function Text({
  shape,
  value,
  onChange,
  setting,
  input,
  placeholder,
}: ControlProps & { placeholder?: string }) {
  const [list, suggest] = [useId(), useContext(Suggestions)];
  const choices = shape.choices?.length ? shape.choices : suggest(setting?.name ?? "");
  return (
    <>
      <input
        placeholder={placeholder}
        {...input}
        list={choices.length ? list : undefined}
        autoComplete="off"
        autoCapitalize="off"
        spellCheck={false}
        value={typeof value === "string" ? value : ""}
        onChange={({ target }) => onChange(target.value || null)}
      />
      <datalist id={list}>
        {choices.map((choice) => (
          <option key={choice} value={choice} />
        ))}
      </datalist>
    </>
  );
}

export function withSetting(held: Tree | undefined, name: string, value: Tree): Settings | null {
  const changed = { ...(isMapping(held) && held), [name]: value };
  if (value === null) delete changed[name];
  return Object.keys(changed).length ? changed : null;
}

export function Group({
  settings,
  value,
  onChange,
}: Pick<ControlProps, "value" | "onChange"> & { settings: Setting[] }) {
  return (
    <div className="group">
      {settings.map((setting) => (
        <Field
          key={setting.name}
          setting={setting}
          value={isMapping(value) ? value[setting.name] : undefined}
          onChange={(own) => onChange(withSetting(value, setting.name, own))}
        />
      ))}
    </div>
  );
}

/** Its first setting alone, until the others are asked for. */
function Short({ shape, value, onChange, label }: ControlProps) {
  const [isOpen, setOpen] = useState(isMapping(value) && !shape.folded);
  const [first] = shape.settings!;
  if (isOpen) {
    const whole = typeof value === "string" ? { [first.name]: value } : value;
    return <Group settings={shape.settings!} value={whole} onChange={onChange} />;
  }
  return (
    <div className="with-tool">
      <Control
        shape={first.shape}
        setting={first}
        label={label}
        value={isMapping(value) ? value[first.name] : value}
        onChange={(own) => onChange(isMapping(value) ? withSetting(value, first.name, own) : own)}
      />
      <Tool icon="more" label={`More settings of ${label}`} onClick={() => setOpen(true)} />
    </div>
  );
}

interface FieldProps extends Pick<ControlProps, "value" | "onChange"> {
  setting: Setting;
  errors?: string[];
}

export function Field({ setting, value, onChange, errors = [] }: FieldProps) {
  const [id, label] = [useId(), labelOf(setting.name)];
  const kind = controlOf(setting.shape, value);
  const input = {
    id,
    "aria-describedby": `${id}-about`,
    "aria-invalid": errors.length > 0,
    "aria-required": setting.required,
  };
  const control = <Control {...{ shape: setting.shape, value, onChange, label, setting, input }} />;
  const about = (
    <div id={`${id}-about`}>
      {setting.help && (
        <p className="hint">
          <Worded text={setting.help} />
        </p>
      )}
      {errors.map((error) => (
        <p key={error} className="error">
          <Worded text={error} />
        </p>
      ))}
    </div>
  );
  if (["map", "group", "variants", "short"].includes(kind))
    return (
      <fieldset className="setting">
        <legend>{label}</legend>
        {about}
        {control}
      </fieldset>
    );
  return (
    <div className={kind === "flag" ? "setting is-flag" : "setting"}>
      <label htmlFor={id}>{label}</label>
      {about}
      {control}
    </div>
  );
}
