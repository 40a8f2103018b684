// Labelling by keyboard. The page moves on only when the server has said that the label is on disk.

const WORK_TITLES = {
  random: "Random sample",
  disagreement: "Disagreements",
  adjudication: "Adjudication",
  skipped: "Skipped earlier",
};
const MOST_KEYED_LABELS = 9;

pages.set("label", {
  needs: "desk",
  order: 0,
  async render(query, view) {
    const desk = await source.request("desk");
    const reading = h(".reading");
    const form = h(".answers");
    const status = h("p.quiet", { role: "status" });
    const problem = h("");
    const note = h("input", { type: "text", "aria-label": "Note", placeholder: "Note (optional)", maxlength: 10000 });
    let [place, current, values, asking, busy, raw] = [0, null, {}, 0, false, false];

    /** Keys are dead while a request is out, so that none lands on a case that the rater has not seen. */
    async function patiently(work) {
      if (busy) return;
      busy = true;
      fill(problem);
      await work().catch((error) => fill(problem, failure(error)));
      busy = false;
      drawForm();
    }

    async function open(wanted) {
      current = await source.request("case", { place: wanted });
      [place, values, asking, note.value] = [wanted, { ...current?.answer?.values }, 0, current?.answer?.note ?? ""];
      drawReading();
      scrollTo(0, 0);
      if (current?.one_turn) reading.querySelector(".target")?.scrollIntoView();
    }

    const save = (answers) =>
      patiently(async () => {
        const body = JSON.stringify({ ticket: current.ticket, values: answers, note: note.value });
        const headers = { "Content-Type": "application/json", "X-Harness-Token": given.token };
        const { saved } = await source.request("label", {}, { method: "POST", headers, body }).catch((error) => {
          throw new Error(`This label was not saved. ${error.message}`);
        });
        fill(status, `${counted(saved, "answer")} saved`);
        await open(place + 1);
      });

    function answer(position, value) {
      if (busy) return;
      values[desk.measures[position].name] = value;
      const unanswered = desk.measures.findIndex((measure) => !Object.hasOwn(values, measure.name));
      asking = position + 1 < desk.measures.length ? position + 1 : unanswered;
      if (asking >= 0) return drawForm();
      asking = position;
      save(values);
    }

    function back() {
      if (busy) return;
      if (asking > 0) (asking -= 1), drawForm();
      else if (place > 0) patiently(() => open(place - 1));
    }

    function drawReading() {
      const ending = "Nothing is left in this queue. Stop the command with Ctrl-C to update the report.";
      fill(reading, current ? labelCards(current, raw) : h("p.finding", ending));
    }

    function drawForm() {
      const choices = current ? choicesOf(desk.measures[asking]).filter((choice) => choice.key) : [];
      view.once = true;
      view.keys = {
        ...Object.fromEntries(choices.map(({ key, value }) => [key, () => answer(asking, value)])),
        ...(current && { s: () => save({}), c: () => note.focus() }),
        ...(current?.answer && { f: () => patiently(() => open(place + 1)) }),
        b: back,
        r: () => ((raw = !raw), drawReading()),
      };
      form.dataset.place = place;
      const question = (measure, position) =>
        labelQuestion(measure, values[measure.name], position === asking, (value) => answer(position, value), view.keys);
      const hints = { s: "skip", b: "back", f: "forward", c: "note", r: "raw text" };
      fill(form,
        current && h("h2", `Case ${(place + 1).toLocaleString("en")} of ${desk.cases.toLocaleString("en")}`),
        current?.disputed.length > 0 && h(".caution", "The raters said:", h("ul", current.disputed.map(raterSaid))),
        current && [desk.measures.map(question), note],
        h(".choices", Object.entries(hints).filter(([key]) => view.keys[key]).map(([key, text]) => button([h("kbd", key), text], view.keys[key]))));
      requestAnimationFrame(focusNumber);
      focusNumber();
    }

    function focusNumber() {
      const field = form.querySelector(".asking input");
      if (!field || [field, note].includes(document.activeElement)) return;
      field.focus({ preventScroll: true });
      field.select();
    }

    note.addEventListener("keydown", (event) => event.key === "Enter" && (note.blur(), focusNumber()));
    await patiently(() => open(desk.first_open ?? desk.cases));
    const by = `${desk.by_model ? "model-labelled by" : "labelled by"} ${desk.rater}`;
    return [
      h("h1", WORK_TITLES[desk.work]),
      h("p.quiet", `${desk.judge}, rubric ${desk.version}, ${by}. You can stop after any case.`),
      h(".bench", reading,
        h("aside", problem, form, status,
          h("h2", "Rubric"),
          desk.instructions.map(plainText),
          desk.references.map(([title, text]) => folded(title, plainText(text))))),
    ];
  },
});

const spelled = (value) => (value === null ? "does not apply" : value === true ? "yes" : value === false ? "no" : String(value));

const raterSaid = ({ values, note }) =>
  h("li", Object.entries(values).map(([name, value]) => `${name}: ${spelled(value)}`).join(", "), note && h(".quiet", note));

/** A measure's answers that have a button. Numbers are typed, and so is the place of a label in a long list. */
function choicesOf({ kind, labels, optional }) {
  const keyed = labels.length <= MOST_KEYED_LABELS;
  const listed = labels.map((value, place) => ({ value, key: keyed && String(place + 1), hint: String(place + 1) }));
  const answers = kind === "binary" ? [{ value: true, key: "y" }, { value: false, key: "n" }] : listed;
  return optional ? [...answers, { value: null, key: "x" }] : answers;
}

function labelQuestion(measure, chosen, isAsked, choose, keys) {
  const { kind, labels, scale, name, description } = measure;
  const [low, high] = kind === "category" ? [1, labels.length] : (scale ?? [0, Infinity]);
  const range = high === Infinity ? "0 or more" : `${low} to ${high}`;
  function typed(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (/^[a-z]$/.test(event.key)) return event.preventDefault(), event.repeat || keys[event.key]?.();
    if (event.key !== "Enter" || event.repeat) return;
    const number = Number(event.target.value.trim().replace(",", ".") || NaN);
    const value = kind === "category" ? labels[number - 1] : number;
    if (number >= low && number <= high && value !== undefined) choose(value);
    else event.target.select(), event.target.setAttribute("aria-invalid", "true");
  }
  const takesNumber = kind === "scale" || kind === "count" || labels.length > MOST_KEYED_LABELS;
  const field = { type: "text", inputmode: "decimal", "aria-label": name, value: typeof chosen === "number" && String(chosen), onkeydown: typed };
  const choice = ({ value, key, hint }) =>
    button([h("kbd", key || hint), h("bdi", spelled(value))], () => choose(value), { "aria-pressed": String(chosen === value) });
  return h(isAsked ? "fieldset.asking" : "fieldset",
    h("legend", name),
    description && plainText(description),
    h(".choices", takesNumber && h("label", h("input", field), ` ${range}, then `, h("kbd", "Enter")), choicesOf(measure).map(choice)));
}

function labelCards({ shown, one_turn }, raw) {
  const byModel = ({ by }) => /^(assistant|AI \d+)$/.test(by);
  const target = one_turn && shown.findLast(byModel);
  return shown.map((message) =>
    h(`article.message${byModel(message) ? ".model" : ""}${message === target ? ".target" : ""}`,
      h("header", h("bdi", message.by), message === target && h("span.flag", "label this message")),
      message.html && !raw ? markdown(message.html) : plainText(message.text),
      !message.text.trim() && h(".quiet", "(no text)")));
}
