// Keeps what is typed into a form with `data-saved-at` until the service has taken it, so that
// signing in again, a failure or a reload loses nothing. That attribute is the fragment of the
// address that the service answers with when it has.

const FIELDS = "textarea, select, input:not([type=hidden])";

function keep(form, sent) {
  const typed = [...form.querySelectorAll(FIELDS)].filter((field) => field.value);
  const values = Object.fromEntries(typed.map((field) => [field.name, field.value]));
  sessionStorage.setItem(keyOf(form), JSON.stringify({ values, sent }));
}

function keyOf(form) {
  return `draft ${form.getAttribute("action")}`;
}

function restore(form) {
  const { values = {}, sent } = JSON.parse(sessionStorage.getItem(keyOf(form))) ?? {};
  const wasRedirected = performance.getEntriesByType("navigation")[0].redirectCount > 0;
  if (sent && wasRedirected && location.hash === form.dataset.savedAt) return sessionStorage.removeItem(keyOf(form));
  for (const [name, value] of Object.entries(values)) form.elements[name].value = value;
  keep(form, false);
  if (!sent || !Object.keys(values).length) return;
  form.closest("details")?.setAttribute("open", "");
  form.querySelector(FIELDS).focus();
}

for (const type of ["input", "submit"]) {
  addEventListener(type, ({ target }) => {
    const form = target.closest("form[data-saved-at]");
    if (form) keep(form, type === "submit");
  });
}
document.querySelectorAll("form[data-saved-at]").forEach(restore);
