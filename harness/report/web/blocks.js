// Charts, tables and sections, as `parts.py` describes them.

const narrowScreen = matchMedia("(max-width: 760px)");
narrowScreen.addEventListener("change", redrawCharts);

function redrawCharts() {
  for (const element of document.querySelectorAll(".chart")) element.dispatchEvent(new Event("redraw"));
}

function merged(base, over) {
  if (base?.constructor !== Object || over?.constructor !== Object) return over ?? base;
  return Object.fromEntries(Object.keys({ ...base, ...over }).map((key) => [key, merged(base[key], over[key])]));
}

async function embed(element, spec, theme) {
  await source.vega();
  const themed = structuredClone({ ...spec, config: merged(given.themes[theme], spec.config) });
  // With `ast`, Vega interprets its expressions; the page's policy forbids compiling them.
  return vegaEmbed(element, themed, { renderer: "svg", actions: false, ast: true, tooltip: { theme } });
}

/** A Vega-Lite chart, with another layout for phones if there is one. A mark whose datum has a `link` leads there. */
function chart(name, spec, narrowSpec) {
  const canvas = h(".chart", { onredraw: draw });
  let drawn;
  async function draw() {
    try {
      const holder = h("");
      const narrow = narrowSpec && narrowScreen.matches;
      const result = await embed(holder, narrow ? { ...spec, ...narrowSpec } : spec, isDark() ? "dark" : "light");
      result.view.addEventListener("click", (event, item) => {
        if (String(item?.datum?.link).startsWith("#/")) location.hash = item.datum.link;
      });
      // A wide chart shrinks only as far as it stays legible, and then scrolls.
      const picture = holder.querySelector("svg");
      picture.style.minWidth = `${picture.getAttribute("width") * 0.7}px`;
      drawn?.finalize();
      drawn = result;
      fill(canvas, holder);
    } catch (error) {
      fill(canvas, failure(new Error(`This chart could not be drawn: ${error.message}`)));
    }
  }
  async function save(format) {
    const forPaper = await embed(h(""), spec, "light");
    download(`${name}.${format}`, await forPaper.view.toImageURL(format, format === "png" ? 3 : 1));
    forPaper.finalize();
  }
  draw();
  return h("figure", canvas, h(".actions", button("Save SVG", () => save("svg")), button("Save PNG", () => save("png"))));
}

addEventListener("hashchange", () => document.getElementById("vg-tooltip-element")?.classList.remove("visible"));

const FIRST_ROWS = 25;

/** A table that sorts by a click on a heading. A long one can be filtered, and shows its first rows until asked. */
function table({ columns, rows, links, left_out: leftOut }) {
  const state = { filter: "", by: null, sign: 1, limit: rows.length > FIRST_ROWS + 10 ? FIRST_ROWS : Infinity };
  const body = h("tbody");
  const more = h(".actions");
  const cellClass = (column) => (column.numeric ? ".number" : "");
  const linked = links && source.has("index");

  function compare(first, second) {
    const [a, b] = [rows[first][state.by], rows[second][state.by]];
    if (!columns[state.by].numeric) return state.sign * a.localeCompare(b, "en", { numeric: true });
    const [x, y] = [a, b].map((cell) => parseFloat(cell.replace(/^[<[]/, "")));
    return isNaN(x) || isNaN(y) ? isNaN(x) - isNaN(y) : state.sign * (x - y);
  }
  function row(index) {
    const cells = rows[index].map((cell, place) => h(`td${cellClass(columns[place])}`, h("bdi", cell)));
    if (!linked || !links[index]) return h("tr", cells);
    fill(cells[0], h("a", { href: links[index], title: "Read the transcripts" }, h("bdi", rows[index][0] || "read")));
    return h("tr.leads", { onclick: () => getSelection().isCollapsed && (location.hash = links[index]) }, cells);
  }
  function draw(changes) {
    Object.assign(state, changes);
    const kept = [...rows.keys()].filter((index) => rows[index].join(" ").toLowerCase().includes(state.filter));
    if (state.by !== null) kept.sort(compare);
    fill(body, kept.slice(0, state.limit).map(row));
    fill(more, kept.length > state.limit && button(`Show all ${counted(kept.length, "row")}`, () => draw({ limit: Infinity })));
    headings.forEach((heading, place) => (heading.ariaSort = place === state.by ? (state.sign > 0 ? "ascending" : "descending") : null));
  }
  const sortBy = (place) => draw({ by: place, sign: state.by === place ? -state.sign : 1 });
  const headings = columns.map((column, place) => h(`th${cellClass(column)}`, button(column.name, () => sortBy(place))));
  const oninput = (event) => draw({ filter: event.target.value.toLowerCase() });
  draw();
  return [
    state.limit < Infinity && h("input", { type: "search", placeholder: "Filter rows", "aria-label": "Filter rows", oninput }),
    h(".scrolls", h("table", h("thead", h("tr", headings)), body)),
    more,
    leftOut > 0 && h("p.quiet", `${counted(leftOut, "further row")} did not fit in this page.`),
  ];
}

const titled = (title, ...content) => h("section", h("h2", title), content);

function section({ title, html, chart: spec, table: rows }) {
  const long = spec && rows?.rows.length > FIRST_ROWS;
  return titled(title, html && markdown(html), spec && chart(title, spec), rows && (long ? folded("As a table", table(rows)) : table(rows)));
}
