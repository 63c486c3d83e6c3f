// Light or dark: the system's choice, until the person makes their own.

const KEY = "toolfleet.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const systemTheme = () => (systemIsDark.matches ? "dark" : "light");

export const otherTheme = () => ((localStorage.getItem(KEY) ?? systemTheme()) === "dark" ? "light" : "dark");

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(KEY) ?? "system";
}

export function switchTheme() {
  if (otherTheme() === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, otherTheme());
  applyTheme();
}
