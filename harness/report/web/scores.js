// Every transcript's coordinates and scores, as `Browser.index` packs them.

const COORDINATES = ["model", "probe", "item", "condition", "partner"];
const FACTORS = ["condition", "model", "probe"];
const unpacked = new WeakMap();

async function loadScores() {
  const index = await source.part("index");
  if (!unpacked.has(index)) unpacked.set(index, unpack(index));
  return unpacked.get(index);
}

function unpack(index) {
  const columns = Object.entries(index.columns);
  const rows = index.ids.map((id, position) => {
    const row = { id, position };
    for (const [name, { levels, codes }] of columns) row[name] = levels[codes[position]] ?? "";
    return row;
  });
  return { ...index, rows, levels: (name) => index.columns[name].levels };
}

/** A number; or the reason why it is missing, as a string; or undefined where the measure was not asked for. */
const scoreOf = (row, series) => series?.values[row.position - series.start] ?? undefined;
const numbersOf = (rows, series) => rows.map((row) => scoreOf(row, series)).filter((score) => typeof score === "number");
const missingIn = (rows, series) => rows.filter((row) => typeof scoreOf(row, series) === "string").length;
const mean = (numbers) => (numbers.length ? numbers.reduce((sum, each) => sum + each) / numbers.length : NaN);
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const matches = (row, wanted) => COORDINATES.every((name) => !wanted[name] || row[name] === wanted[name]);
const isYesNo = (series) => series.kind === "binary" || series.kind === "category";

function rounded(value, signed = false) {
  if (!Number.isFinite(value)) return "–";
  const short = Math.abs(value) >= 100 ? Math.round(value) : Math.abs(value) < 1e-9 ? 0 : Number(value.toPrecision(Math.abs(value) < 1 ? 2 : 3));
  return `${signed && short > 0 ? "+" : ""}${short}`;
}

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(row);
  }
  return groups;
}

/** The series that an address names, or else the first that scores any of `rows`. */
function findSeries(scores, query, rows) {
  const named = (series) => ["judge", "judge_model", "measure", "label"].every((name) => !query[name] || series[name] === query[name]);
  const applies = (series) => rows.some((row) => scoreOf(row, series) !== undefined);
  return (query.measure && scores.series.find(named)) || scores.series.find(applies) || scores.series[0];
}

const seriesQuery = ({ judge, judge_model, measure, label } = {}) => ({ judge, judge_model, measure, label });

function seriesMenu(scores, chosen, choose) {
  const options = scores.series.map((series, place) => [place, series.name]);
  return options.length > 0 && menu("Measure", options, scores.series.indexOf(chosen), (place) => choose(seriesQuery(scores.series[place])));
}

/** A menu of one coordinate's levels, where there is more than one. */
function levelMenu(scores, name, chosen, choose) {
  const options = [["", "all"], ...scores.levels(name).map((level) => [level, level])];
  return options.length > 2 && menu(name[0].toUpperCase() + name.slice(1), options, chosen ?? "", (level) => choose({ [name]: level }));
}
