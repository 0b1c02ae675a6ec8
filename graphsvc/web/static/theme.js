// Not a module: it must run before the first paint, or a dark page would flash.
try {
  if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
} catch {
  // Storage is turned off, so the system's theme applies.
}
