// Not a module: it runs before the first paint, so that a dark page never flashes white.
{
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const systemTheme = () => (system.matches ? "dark" : "light");
  const apply = () => (root.dataset.theme = localStorage.getItem("theme") ?? systemTheme());

  apply();
  system.addEventListener("change", apply);
  addEventListener("click", ({ target }) => {
    if (!target.closest("#theme")) return;
    const other = root.dataset.theme === "dark" ? "light" : "dark";
    if (other === systemTheme()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    apply();
  });
}
