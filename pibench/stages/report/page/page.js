const PAGE_ITEMS = 10;
const { blockItems, tasks, results, comparisons, endpoints } = readData("items");
const control = (id) => document.getElementById(id);
const loaded = new Promise((resolve) => document.addEventListener("DOMContentLoaded", resolve));

let matches = [];
let first = 0;
// Work that waits for a block is dropped once something newer has been asked for.
let latest = 0;

// A large page is usable while it still loads. A block is whole once anything follows it.
async function readBlock(task, index) {
  const name = `${task}-${Math.floor(index / blockItems)}`;
  while (document.readyState === "loading" && !control(`data-${name}`)?.nextSibling) {
    await Promise.race([loaded, new Promise((resolve) => setTimeout(resolve, 20))]);
  }
  return readData(name);
}

function chosenFilters() {
  const endpoint = endpoints[control("endpoint").value];
  return {
    task: tasks[control("task").value],
    endpoint,
    comparison: comparisons[control("comparison").value],
    relation: control("relation").value,
    outcome: control("outcome").value,
    search: control("search").value.trim().toLowerCase(),
  };
}

// The places of the arms on show: the baseline and then the candidate, or else all of them.
function shownArms(task, comparison) {
  if (!comparison) return task.arms.map((_, place) => place);
  const pair = [comparison.baseline, comparison.candidate].map((arm) => task.arms.indexOf(arm));
  return pair.includes(-1) ? [] : pair;
}

function passes(row, task, { endpoint, relation, outcome }) {
  const applies = (one) => one.task === task.name && (one.kinds?.includes(row[0].kind) ?? true);
  if (endpoint && !applies(endpoint)) return false;
  if (outcome && !row.some((result) => result.outcome === outcome)) return false;
  if (!relation) return true;
  const names = endpoint ? [endpoint.score] : Object.keys(row[0].scores);
  const gains = names.flatMap((name) => row.map((result) => result.scores[name] - row[0].scores[name]));
  const [win, loss] = [gains.some((gain) => gain > 0), gains.some((gain) => gain < 0)];
  const unreviewed = endpoint && gains.some(Number.isNaN);
  return { win, loss, differ: win || loss, tie: !win && !loss && !unreviewed }[relation];
}

function holds({ items, texts }, index, arms, search) {
  const item = items[index % blockItems];
  const own = [item.question, item.reference, ...item.sources.map((source) => source[2])];
  const outputs = arms.flatMap((arm) => item.answers[arm][3]);
  const all = [item.id, item.cluster, ...[...own, ...outputs].map((number) => texts[number])];
  return all.some((text) => text.toLowerCase().includes(search));
}

async function filter() {
  const turn = ++latest;
  const paired = control("comparison").value !== "";
  for (const option of control("relation").querySelectorAll("[value=win], [value=loss]")) {
    option.disabled = !paired;
    if (option.disabled && option.selected) control("relation").value = "differ";
  }
  const filters = chosenFilters();
  const found = [];
  control("count").textContent = "Searching…";
  control("previous").disabled = control("next").disabled = true;
  for (const [place, task] of tasks.entries()) {
    const arms = shownArms(task, filters.comparison);
    if (!arms.length || (filters.task && filters.task !== task)) continue;
    let block;
    for (let index = 0; index < task.results[0].length; index++) {
      if (index % blockItems === 0) block = null;
      if (!passes(arms.map((arm) => results[task.results[arm][index]]), task, filters)) continue;
      if (filters.search && !block) {
        block = await readBlock(place, index);
        await breathe();
        if (turn !== latest) return;
      }
      if (!filters.search || holds(block, index, arms, filters.search)) found.push({ place, index, arms });
    }
  }
  matches = found;
  await show(0);
}

// Lets typing through during a long search. A timer would be slowed to 4 ms a turn.
function breathe() {
  return new Promise((resolve) => {
    const channel = new MessageChannel();
    channel.port1.onmessage = resolve;
    channel.port2.postMessage(null);
  });
}

