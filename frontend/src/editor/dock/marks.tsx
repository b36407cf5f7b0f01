// How a change is shown. Never by colour alone.
import type { Column, Row } from "../types";

export type View = "changes" | "before" | "after";

export const isAdded = (column: Column, row?: Row) => column.before === null && row?.before !== null;
export const isRemoved = (column: Column) => column.after === null;
const isRetyped = ({ was, type }: Column) => was !== null && type !== null && was !== type;

export function isChanged(column: Column, row: Row, at: number) {
  if (!row.before || !row.after) return false;
  return column.before !== column.after || isRetyped(column) || row.before[at] !== row.after[at];
}

const Value = ({ text }: { text: string | null }) => (text === null ? <i className="null">null</i> : text);

function Change({ old, now }: { old: React.ReactNode; now: React.ReactNode }) {
  return (
    <>
      <del>{old}</del> → <ins>{now}</ins>
    </>
  );
}

export function ColumnName({ column, row, view }: { column: Column; row?: Row; view: View }) {
  const { before, after } = column;
  if (isRemoved(column)) return <del>{before}</del>;
  if (before === null) return isAdded(column, row) ? <ins>+ {after}</ins> : after;
  if (before === after) return after;
  return view === "changes" ? (
    <Change old={before} now={after} />
  ) : (
    <mark>{view === "before" ? before : after}</mark>
  );
}

export function ColumnType({ column, view }: { column: Column; view: View }) {
  const { was, type } = column;
  if (isRemoved(column)) return <small>removed</small>;
  if (!isRetyped(column)) return <small>{type ?? was ?? "no values"}</small>;
  return (
    <small>
      {view === "changes" ? <Change old={was} now={type} /> : <mark>{view === "before" ? was : type}</mark>}
    </small>
  );
}

export function Cell({ column, row, at, view }: { column: Column; row: Row; at: number; view: View }) {
  const [old, now] = [row.before?.[at] ?? null, row.after?.[at] ?? null];
  if (!row.after) return column.before === null ? null : <Value text={old} />;
  if (!row.before) return <Value text={now} />;
  if (isRemoved(column))
    return (
      <del>
        <Value text={old} />
      </del>
    );
  if (isAdded(column))
    return (
      <ins>
        <Value text={now} />
      </ins>
    );
  if (old === now) return <Value text={now} />;
  if (view === "changes") return <Change old={<Value text={old} />} now={<Value text={now} />} />;
  return (
    <mark>
      <Value text={view === "before" ? old : now} />
    </mark>
  );
}

const FATES = {
  passed: ["", "Passed"],
  written: ["good", "To write"],
  deleted: ["warn", "Deletes its key"],
  trashed: ["", "Trashed"],
  rejected: ["bad", "Rejected"],
  waiting: ["warn", "Waiting"],
};

export function Fate({ row }: { row: Row }) {
  const [tone, words] = FATES[row.fate];
  if (row.fate === "passed" && row.detail) return <span className="badge info">→ {row.detail}</span>;
  return (
    <>
      <span className={`badge ${tone}`}>{words}</span>{" "}
      {row.detail && <span className="reason">{row.detail}</span>}
    </>
  );
}
