import { useState } from "react";
import { Worded } from "../forms/Control";
import { Icon } from "../Icon";
import { follow, refreshPreview, select } from "../state/previewing";
import { counted, isFragment, mistakesOf, number, previewed, selectedBox, stagesIn } from "../state/reading";
import { type State, useStore } from "../state/store";
import type { Changes, Column, Counts } from "../types";
import { Cell, ColumnName, ColumnType, Fate, isChanged, isRemoved, type View } from "./marks";
import { Parameters } from "./Parameters";

const VIEWS: Record<View, string> = { changes: "Changes", before: "Before", after: "After" };

export function PreviewTab() {
  const state = useStore((all) => all);
  const [view, setView] = useState<View>("changes");
  const [isSetting, setSetting] = useState(false);
  const { preview, drawing } = state;
  const [box, stage] = [selectedBox(state), previewed(state)];
  const wanting = preview?.wanting ?? [];
  const declared = isFragment(state)
    ? wanting.map((name) => ({ name, default: null, description: "" }))
    : drawing.parameters;
  if (wanting.length || isSetting)
    return (
      <div className="dock-body">
        <p>
          {wanting.length
            ? `To try it on sample rows, give ${wanting.join(" and ")}.`
            : "Try it with these values."}
        </p>
        <Parameters declared={declared} onSubmit={() => (setSetting(false), refreshPreview("new"))}>
          <button className="button small primary">Preview</button>
        </Parameters>
      </div>
    );
  const changes = stage && preview?.changes?.stage === stage ? preview.changes : null;
  const inner = box?.type === "fragment" ? stagesIn(state, box.name) : [];
  const isOrigin = changes?.rows.every((row) => !row.before);
  return (
    <>
      <div className="dock-bar">
        {inner.length > 1 ? (
          <div className="segments" role="group" aria-label="Stage of the fragment">
            {inner.map((name) => (
              <button
                key={name}
                aria-pressed={state.prefix + name === stage}
                onClick={() => select(state.selected, name)}
              >
                {name}
              </button>
            ))}
          </div>
        ) : (
          stage && <strong>{stage}</strong>
        )}
        <span className="muted grow">
          {changes?.rows.length ? summary(preview!.counts[stage], changes) : ""}
        </span>
        {changes && !isOrigin && (
          <div className="segments" role="group" aria-label="Rows to show">
            {Object.entries(VIEWS).map(([own, label]) => (
              <button key={own} aria-pressed={own === view} onClick={() => setView(own as View)}>
                {label}
              </button>
            ))}
          </div>
        )}
        {declared.length > 0 && (
          <button className="quiet" onClick={() => setSetting(true)}>
            Parameters
          </button>
        )}
        {(preview?.sampled_at || preview?.mistakes[0]) && (
          <button
            className="quiet"
            title={
              preview.sampled_at
                ? `Taken at ${new Date(preview.sampled_at).toLocaleTimeString("en-GB")}`
                : undefined
            }
            onClick={() => refreshPreview("all")}
          >
            <Icon name="again" />
            New sample
          </button>
        )}
      </div>
      {changes?.rows.length ? (
        <Table changes={changes} view={isOrigin ? "changes" : view} />
      ) : (
        <Nothing state={state} />
      )}
    </>
  );
}

function summary(counts: Counts, { rows }: Changes) {
  const trashed = rows.some((row) => row.fate === "waiting") ? 0 : counts.trashed;
  const parts = { "to write": counts.written, trashed, rejected: counts.rejected };
  const others = Object.entries(parts).flatMap(([name, count]) => (count ? `${number(count)} ${name}` : []));
  return [`${counted(counts.rows_in, "row")} of the sample`, ...others].join(", ");
}

/** Why there are no rows. */
function Nothing({ state }: { state: State }) {
  const { preview, previewing, previewError, host } = state;
  const stage = previewed(state);
  const mistakes = [...(preview?.mistakes ?? []), ...mistakesOf(state)];
  const blocking = mistakes.find((mistake) => mistake.stage && !mistake.is_loose);
  let text = "None of the sample’s rows come this way.";
  if (previewError) text = previewError;
  else if (!host) text = "A fragment is previewed with the rows of a flow that uses it, and none does yet.";
  else if (!stage) text = "Select a stage to see its rows before and after. Nothing is written.";
  else if (previewing && preview?.changes?.stage !== stage) text = "Taking a sample…";
  else if (preview?.unsampled.length)
    return (
      <div className="dock-note">
        <p>
          {previewing
            ? "Taking a sample…"
            : `There is no sample of ${preview.unsampled.join(" or ")} with these settings yet.`}
        </p>
        {preview.analysts.length > 0 && (
          <p>
            It was last saved by {preview.analysts.join(" and ")}. Check it first: it will have your rights as
            an admin.
          </p>
        )}
        <button className="button small primary" onClick={() => refreshPreview("all")}>
          Take a sample
        </button>
      </div>
    );
  else if (blocking) text = `There are no rows here until ${blocking.stage} is mended. ${blocking.message}`;
  return (
    <div className="dock-note">
      <p>
        <Worded text={text} />
      </p>
    </div>
  );
}

function Table({ changes, view }: { changes: Changes; view: View }) {
  // In a wide table, what has changed would be out of sight.
  const rank = ([at, column]: [number, Column]) =>
    isRemoved(column) ? 2 : changes.rows.some((row) => isChanged(column, row, at)) ? 0 : 1;
  const all = [...changes.columns.entries()];
  const columns =
    view === "changes"
      ? all.toSorted((one, other) => rank(one) - rank(other))
      : all.filter(([, column]) => column[view] !== null);
  const rows = changes.rows.filter((row) => view !== "after" || row.after);
  const hasFates = rows.some((row) => row.fate !== "passed" || row.detail);
  return (
    <div className="dock-body rows" role="region" aria-label={`Rows of ${changes.stage}`} tabIndex={0}>
      {changes.issues.length > 0 && <p className="issues">Issues: {changes.issues.slice(0, 5).join("; ")}</p>}
      <table>
        <thead>
          <tr>
            <th scope="col">Record</th>
            {hasFates && <th scope="col">Outcome</th>}
            {columns.map(([at, column]) => (
              <th scope="col" key={at}>
                <ColumnName column={column} row={rows[0]} view={view} />{" "}
                <ColumnType column={column} view={view} />
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, place) => (
            <tr key={place}>
              <td>
                <button className="quiet" title={`In ${row.file}`} onClick={() => follow(row.record)}>
                  Follow line {number(row.record.line)}
                </button>
              </td>
              {hasFates && (
                <td className="fate">
                  <Fate row={row} />
                </td>
              )}
              {columns.map(([at, column]) => (
                <td key={at}>
                  <Cell {...{ column, row, at, view }} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
