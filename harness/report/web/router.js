// Addresses look like `#/page?name=value`, so that any view can be linked to, in a file on disk as well.

/**
 * Each file in `pages/` adds itself: `pages.set(name, {render, tab, needs, order})`.
 * `render(query, view)` returns the content. It may set `view.keys` to a map from a key to its action, and
 * `view.once` so that a key that is held down acts only once.
 * `tab` is its label in the bar, if it has one, and `needs` the part of the data without which there is no such page.
 * With `keepsPlace`, a reader who comes back finds the page as they left it.
 */
const pages = new Map();
const visited = new Map();
let shown = { keys: {} };

function address(page, query = {}) {
  const pairs = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return `#/${page}${pairs.length ? "?" : ""}${new URLSearchParams(pairs)}`;
}

const available = () => [...pages].filter(([, page]) => source.has(page.needs)).sort((a, b) => a[1].order - b[1].order);

async function route() {
  const [, asked, search] = location.hash.match(/^#\/([\w-]*)\??(.*)$/) ?? [];
  const [name, page] = available().find(([candidate]) => candidate === asked) ?? available()[0];
  const main = document.querySelector("main");
  if (shown.content) visited.set(shown.name, { content: shown.content, top: scrollY });
  const before = page.keepsPlace && visited.get(name);
  const view = (shown = { name, keys: {} });
  drawBar(name);
  if (given.served) fill(main, h("p.quiet", "Loading…"));
  const content = before?.content ?? (await page.render(Object.fromEntries(new URLSearchParams(search)), view).catch(failure));
  if (view !== shown) return;
  view.content = content;
  main.className = name;
  fill(main, content);
  scrollTo(0, before?.top ?? 0);
  if (before) redrawCharts();
}

function drawBar(current) {
  const tabs = available().filter(([, page]) => page.tab);
  fill(
    document.querySelector(".bar"),
    given.listed ? h("a.home", { href: "/" }, "All runs") : h("span.home", document.title),
    h("nav", tabs.map(([name, page]) => h("a", { href: address(name), "aria-current": name === current && "page" }, page.tab))),
    growth,
    button(isDark() ? "Light" : "Dark", switchTheme, { "aria-label": "Switch between light and dark" }),
  );
}

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const isDark = () => (document.documentElement.style.colorScheme || (systemDark.matches ? "dark" : "light")) === "dark";

function switchTheme() {
  document.documentElement.style.colorScheme = isDark() ? "light" : "dark";
  drawBar(shown.name);
  redrawCharts();
}

/** Offers, and never forces, a new look at a run that has grown: the reader may be in the middle of a transcript. */
const growth = h("span.growth", { role: "status" });

function watchGrowth() {
  async function reload() {
    fill(growth, "Updating…");
    await source.request("refresh").catch(() => {});
    source.forget();
    visited.clear();
    shown.content = null;
    fill(growth);
    route();
  }
  const look = async () => (await source.request("changed")) && fill(growth, button("New data: update", reload));
  setInterval(() => document.hidden || growth.hasChildNodes() || look().catch(() => {}), 3000);
}

function start() {
  history.scrollRestoration = "manual";
  addEventListener("hashchange", route);
  systemDark.addEventListener("change", () => (drawBar(shown.name), redrawCharts()));
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") event.target.blur?.();
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches?.("input, textarea, select")) return;
    if (!Object.hasOwn(shown.keys, event.key)) return;
    event.preventDefault();
    if (!(event.repeat && shown.once)) shown.keys[event.key]();
  });
  if (source.has("changed")) watchGrowth();
  route();
}
