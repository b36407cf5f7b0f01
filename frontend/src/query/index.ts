/** Improves the query page's plain form. The server still renders each result, which is fetched in place. */

import { element, notice } from "../map/element";
import { makeEditor } from "./editor";
import "./query.css";
import { addViews } from "./results";
import { browser, loadSchema } from "./schema";

const island = document.querySelector<HTMLElement>('[data-island="query"]')!;
const language: "sql" | "sparql" = JSON.parse(island.dataset.props!).language;
const form = island.querySelector("form")!;
const button = form.querySelector("button")!;
const status = element("p", { className: "visually-hidden", role: "status" });
const side = element("aside", { className: "card schema", ariaLabel: "What a query can name" });
const editor = makeEditor(form.querySelector("textarea")!, language, () => form.requestSubmit());

let running: AbortController | undefined;
let shownFor = location.search;
let removeViews = addViews(document.getElementById("result")!);

async function show(search: string): Promise<void> {
  running?.abort();
  const { signal } = (running = new AbortController());
  const section = document.getElementById("result")!;
  section.ariaBusy = "true";
  button.lastChild!.textContent = status.textContent = "Running…";
  const text = await fetch(`/query${search}`, { signal, headers: { Accept: "text/html" } })
    .then((response) => response.text())
    .catch(() => "");
  if (signal.aborted) return;
  const page = new DOMParser().parseFromString(text, "text/html");
  const refusal = page.querySelector("main")?.textContent?.trim().replace(/\s+/g, " ");
  const problem = refusal || "The server did not answer. A very long query can be sent to the API instead.";
  const fresh = page.getElementById("result") ?? element("section", { id: "result" }, notice(problem));
  removeViews();
  section.replaceWith(fresh);
  removeViews = addViews(fresh);
  shownFor = search;
  if (fresh.getBoundingClientRect().top > innerHeight - 100) fresh.firstElementChild?.scrollIntoView();
  button.lastChild!.textContent = "Run";
  status.textContent = fresh.querySelector("[data-summary]")?.textContent ?? "";
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const search = `?${new URLSearchParams({ [language]: editor.text() })}`;
  if (search !== location.search) history.pushState(null, "", search);
  void show(search);
});
addEventListener("popstate", () => {
  if (location.search === shownFor) return;
  editor.replace(new URLSearchParams(location.search).get(language) ?? "");
  void show(location.search);
});

document.getElementById("query-hint")!.append(" Ctrl+Enter runs it, and Ctrl+Space completes a name.");
island.append(side, status);
side.append(element("p", { className: "muted" }, "Loading…"));
loadSchema(language).then(
  (schema) => {
    editor.complete(schema);
    side.replaceChildren(...browser(schema, language, editor.insert));
  },
  () => side.replaceChildren(element("p", { className: "muted" }, "The list of names could not be loaded.")),
);
