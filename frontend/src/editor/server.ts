export class Refusal extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export const meta = (name: string) =>
  document.querySelector<HTMLMetaElement>(`meta[name="${name}"]`)?.content ?? "";

export const pathOf = (kind: string, name: string) => `/${kind}/${encodeURIComponent(name)}`;

export async function ask<T>(method: string, path: string, body?: unknown): Promise<T> {
  const headers = { "Content-Type": "application/json", "X-CSRF-Token": meta("csrf-token") };
  const reply = await fetch(`/api${path}`, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Refusal("The server cannot be reached. Your changes are kept in this tab.", 0);
  });
  const answer = await reply.json().catch(() => ({}));
  if (reply.ok) return answer;
  const signedOut =
    "You have been signed out. Reload the page to sign in; your changes are kept in this tab.";
  throw new Refusal(reply.status === 401 ? signedOut : (answer.detail ?? reply.statusText), reply.status);
}

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));
