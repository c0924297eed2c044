// Light or dark: the system's, unless one has been chosen in this browser.

const { dataset } = document.documentElement;

export function restoreTheme() {
  dataset.theme = localStorage.getItem("theme") ?? "";
}

/** @returns {"light" | "dark"} */
export function theme() {
  const isDark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  return isDark ? "dark" : "light";
}

export function switchTheme() {
  dataset.theme = theme() === "dark" ? "light" : "dark";
  localStorage.setItem("theme", dataset.theme);
}
