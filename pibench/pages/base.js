"use strict";

function readData(name) {
  return JSON.parse(document.getElementById(`data-${name}`).textContent);
}

// Strings among the children become text, never markup. Null and false are left out.
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

// `spans` holds {start, end, kind}: half-open ranges of code points, which may overlap.
// Each stretch of text is marked with the classes of all the kinds that cover it.
function highlight(text, spans) {
  const points = Array.from(text);
  const edges = spans
    .flatMap(({ start, end, kind }) => [[start, kind, 1], [end, kind, -1]])
    .sort((one, other) => one[0] - other[0]);
  const depths = new Map();
  const fragment = document.createDocumentFragment();
  let done = 0;
  for (const [at, kind, change] of [...edges, [points.length, "", 0]]) {
    if (at > done) {
      const stretch = points.slice(done, at).join("");
      const className = [...depths.keys()].filter((open) => depths.get(open) > 0).sort().join(" ");
      fragment.append(className ? element("mark", { className }, stretch) : stretch);
      done = at;
    }
    depths.set(kind, (depths.get(kind) ?? 0) + change);
  }
  return fragment;
}

