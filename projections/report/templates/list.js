// Runs the list. The filters live in the page's address alone, so Back, reloading and a copied link all agree with it.

const PAGE = 20;
const MOST_AT_ONCE = 500; // that "Show more" adds
const PRINTED = 100; // unless the reader has opened more

const element = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en-US");
const counted = (count) => `${number(count)} change${count === 1 ? "" : "s"}`;

const data = JSON.parse(element("data").textContent);
const changes = unpack(data);
const form = element("controls");
const controls = [...form.elements];

const sectionLinks = [...document.querySelectorAll("a[href^='#']:not([data-filters])")].map((a) => [a, a.hash.slice(1)]);

let filters = {};
let matching = [];
let shown = PAGE;

// An address is a section and the filters, as in #totals?kind=cut.
function address(section, query = String(new URLSearchParams(chosen()))) {
  return `#${section}${query && "?"}${query}`;
}

function readAddress() {
  const given = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  for (const control of controls) {
    const value = given.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.value = ""; // not one of its choices
  }
  filters = chosen();
  const unknown = [...given].filter(([name, value]) => value && filters[name] !== value).map((each) => each.join("="));
  element("unknown").hidden = !unknown.length;
  element("unknown").textContent = `This report has no such filter as ${unknown.join(" or ")}, so the list ignores it.`;
  element("copied").textContent = "";
  for (const [link, section] of sectionLinks) link.href = address(section);
  matching = selected(changes, filters);
  shown = PAGE;
  draw(shown);
}

// The browser cannot find a section whose address has filters. A warning about them is in the list.
function goToSection() {
  const section = element(element("unknown").hidden ? location.hash.slice(1).split("?")[0] : "changes");
  if (!section) return;
  section.scrollIntoView();
  focusOn(section);
}

function chosen() {
  return Object.fromEntries(controls.filter((each) => each.value).map((each) => [each.name, each.value]));
}

// Typing on in one box is one step of the browser's history, not one for each letter.
function writeAddress({ target }) {
  if (target.name === "supplier") form.elements.supplier_id.value = "";
  const isTypingOn = target.type === "search" && filters[target.name];
  history[isTypingOn ? "replaceState" : "pushState"](null, "", address("changes"));
  readAddress();
}

function filtersInWords() {
  return controls
    .filter((each) => each.value && each.labels && each.name !== "order")
    .map((each) => `${each.labels[0].firstChild.data.trim()}: ${each.selectedOptions?.[0].text ?? each.value}`)
    .join("; ");
}

// A change that this file left out may match, so then no count is final.
function status(count) {
  const words = filtersInWords();
  const where = words ? ` (${words})` : "";
  const mayLackSome = data.left_out > 0 && !data.whole_kinds.includes(filters.kind);
  const handovers = passedOn(changes, filters).length;
  let found = `Showing ${number(count)} of ${counted(matching.length)}`;
  if (!matching.length) found = mayLackSome || handovers ? "None of those listed" : "No change in this report matches";
  return [
    `${found}${where}.`,
    matching.length && data.has_obligations && `Total of ${mayLackSome ? "those listed" : "all that match"}: ${money(sum(matching), "+")}.`,
    mayLackSome && `Another ${counted(data.left_out)} did not fit in this file${words && ", and may match"}.`,
    handovers && `${counted(handovers)} of supplier also had that name: search for it as an old value.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function drawRows(start, end) {
  const isWanted = fieldTest(filters) ?? (() => false);
  const drawRow = (change) => drawChange(change, data, drawFields(change.fields, isWanted, Boolean(filters.text)));
  element("rows").append(...matching.slice(start, end).map(drawRow));
  element("shown").textContent = status(element("rows").children.length);
  element("more").hidden = matching.length <= end;
}

function draw(count) {
  element("rows").replaceChildren();
  drawRows(0, count);
  element("clear").hidden = !Object.keys(filters).length;
  element("csv").disabled = !matching.length;
}

function showMore() {
  const start = shown;
  shown += Math.min(3 * shown, MOST_AT_ONCE);
  drawRows(start, shown);
  focusOn(element("rows").children[start]);
}

function download() {
  const link = Object.assign(node("a"), { href: URL.createObjectURL(csvOf(matching, data)), download: "changes.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
}

async function copyLink() {
  const link = new URL(address("changes"), location.href).href;
  try {
    await navigator.clipboard.writeText(link);
    element("copied").textContent = `Copied, for anyone who can open this file at the same place: ${link}`;
  } catch {
    element("copied").textContent = `Copy this link: ${link}`; // the browser keeps its clipboard from this page
  }
}

function followAddress() {
  readAddress();
  goToSection();
}

function goTo(hash) {
  history.pushState(null, "", hash);
  followAddress();
}

for (const link of document.querySelectorAll("[data-filters]")) {
  const wanted = Object.fromEntries(new URLSearchParams(link.dataset.filters));
  if (changes.some(changeTest(changes, wanted))) link.setAttribute("href", address("changes", link.dataset.filters));
  else link.removeAttribute("href"); // it would lead to an empty list
}
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // it opens elsewhere
    event.preventDefault();
    goTo(link.getAttribute("href"));
  });
}
form.addEventListener("input", writeAddress);
form.addEventListener("submit", (event) => event.preventDefault());
element("clear").addEventListener("click", () => goTo("#changes"));
element("more").addEventListener("click", showMore);
element("csv").addEventListener("click", download);
element("copy").addEventListener("click", copyLink);
addEventListener("hashchange", followAddress);
addEventListener("pageshow", readAddress);
addEventListener("beforeprint", () => {
  draw(Math.max(shown, PRINTED));
  if (!element("more").hidden) element("shown").append(" For the others, download the CSV, or show more before printing.");
});
addEventListener("afterprint", () => draw(shown));

form.hidden = element("actions").hidden = false;
element("rows").classList.remove("plain");
followAddress();