async function show(from) {
  const turn = ++latest;
  const some = matches.slice(from, from + PAGE_ITEMS);
  const cards = await Promise.all(some.map(card));
  if (turn !== latest) return;
  first = from;
  control("list").replaceChildren(...cards);
  control("list").scrollTop = 0;
  control("spans").hidden = !control("list").querySelector("mark");
  const total = matches.length.toLocaleString("en");
  control("count").textContent = some.length ? `${from + 1}–${from + some.length} of ${total}` : "No item matches";
  control("previous").disabled = from === 0;
  control("next").disabled = from + PAGE_ITEMS >= matches.length;
}

const label = (text) => element("div", { className: "label" }, text);
const passage = (content) => element("div", { className: "text" }, content);
const fold = (title, open, ...content) => element("details", { open }, element("summary", {}, title), ...content);

function marked(spans, source, kind) {
  return spans.filter(([id]) => id === source).map(([, start, end]) => ({ start, end, kind }));
}

async function card({ place, index, arms }) {
  const task = tasks[place];
  const { items, texts } = await readBlock(place, index);
  const item = items[index % blockItems];
  const source = ([id, doi, text], cited, open) => {
    const spans = [...marked(item.spans, id, "reference"), ...marked(cited, id, "cited")];
    return fold(`Source ${id}, ${doi}`, open, passage(highlight(texts[text], spans)));
  };
  const column = (arm) => {
    const [reason, answer, cited, outputs, steps] = item.answers[arm];
    const { outcome, scores } = results[task.results[arm][index]];
    const raw = outputs.map((text) => element("pre", { className: "raw" }, texts[text]));
    return element(
      "div",
      { className: "panel" },
      element("h4", {}, task.arms[arm], element("span", { className: "muted" }, ` · ${outcome.replaceAll("_", " ")}`)),
      element("p", {}, ...Object.entries(scores).map(scoreMark)),
      element("div", { className: "text muted" }, texts[reason]),
      label(texts[answer] === null ? "Nothing was delivered" : "Answer"),
      texts[answer] !== null && passage(texts[answer]),
      ...item.sources.filter(([id]) => cited.some((span) => span[0] === id)).map((one) => source(one, cited, true)),
      fold("Raw output", texts[answer] === null && raw.length === 1, ...raw),
      steps.length > 0 && fold(`${steps.length} steps (diagnostics, not scored)`, false, stepList(steps)),
    );
  };
  const { kind } = results[task.results[0][index]];
  const labels = [...new Set([task.name, kind]), `cluster ${item.cluster}`].join(" · ");
  return element(
    "article",
    { className: "item" },
    element("h3", {}, item.id, element("span", { className: "note" }, ` ${labels}`)),
    ...item.images.map((name) => element("img", { className: "shown", src: readData(name), alt: "The image in the prompt" })),
    label("Question"),
    passage(texts[item.question]),
    ...item.sources.map((one) => source(one, [], item.sources.length <= 2)),
    label("Reference"),
    passage(texts[item.reference]),
    element("div", { className: "arms" }, ...arms.map(column)),
  );
}

function scoreMark([name, value]) {
  return element("span", { className: value === 1 ? "score full" : "score" }, `${name} ${+value.toFixed(3)}`);
}

function stepList(steps) {
  const entry = ([node, detail]) => element("li", {}, node, element("pre", {}, JSON.stringify(detail)));
  return element("ol", {}, ...steps.map(entry));
}

for (const [id, choices] of Object.entries({ task: tasks, endpoint: endpoints, comparison: comparisons })) {
  control(id).append(...choices.map(({ name }, place) => new Option(name, place)));
}
for (const outcome of new Set(results.map((result) => result.outcome))) {
  control("outcome").append(new Option(outcome.replaceAll("_", " "), outcome));
}
control("filters").addEventListener("input", filter);
control("previous").addEventListener("click", () => show(first - PAGE_ITEMS));
control("next").addEventListener("click", () => show(first + PAGE_ITEMS));
addEventListener("beforeprint", () => document.querySelectorAll(".table").forEach((table) => (table.open = true)));
filter();
