import { useId } from "react";
import { setParameters } from "../state/editing";
import { useStore } from "../state/store";
import type { Parameter } from "../types";

interface ParametersProps {
  declared: Parameter[];
  /** Called once the values are set, with the `value` of the button that was pressed. */
  onSubmit: (button?: string) => void;
  children: React.ReactNode;
}

/** The values to try or run the flow with. They are not part of its file. */
export function Parameters({ declared, onSubmit, children }: ParametersProps) {
  const [id, parameters] = [useId(), useStore((state) => state.parameters)];

  async function submit(event: React.SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const button = (event.nativeEvent.submitter as HTMLButtonElement | null)?.value;
    const given = Object.fromEntries(new FormData(event.currentTarget)) as Record<string, string>;
    if (await setParameters({ ...parameters, ...given })) onSubmit(button);
  }

  return (
    <form className="parameters" onSubmit={submit}>
      {declared
        .filter((own) => own.default === null || typeof own.default === "string")
        .map((own) => (
          <div className="setting" key={own.name} title={own.description}>
            <label htmlFor={id + own.name}>{own.name}</label>
            <input
              id={id + own.name}
              name={own.name}
              required={own.default === null}
              placeholder={String(own.default || own.description)}
              defaultValue={parameters[own.name]}
              autoComplete="off"
              spellCheck={false}
            />
          </div>
        ))}
      <div className="actions">{children}</div>
    </form>
  );
}
