// The first page: the finding, then what bears on it.

pages.set("report", {
  tab: "Report",
  needs: "summary",
  order: 1,
  keepsPlace: true,
  async render() {
    source.vega();
    const summary = await source.part("summary");
    // The viewer computes one part at a time, and an experiment's sections can be slow, so they are asked for last.
    const threats = source.has("threats") && source.part("threats");
    const own = Promise.allSettled([threats]).then(() => source.part("sections"));
    const sections = (headline) => own.then((all) => all.filter((each) => each.headline === headline).map(section));
    const spread = async (scores) => scores.series.length > 0 && spreadSections(scores);
    const forest = summary.figures?.length > 0 && figures(summary);
    const headlines = later(sections(true), "");
    return [
      h("h1", summary.name),
      summary.description && h("p.description", summary.description),
      summary.facts && h("p.quiet", summary.facts),
      summary.finding && h("p.finding", summary.finding),
      summary.cautions?.map((text) => h(".caution", noteText(text))),
      summary.has_deltas ? [forest, headlines] : [headlines, forest],
      threats && titled("Threats to validity", later(threats.then(threatList))),
      summary.estimates?.map((each) => titled(each.title, table(each.table), each.remarks.map((text) => h("p.quiet", text)))),
      later(sections(false), ""),
      source.has("index") && later(loadScores().then(spread)),
      source.has("details") && later(source.part("details").then((all) => all.map(section))),
      summary.notes?.length > 0 && titled("Notes", h("ul", summary.notes.map((text) => h("li", noteText(text))))),
    ];
  },
});

/** In a note, a line that starts with a space is a command. */
const noteText = (text) => text.split("\n").map((line) => (line.startsWith(" ") ? h("pre", line.trim()) : h("", line)));

function figures({ name, figures: all }) {
  const holder = h("");
  const draw = (place) => {
    const { spec, narrow, caption } = all[place];
    fill(holder, chart(`${name}-forest`, spec, narrow), h("p.quiet", caption, " Click an estimate to read its transcripts."));
  };
  draw(0);
  const choice = all.length > 1 && h(".controls", menu("Figure", all.map((figure, place) => [place, figure.title]), 0, draw));
  return h("section.forest", choice, holder);
}

function threatList({ found, checked }) {
  const list = (texts) => h("ul", texts.map((text) => h("li", text)));
  return [
    found.length > 0 && list(found.slice(0, 6)),
    found.length > 6 && folded(`${found.length - 6} more`, list(found.slice(6))),
    h("p.quiet", checked),
  ];
}
