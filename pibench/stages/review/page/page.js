const packet = readData("packet");
const { entries, dimensions } = packet;
const IDENTITY = ["reviewer", "reviewer_kind", "background"];
const byId = (id) => document.getElementById(id);

// Each delivery has a storage key of its own, so two open tabs cannot wipe each other's work.
// `unkept` holds what the browser refused to store.
const prefix = `pibench-review-${packet.id}-`;
const unkept = new Map();

function recall(name) {
  try {
    return unkept.get(name) ?? JSON.parse(localStorage.getItem(prefix + name));
  } catch {
    return null;
  }
}

function keep(name, value) {
  try {
    localStorage.setItem(prefix + name, JSON.stringify(value));
    unkept.delete(name);
  } catch {
    unkept.set(name, value);
    byId("unkept").hidden = false;
  }
}

const ratingOf = (entry) => recall(entry.id) ?? { points: dimensions.map(() => null), notes: "" };
const isScored = (entry) => !ratingOf(entry).points.includes(null);

let position = 0;
// The dimension that the next digit scores. Past the last one, a stray digit changes nothing.
let active = 0;
let scored = new Set();

function say(text) {
  byId("message").textContent = text;
  byId("message").hidden = !text;
}

function go(to) {
  position = Math.min(Math.max(to, 0), entries.length - 1);
  keep("position", position);
  const gap = ratingOf(entries[position]).points.indexOf(null);
  active = gap < 0 ? dimensions.length : gap;
  showDelivery(entries[position]);
  showScores();
  for (const pane of [window, ...document.querySelectorAll("main > section")]) pane.scrollTo(0, 0);
}

function goToUnscored() {
  const open = (entry) => !scored.has(entry.id);
  const later = entries.findIndex((entry, at) => at > position && open(entry));
  const found = later < 0 ? entries.findIndex(open) : later;
  say(found < 0 ? "Every delivery is scored. Save the file and send it back." : "");
  if (found >= 0) go(found);
}

function showDelivery(entry) {
  const { question, reference, sources, free_text: freeText } = packet.cases[entry.case];
  byId("position").value = position + 1;
  byId("previous").disabled = position === 0;
  byId("next").disabled = position === entries.length - 1;
  byId("entry-id").textContent = entry.id;
  byId("question").textContent = question;
  byId("reference").textContent = reference;
  byId("reference-box").open = false;
  byId("notes").value = ratingOf(entry).notes;
  const masked = () => element("mark", { className: "masked" }, packet.mask);
  const pieces = entry.answer.split(packet.mask).flatMap((piece, at) => (at ? [masked(), piece] : [piece]));
  byId("answer").replaceChildren(...pieces);
  showSources(sources, entry.cited, null);
  byId("citations").replaceChildren(
    entry.cited.length ? element("h3", {}, "Cited spans") : "",
    ...entry.cited.map((span) => citation(sources, entry.cited, span)),
  );
  for (const note of document.querySelectorAll(".free-text")) note.hidden = !freeText;
}

function showSources(sources, cited, chosen) {
  const blocks = sources.flatMap(({ id, doi, text }) => {
    const spans = cited
      .filter((span) => span.source_id === id)
      .map((span) => ({ ...span, kind: span === chosen ? "cited chosen" : "cited" }));
    return [
      element("h3", {}, `${id} `, element("span", { className: "muted" }, doi)),
      element("p", { className: "text" }, highlight(text, spans)),
    ];
  });
  byId("sources").replaceChildren(...blocks);
}

function citation(sources, cited, span) {
  const { text } = sources.find((source) => source.id === span.source_id);
  const quote = Array.from(text).slice(span.start, span.end).join("");
  const onclick = () => {
    showSources(sources, cited, span);
    document.querySelector("mark.chosen")?.scrollIntoView({ block: "center" });
  };
  const place = element("b", {}, `${span.source_id} ${span.start}–${span.end} `);
  return element("button", { onclick }, place, element("span", { className: "text" }, quote));
}

function showScores() {
  const { points } = ratingOf(entries[position]);
  dimensions.forEach((name, at) => {
    byId(name).classList.toggle("active", at === active);
    for (const button of byId(name).querySelectorAll("button")) {
      button.setAttribute("aria-pressed", Number(button.value) === points[at]);
    }
  });
  const total = points.reduce((sum, given) => sum + given, 0);
  byId("total").textContent = points.includes(null) ? "" : `${total} of ${2 * dimensions.length}`;
  byId("bar").value = scored.size / entries.length;
  byId("progress").textContent = `${scored.size} of ${entries.length} scored`;
}

function give(at, points) {
  const entry = entries[position];
  const rating = ratingOf(entry);
  rating.points[at] = points;
  keep(entry.id, rating);
  scored[isScored(entry) ? "add" : "delete"](entry.id);
  active = points === null ? at : at + 1;
  say("");
  showScores();
}

function activate(at) {
  active = Math.min(Math.max(at, 0), dimensions.length - 1);
  showScores();
}

