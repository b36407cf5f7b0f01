// Pages work without this: one that waits for a task then reloads by itself.
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

// Asks until `isOver`, or until the server refuses, and then lets the page say what came of it.
async function poll(address, seconds, isOver) {
  for (;;) {
    const reply = await fetch(address).catch(() => null);
    if (reply && (!reply.ok || isOver(await reply.json()))) return location.reload();
    await pause(reply ? seconds : 3);
  }
}

for (const card of document.querySelectorAll("[data-task]")) {
  const [text, bar] = card.children;
  poll(`/api/tasks/${card.dataset.task}?wait=0.5&result=false`, 0, (task) => {
    if (task.status === "running" && text.textContent !== task.step) text.textContent = task.step;
    if (task.total > 1) bar.value = task.done / task.total;
    else bar.removeAttribute("value");
    return task.status === "done" || task.status === "failed";
  });
}

for (const { dataset } of document.querySelectorAll("[data-job]")) {
  const isUnderWay = (job) => job.ticket === dataset.job && ["due", "running"].includes(job.status);
  poll("/api/jobs", 1, (jobs) => !jobs.some(isUnderWay));
}

const printer = document.getElementById("print");
if (printer) {
  printer.hidden = false;
  printer.addEventListener("click", () => print());
}
