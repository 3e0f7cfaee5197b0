// Unpacks the page's data, and answers its buttons, its drawing and its table of nodes.

const all = query => [...document.querySelectorAll(query)];
const byId = id => document.getElementById(id);
const nodesOf = part => part.dataset.nodes.split(" ");

function unpack(id) {
  const text = atob(byId(id).textContent), bytes = new Uint8Array(text.length);
  for (let k = 0; k < text.length; k++) bytes[k] = text.charCodeAt(k);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], {type: "application/octet-stream"}));
  Object.assign(document.createElement("a"), {href, download: name}).click();
}

function find(typed) {
  const plain = name => name.toLowerCase().replace(/[\s_]/g, ""), wanted = plain(typed);
  const matches = part => wanted !== "" && nodesOf(part).some(node => plain(node).includes(wanted));
  for (const part of all("[data-nodes]")) part.classList.toggle("found", matches(part));
  const rows = all("tr.found"), exact = rows.find(row => plain(row.dataset.nodes) === wanted);
  byId("matches").textContent = wanted && `${rows.length} of ${all("tr[data-nodes]").length} nodes`;
  return (exact ?? rows[0])?.dataset.nodes;
}

// Gives the promise of the first node's plots.
function explore(data) {
  const chooser = byId("node"), tightest = [...chooser.options].map(option => option.value);
  const show = node => {
    chooser.value = node;
    for (const part of all("[data-nodes]")) part.classList.toggle("chosen", nodesOf(part).includes(node));
    return drawCharts(data.charts[`node ${node}`], data.arrays, byId("probed"));
  };
  const open = nodes => {
    const node = tightest.find(each => nodes.includes(each));
    // One after the other, so that quick clicks cannot mix two nodes' plots.
    if (node) drawn = drawn.then(() => show(node)).then(() => byId("probe").scrollIntoView({block: "nearest"}));
  };
  for (const part of all("[data-nodes]")) {
    part.addEventListener("click", () => open(nodesOf(part)));
    part.addEventListener("keydown", event => event.key === "Enter" && open(nodesOf(part)));
  }
  chooser.addEventListener("change", () => open([chooser.value]));
  byId("find").addEventListener("keydown", event => event.key === "Enter" && open([find(event.target.value)]));
  return show(tightest[0]);
}

async function start() {
  byId("find")?.addEventListener("input", event => find(event.target.value));
  byId("enlarge")?.addEventListener("change", event => byId("drawing").classList.toggle("enlarged", event.target.checked));
  const data = JSON.parse(await unpack("data"));
  for (const button of all("[data-save]")) {
    button.addEventListener("click", () => save(button.dataset.save, data.files[button.dataset.save]));
  }
  element("script", document.head, "", await unpack("library"));
  Bokeh.set_log_level("warn");
  if (byId("node")) await explore(data);
  for (const part of all("[data-charts]")) await drawCharts(data.charts[part.dataset.charts], data.arrays, part);
}

addEventListener("beforeprint", () => all("figure").forEach(figure => figure.copy?.()));

// A frame that is still being written holds back the load event, at which a headless browser prints.
const waiting = Object.assign(element("iframe", document.body), {hidden: true});
waiting.contentDocument.open();

// Settles once every plot that has been asked for is drawn.
let drawn = start().catch(error => {
  byId("unplotted").hidden = false;
  throw error;
}).finally(() => {
  waiting.contentDocument.close();
  waiting.remove();
});
