import { element } from "../map/element";

/** Groups of names, each with a note: a table's columns and their types, or the graph's terms. */
export type Schema = Record<string, Record<string, string>>;
export type Language = "sql" | "sparql";

// DuckDB's reserved words that data also uses as names.
const RESERVED =
  /^(all|and|any|array|as|asc|at|by|case|cast|check|column|default|desc|do|else|end|for|from|full|group|in|into|is|join|left|like|limit|not|null|offset|on|only|or|order|primary|references|right|select|show|table|then|to|union|unique|using|when|where|window|with)$/i;
const SAMPLE = 20_000;
const TERMS = {
  Types: `SELECT DISTINCT ?term { { SELECT ?term { ?s a ?term } LIMIT ${SAMPLE} } } ORDER BY ?term`,
  Properties: `SELECT DISTINCT ?term { { SELECT ?term { ?s ?term ?o } LIMIT ${SAMPLE} } } ORDER BY ?term`,
};

async function json(path: string) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

export async function loadSchema(language: Language): Promise<Schema> {
  const { tables, prefixes } = await json("/api/sql/schema");
  if (language === "sql") return tables;
  const known = Object.entries<string>(prefixes);
  const shortened = (iri: string) => {
    const found = known.find(([, start]) => iri.startsWith(start) && /^\w+$/.test(iri.slice(start.length)));
    return found ? `${found[0]}:${iri.slice(found[1].length)}` : `<${iri}>`;
  };
  const schema: Schema = {};
  for (const [group, query] of Object.entries(TERMS)) {
    const rows: { term: { value: string } }[] = (await json(`/sparql?${new URLSearchParams({ query })}`))
      .results.bindings;
    schema[group] = Object.fromEntries(rows.map((row) => [shortened(row.term.value), ""]));
  }
  return { ...schema, Prefixes: Object.fromEntries(known.map(([name]) => [`${name}:`, ""])) };
}

export function quoted(name: string): string {
  return /^[a-z_]\w*$/i.test(name) && !RESERVED.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** Each name is a button that types it. */
export function browser(schema: Schema, language: Language, insert: (text: string) => void): HTMLElement[] {
  const isSql = language === "sql";
  const typing = (text: string, ...label: (Node | string)[]) =>
    element("li", {}, element("button", { type: "button", onclick: () => insert(text) }, ...label));
  const groups = Object.entries(schema).map(([group, names]) => {
    const items = Object.entries(names).map(([name, note]) =>
      typing(isSql ? quoted(name) : name, name, element("small", {}, note.toLowerCase())),
    );
    const all = `SELECT * FROM ${group.split(".").map(quoted).join(".")} LIMIT 100`;
    const list = element(
      "ul",
      {},
      ...(isSql ? [typing(all, element("em", {}, "Select its rows"))] : []),
      ...items,
    );
    return element("details", {}, element("summary", {}, group), list);
  });
  const filter = element("input", { type: "search", placeholder: "Find a name", ariaLabel: "Find a name" });
  filter.addEventListener("input", () => {
    const has = (node: Node) => node.textContent!.toLowerCase().includes(filter.value.trim().toLowerCase());
    for (const group of groups) {
      const named = has(group.firstChild!);
      const items = [...group.querySelectorAll("li")];
      items.forEach((item) => (item.hidden = !named && !has(item)));
      group.hidden = !named && items.every((item) => item.hidden);
      group.open = !named;
    }
  });
  if (!groups.length) return [element("p", { className: "muted" }, "There are no tables yet.")];
  return [filter, element("div", {}, ...groups)];
}
