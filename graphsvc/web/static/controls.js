// The theme, the keyboard, and the buttons that need a script.

const root = document.documentElement;

// A browser cannot go back to the answer to a form, so that answer takes an address that can be fetched.
const { address } = document.body.dataset;
if (address !== undefined) {
  const own = document.referrer.startsWith(`${location.origin}/`) ? document.referrer : "/";
  history.replaceState(null, "", (address || own) + location.hash);
}

document.getElementById("theme").addEventListener("click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
  localStorage.theme = root.dataset.theme;
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    closeMenus();
    return document.activeElement.blur();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  const control = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === event.key);
  if (!control) return;
  event.preventDefault();
  control.focus();
  control.click();
});

addEventListener("click", async ({ target }) => {
  if (!target.closest(".menu")) closeMenus();
  if (!target.matches("[data-copy-link]")) return;
  const { href } = new URL(target.dataset.copyLink, location.href);
  try {
    await navigator.clipboard.writeText(href);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy link"), 1500);
  } catch {
    // Over plain HTTP, only loopback has a clipboard.
    prompt("Copy this link", href);
  }
});

addEventListener("submit", (event) => {
  const { confirm: question, busy } = event.submitter?.dataset ?? {};
  if (question && !confirm(question)) return event.preventDefault();
  if (busy) event.submitter.textContent = busy;
});

function closeMenus() {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = false;
}
