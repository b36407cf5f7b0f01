// Shows a file's new outcome when it has one, and that an upload is under way. Pages work without this.
const waiting = document.querySelector("[data-watch]");
async function watch(pause) {
  const reply = await fetch(waiting.dataset.watch).catch(() => null);
  if (reply?.ok && (await reply.json()).outcome !== waiting.dataset.outcome) location.reload();
  else setTimeout(watch, pause, Math.min(pause * 1.2, 5000));
}
if (waiting) watch(300);

const form = document.querySelector("[data-upload]");
const status = form?.querySelector("[role=status]");
form?.addEventListener("submit", () => (status.textContent = "Sending and checking. Keep this page open."));
form && addEventListener("pageshow", () => (status.textContent = ""));
