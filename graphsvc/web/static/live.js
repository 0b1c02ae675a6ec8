// Follows the service. Only what differs is changed, so scroll, focus and typing stay as they are.

const ASK_EVERY_MS = 2000;
// Notes and acknowledgements from other people arrive without a new diagnosis.
const FETCH_AT_LEAST_EVERY_MS = 30000;
const GIVE_UP_AFTER_MS = 30000;

const notice = document.getElementById("disconnected");
const paused = document.getElementById("paused");
let fetched = Date.now();

async function get(address) {
  const response = await fetch(address, { redirect: "manual", signal: AbortSignal.timeout(GIVE_UP_AFTER_MS) });
  if (response.status === 401 || response.type === "opaqueredirect") throw new Error("You are signed out. Reload to sign in.");
  return response;
}

async function follow() {
  const pulse = await (await get("/pulse")).text();
  const isCurrent = pulse === document.getElementById("freshness").dataset.pulse;
  if (isCurrent && notice.hidden && paused.hidden && Date.now() - fetched < FETCH_AT_LEAST_EVERY_MS) return;
  if (pauseIfBusy()) return;
  const response = await get(location.href);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const wasError = Boolean(document.getElementById("error"));
  if (!response.ok && !wasError) throw new Error(`${page.querySelector("h1")?.textContent ?? "The service has failed"}.`);
  // The page that takes an error's place needs scripts of its own.
  if (response.ok && wasError) return location.reload();
  if (pauseIfBusy()) return;
  for (const id of ["main", "freshness"]) morph(document.getElementById(id), page.getElementById(id));
  document.title = page.title;
  fetched = Date.now();
}

/** An update would undo a selection, or the drag on a chart. */
function pauseIfBusy() {
  paused.hidden = getSelection().isCollapsed && !document.querySelector(".u-over:active");
  return !paused.hidden;
}

function morph(shown, fresh) {
  Idiomorph.morph(shown, fresh, {
    callbacks: {
      beforeAttributeUpdated: (name) => name !== "open",
      beforeNodeMorphed(node, next) {
        if (node.matches?.("textarea, select, input:not([type=hidden])")) return false;
        if (!node.dataset?.spec) return true;
        node.dataset.spec = next.dataset.spec;
        return false;
      },
    },
  });
}

async function keepFollowing() {
  try {
    if (!document.hidden) {
      await follow();
      notice.hidden = true;
    }
  } catch (error) {
    const cause = error.name === "Error" ? error.message : "The service does not answer.";
    notice.textContent = `${cause} This page is no longer up to date.`;
    notice.hidden = false;
    paused.hidden = true;
  }
  setTimeout(keepFollowing, ASK_EVERY_MS);
}

paused.querySelector("button").addEventListener("click", () => getSelection().removeAllRanges());
setTimeout(keepFollowing, ASK_EVERY_MS);
