// Users' text reaches the page only as text nodes. One page of segments exists at a time.
const { names, colours, segments } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 50;
const byId = (id) => document.getElementById(id);
let shown = segments;
let page = 0;

function element(tag, attributes, ...children) {
  const drawn = ["svg", "path", "text", "circle"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Nodes lie on one line. Each slot's arcs hang between two nodes, as thick as their share of the vote.
function drawNetwork(slots) {
  const svg = element("svg", { role: "img", "aria-label": "Confusion network" });
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = "13px system-ui";
  let left = 6;
  let depth = 1;
  for (const slot of slots) {
    const arcs = slot.slice(0, 6).map(([word, share]) => [`${word || "∅"} ${Math.round(100 * share)}`, share]);
    const right = left + 34 + Math.max(...arcs.map(([label]) => ruler.measureText(label).width));
    arcs.forEach(([label, share], rank) => {
      const y = 24 + 26 * rank;
      const d = `M${left} 24 Q${left} ${y} ${left + 16} ${y} H${right - 16} Q${right} ${y} ${right} 24`;
      svg.prepend(element("path", { d, class: rank ? "" : "taken", "stroke-width": 0.7 + 4 * share }));
      svg.append(element("text", { x: (left + right) / 2, y: y - 6 }, label));
    });
    svg.append(element("circle", { cx: left, cy: 24, r: 4 }));
    depth = Math.max(depth, arcs.length);
    left = right;
  }
  svg.append(element("circle", { cx: left, cy: 24, r: 4 }));
  svg.setAttribute("width", left + 6);
  svg.setAttribute("height", 8 + 26 * depth);
  return element("div", { class: "network" }, svg);
}

function drawDetails(segment) {
  const details = element("details", {}, element("summary", {}, "Inputs and network"));
  const fill = () => {
    const rows = segment.inputs.map((text, system) => {
      const fault = segment.faults[system] ? [element("span", { class: "flag" }, segment.faults[system])] : [];
      const name = element("td", { style: `background:${colours[system]}` }, names[system]);
      return element("tr", {}, name, element("td", { dir: "auto" }, text, ...fault));
    });
    const key = "The blue path is the output. Numbers are percentages of the vote, and ∅ is no word.";
    details.append(drawNetwork(segment.slots), element("p", { class: "note" }, key), element("table", {}, ...rows));
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}

function drawSegment(segment) {
  const flags = segment.flags.map((flag) => element("span", { class: "flag" }, flag));
  const heading = `Line ${segment.line} · agreement ${Math.round(100 * segment.agreement)}%`;
  const spans = segment.spans.map(([text, systems]) => {
    const style = systems.length === names.length ? "" : `background:${colours[systems[0]]}`;
    return element("span", { style, title: systems.map((system) => names[system]).join(", ") }, text);
  });
  const item = element("li", {}, element("small", {}, heading), ...flags);
  if (segment.source !== null) item.append(element("p", { class: "source", dir: "auto" }, segment.source));
  item.append(element("p", { class: "output", dir: "auto" }, ...spans));
  if (segment.inputs) item.append(drawDetails(segment));
  return item;
}

function turnTo(number) {
  page = number;
  const first = page * PAGE;
  const last = Math.min(first + PAGE, shown.length);
  byId("queue").replaceChildren(...shown.slice(first, last).map(drawSegment));
  byId("position").textContent = shown.length ? `${first + 1}–${last} of ${shown.length}` : "nothing found";
  byId("previous").disabled = page === 0;
  byId("next").disabled = last === shown.length;
}

function filter() {
  const wanted = byId("search").value.toLowerCase();
  const textOf = (segment) => `${segment.source ?? ""}\n${segment.spans.map(([text]) => text).join("")}`;
  shown = segments.filter((segment) => segment.flags.length || !byId("flagged").checked);
  if (wanted) shown = shown.filter((segment) => textOf(segment).toLowerCase().includes(wanted));
  if (byId("order").value === "line") shown.sort((a, b) => a.line - b.line);
  turnTo(0);
}

names.forEach((name, system) => byId("legend").append(element("span", { style: `background:${colours[system]}` }, name)));
for (const id of ["order", "flagged", "search"]) byId(id).addEventListener("input", filter);
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
filter();
