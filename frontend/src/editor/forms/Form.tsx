import { useState } from "react";
import { typeSetting } from "../state/editing";
import { toneOf } from "../state/reading";
import type { Mistake, Setting, Settings } from "../types";
import { Field, Worded } from "./Control";

interface FormProps {
  /** Blank for the file's own sections. */
  stage: string;
  settings: Setting[];
  values: Settings;
  mistakes: Mistake[];
}

/** It shows what is typed at once, and the drawing follows. */
export function Form({ stage, settings, values: given, mistakes }: FormProps) {
  const [values, setValues] = useState(given);
  const [wereSet] = useState(Object.keys(given));
  const unknown = wereSet.filter((name) => !settings.some((setting) => setting.name === name));
  const all = [...settings, ...unknown.map((name): Setting => ({ name, shape: { control: "any" } }))];
  const isOwn = (mistake: Mistake, name: string) => mistake.stage === stage && mistake.setting === name;
  const isUsual = (setting: Setting) => setting.usual !== false || wereSet.includes(setting.name);
  const rare = all.filter((setting) => !isUsual(setting));

  const field = (setting: Setting) => (
    <Field
      key={setting.name}
      setting={setting}
      value={values[setting.name]}
      errors={mistakes.filter((mistake) => isOwn(mistake, setting.name)).map((mistake) => mistake.message)}
      onChange={(value) => {
        setValues({ ...values, [setting.name]: value });
        typeSetting(stage, setting.name, value);
      }}
    />
  );

  return (
    <>
      {all.filter(isUsual).map(field)}
      {rare.length > 0 && (
        <details>
          <summary>More settings</summary>
          {rare.map(field)}
        </details>
      )}
      {mistakes
        .filter((mistake) => !all.some((setting) => isUsual(setting) && isOwn(mistake, setting.name)))
        .map((mistake, at) => (
          <p key={at} className={`mistake ${toneOf([mistake])}`}>
            {mistake.stage !== stage && <strong>{mistake.stage}: </strong>}
            <Worded text={mistake.message} />
          </p>
        ))}
    </>
  );
}
