// The runs under a folder.

pages.set("runs", {
  needs: "runs",
  order: 0,
  async render() {
    const { folder, runs } = await source.part("runs");
    const entry = (run) =>
      h("li",
        h("a", { href: `/runs/${encodeURIComponent(run.folder)}/` }, run.folder),
        h("span.quiet", run.facts),
        run.description && h("", run.description));
    return [
      h("h1", "Runs"),
      h("p.quiet", runs.length ? `In ${folder}, the latest first.` : `There is no run in ${folder} yet.`),
      h("ul.listing", runs.map(entry)),
    ];
  },
});