// As in a text: clear the score under the cursor or, if there is none, the one before it.
function erase() {
  const given = ratingOf(entries[position]).points[active] ?? null;
  give(given === null ? Math.max(active - 1, 0) : active, null);
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  if (event.key === "Enter" && event.target.matches("button, summary")) return;
  const score = () => active < dimensions.length && !event.repeat && give(active, Number(event.key));
  const onScores = {
    0: score,
    1: score,
    2: score,
    ArrowUp: () => activate(active - 1),
    ArrowDown: () => activate(active + 1),
    Backspace: erase,
  };
  const elsewhere = {
    ArrowLeft: () => go(position - 1),
    ArrowRight: () => go(position + 1),
    Enter: goToUnscored,
    n: () => byId("notes").focus(),
    N: () => byId("notes").focus(),
  };
  const action = onScores[event.key] ?? elsewhere[event.key];
  if (!action) return;
  event.preventDefault();
  // Leave whichever button was last clicked, or Enter would press it again.
  event.target.blur();
  action();
  if (onScores[event.key]) document.querySelector(".active")?.scrollIntoView({ block: "nearest" });
}

function requireIdentity() {
  const missing = ["reviewer", "reviewer_kind"].map(byId).find((field) => !field.value.trim());
  say(missing ? "First give your name, and say whether you are a person or a model." : "");
  byId("about").open = Boolean(missing);
  missing?.focus();
  return !missing;
}

function saveFile() {
  if (!requireIdentity()) return;
  const identity = Object.fromEntries(IDENTITY.map((name) => [name, byId(name).value.trim()]));
  let partly = 0;
  const rows = entries.map((entry) => {
    const { points, notes } = ratingOf(entry);
    const whole = !points.includes(null);
    if (!whole && points.some((given) => given !== null)) partly += 1;
    const scores = dimensions.map((name, at) => [name, whole ? points[at] : null]);
    return { format: 1, id: entry.id, ...Object.fromEntries(scores), notes, ...identity };
  });
  const text = `[\n${rows.map((row) => JSON.stringify(row)).join(",\n")}\n]\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  const download = `review-${identity.reviewer.replace(/[^\p{L}\p{N}]+/gu, "-")}.json`;
  element("a", { href, download }).click();
  const unfinished = partly ? ` Partly scored, and so saved without scores: ${partly}.` : "";
  say(`Saved ${download} with ${scored.size} of ${entries.length} scored.${unfinished}`);
}

async function loadFile() {
  const [file] = byId("load").files;
  const rows = await file.text().then(JSON.parse).catch(() => null);
  byId("load").value = "";
  const ids = new Set(entries.map((entry) => entry.id));
  const fits = (row) =>
    ids.has(row?.id) &&
    [...IDENTITY, "notes"].every((name) => typeof row[name] === "string") &&
    dimensions.every((name) => [0, 1, 2, null].includes(row[name]));
  if (!Array.isArray(rows) || !rows.length || !rows.every(fits)) {
    return say(`${file.name} was not saved from this packet. Nothing changed.`);
  }
  const owner = byId("reviewer").value.trim();
  if (scored.size && owner && owner !== rows[0].reviewer) {
    return say(`This browser holds the work of ${owner}. Save it and clear it first.`);
  }
  for (const name of IDENTITY) keep(name, rows[0][name]);
  for (const row of rows) {
    const here = ratingOf(row);
    const points = isScored(row) ? here.points : dimensions.map((name, at) => row[name] ?? here.points[at]);
    keep(row.id, { points, notes: here.notes || row.notes });
  }
  refresh();
  say(`Loaded ${file.name}. Scores that were already in this browser are kept.`);
}

function forget() {
  if (!confirm("Clear your name, scores and notes from this browser? Files that you saved are kept.")) return;
  for (const name of [...IDENTITY, "position", ...entries.map((entry) => entry.id)]) {
    if (unkept.has(name)) unkept.delete(name);
    else if (recall(name) !== null) localStorage.removeItem(prefix + name);
  }
  position = 0;
  refresh();
}

function refresh() {
  for (const name of IDENTITY) byId(name).value = recall(name) ?? "";
  scored = new Set(entries.filter(isScored).map((entry) => entry.id));
  go(position);
}

for (const name of IDENTITY) byId(name).oninput = () => keep(name, byId(name).value);
dimensions.forEach((name, at) => {
  for (const button of byId(name).querySelectorAll("button")) {
    button.onclick = () => {
      give(at, Number(button.value));
      byId(name).focus({ preventScroll: true });
    };
  }
});
byId("notes").oninput = ({ target }) => {
  keep(entries[position].id, { ...ratingOf(entries[position]), notes: target.value });
};
byId("position").onchange = ({ target }) => {
  go(Math.trunc(target.valueAsNumber || position + 1) - 1);
  target.blur();
};
byId("previous").onclick = () => go(position - 1);
byId("next").onclick = () => go(position + 1);
byId("next-unscored").onclick = goToUnscored;
byId("begin").onclick = requireIdentity;
byId("save").onclick = saveFile;
byId("load").onchange = loadFile;
byId("forget").onclick = forget;
document.addEventListener("keydown", onKey);
window.addEventListener("storage", ({ key }) => key?.startsWith(prefix) && !key.endsWith("position") && refresh());

byId("count").textContent = byId("position").max = entries.length;
position = recall("position") ?? 0;
refresh();
byId("about").open = !byId("reviewer").value || !byId("reviewer_kind").value;
