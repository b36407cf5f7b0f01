import { counted, number } from "../state/reading";
import { useStore } from "../state/store";
import type { Changes, Row } from "../types";
import { Cell, ColumnName, ColumnType, Fate, isChanged, isRemoved } from "./marks";

/** Of one record, after an array has been exploded. */
const MOST_ROWS = 5;

export function RecordTab() {
  const { record, preview, previewing } = useStore((state) => state);
  const journey = record && preview?.journey;
  if (!journey) {
    const lost = previewing ? "Following it…" : "That record is not in the sample now.";
    return (
      <div className="dock-note">
        <p>
          {record ? lost : "Choose Follow beside a row of the preview, to see it from its file to its end."}
        </p>
      </div>
    );
  }
  return (
    <div className="dock-body journey" role="region" aria-label="The record’s way" tabIndex={0}>
      <div className="original">
        <p>
          <strong>Line {number(record.line)}</strong> of {journey.file}
        </p>
        {journey.original && <pre>{journey.original}</pre>}
      </div>
      <ol>
        {journey.steps.map((step) => (
          <li key={step.stage}>
            <h3>{step.stage}</h3>
            {step.rows.slice(0, MOST_ROWS).map((row, at) => (
              <Step key={at} step={step} row={row} />
            ))}
            {step.rows.length > MOST_ROWS && <p className="muted">It has more rows here.</p>}
          </li>
        ))}
      </ol>
    </div>
  );
}

/** What changes, and the whole record only where it starts and ends. */
function Step({ step, row }: { step: Changes; row: Row }) {
  const isWhole = !row.before || row.fate === "written" || row.fate === "rejected";
  const shown = [...step.columns.entries()].filter(([at, column]) => isWhole || isChanged(column, row, at));
  const others = step.columns.length - shown.length;
  return (
    <div className="step">
      {row.before && (row.fate !== "passed" || row.detail) && (
        <p>
          <Fate row={row} />
        </p>
      )}
      {shown.length > 0 && (
        <dl>
          {shown.map(([at, column]) => (
            <div key={at}>
              <dt>
                <ColumnName column={column} row={row} view="changes" />{" "}
                {(column.was !== column.type || row.fate === "written") &&
                  row.before &&
                  !isRemoved(column) && <ColumnType column={column} view="changes" />}
              </dt>
              <dd>
                <Cell column={column} row={row} at={at} view="changes" />
              </dd>
            </div>
          ))}
        </dl>
      )}
      {others > 0 && row.after && <p className="muted">{counted(others, "field")} unchanged</p>}
    </div>
  );
}
