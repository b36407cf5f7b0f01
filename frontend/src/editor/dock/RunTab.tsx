import { Icon } from "../Icon";
import { isLive, number } from "../state/reading";
import { replay, start } from "../state/running";
import { path, useStore } from "../state/store";
import type { Point, Run } from "../types";
import { Parameters } from "./Parameters";

const TONES = {
  running: "info",
  waiting: "warn",
  done: "good",
  failed: "bad",
  stopped: "",
  starting: "info",
};
/** Rows come a poll at a time, so a rate is over several samples. */
const SMOOTHED = 6;

export function statusOf(run: Run, live: boolean) {
  const hasBegun = run.id !== null && (run.status === "running" || run.status === "waiting");
  const status =
    live && !hasBegun ? "starting" : run.job?.status === "failed" && !live ? "failed" : run.status;
  return { tone: TONES[status], words: status[0].toUpperCase() + status.slice(1) };
}

export function RunTab() {
  const state = useStore((all) => all);
  const [run, live] = [state.run, isLive(state)];
  const error = run && (!live && run.job?.status === "failed" ? run.job.message : run.error);
  return (
    <div className="dock-body run" role="region" aria-label="The run" tabIndex={0}>
      {!live && (
        <Parameters declared={state.drawing.parameters} onSubmit={(button) => start(button === "once")}>
          <button className="button small primary">
            <Icon name="play" />
            Start
          </button>
          <button className="button small" value="once" title="Poll, or look at a watched folder, one time">
            Run once
          </button>
        </Parameters>
      )}
      {error && <p className="mistake bad lines">{error}</p>}
      {run?.job?.status === "done" && <p role="status">{run.job.message}</p>}
      {run?.id != null ? (
        <Figures run={run} live={live} />
      ) : (
        <p className="muted">
          {live ? "Starting…" : "It has not run yet. A run goes on when you leave this page."}
        </p>
      )}
    </div>
  );
}

function Figures({ run, live }: { run: Run; live: boolean }) {
  const { rows_in, written, trashed, rejected } = run.total;
  const totals: Point[] = [...run.samples, [run.seconds, rows_in]];
  const rates = totals.slice(1).map(([seconds, rows], at): Point => {
    const [then, had] = totals[Math.max(0, at + 1 - SMOOTHED)];
    return [seconds, Math.max(0, rows - had) / Math.max(1, seconds - then)];
  });
  return (
    <div className="figures">
      <div>
        <dl className="totals">
          {Object.entries({ "Rows in": rows_in, Written: written, Trashed: trashed, Rejected: rejected }).map(
            ([name, count]) => (
              <div key={name} className={name === "Rejected" && count ? "bad" : ""}>
                <dt>{name}</dt>
                <dd>{number(count)}</dd>
              </div>
            ),
          )}
        </dl>
        {rejected > 0 && (
          <p className="actions">
            <a href={`${path}/rejected`}>See the rejected rows</a>
            {!live && (
              <button className="button small" onClick={replay}>
                Replay them
              </button>
            )}
          </p>
        )}
      </div>
      <Chart title="Rows a second" points={[[0, rates[0]?.[1] ?? 0], ...rates]} />
      <Chart title="Total rows in" points={totals} />
    </div>
  );
}

/** As the pages' own charts are drawn. Each point is seconds and a value. */
function Chart({ title, points }: { title: string; points: Point[] }) {
  const highest = Math.max(1, ...points.map(([, value]) => value));
  const power = 10 ** Math.floor(Math.log10(highest));
  const top = power * [1, 2, 4, 6, 8, 10].find((times) => power * times >= highest)!;
  const [end, last] = points.at(-1) ?? [0, 0];
  const marks = points.map(([seconds, value]) => [(100 * seconds) / (end || 1), 100 - (100 * value) / top]);
  return (
    <figure className="chart">
      <figcaption>{title}</figcaption>
      <div className="y" aria-hidden>
        <span>{number(top)}</span>
        <span>0</span>
      </div>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={`Now ${number(last)}, and at most ${number(highest)}`}
      >
        <path className="rule" d="M0 0H100M0 50H100M0 100H100" />
        <polygon points={`${marks[0]?.[0] ?? 0},100 ${marks.join(" ")} 100,100`} />
        <polyline points={marks.join(" ")} />
      </svg>
      <div className="x" aria-hidden>
        <span>0 s</span>
        <span>
          {end < 120
            ? `${number(end)} s`
            : end < 7200
              ? `${number(end / 60)} min`
              : `${number(end / 3600)} h`}
        </span>
      </div>
    </figure>
  );
}
