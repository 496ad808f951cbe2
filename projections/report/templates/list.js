// Runs the list. The filters live in the page's address alone, so Back, reloading and a copied link all agree with it.

const PAGE = 20;
const MOST_AT_ONCE = 500; // that "Show more" adds
const MOST_PRINTED = 2000;
const ADDRESS = "#changes?";

const element = (id) => document.getElementById(id);
const number = (count) => count.toLocaleString("en-US");
const counted = (count) => `${number(count)} change${count === 1 ? "" : "s"}`;

const data = JSON.parse(element("data").textContent);
const changes = unpack(data);
const form = element("controls");
const controls = [...form.elements];

let filters = {};
let matching = [];
let shown = PAGE;

function readAddress() {
  const given = new URLSearchParams(location.hash.startsWith(ADDRESS) ? location.hash.slice(ADDRESS.length) : "");
  for (const control of controls) {
    const value = given.get(control.name) ?? "";
    if (control.value !== value) control.value = value;
    if (control.selectedIndex < 0) control.value = ""; // not one of its choices
  }
  filters = chosen();
  matching = selected(changes, filters);
  shown = PAGE;
  draw(shown);
}

function chosen() {
  return Object.fromEntries(controls.filter((each) => each.value).map((each) => [each.name, each.value]));
}

// Typing on in one box is one step of the browser's history, not one for each letter.
function writeAddress({ target }) {
  if (target.name === "supplier") form.elements.supplier_id.value = "";
  const address = ADDRESS + new URLSearchParams(chosen());
  if (target.type === "search" && filters[target.name]) location.replace(address);
  else location.assign(address);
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
}

function showMore() {
  const start = shown;
  shown += Math.min(3 * shown, MOST_AT_ONCE);
  drawRows(start, shown);
}

function goToList(address) {
  location.assign(address);
  readAddress();
  element("changes").scrollIntoView();
}

for (const link of document.querySelectorAll("[data-filters]")) {
  const address = ADDRESS + link.dataset.filters;
  link.setAttribute("href", address);
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return; // it opens elsewhere
    event.preventDefault();
    goToList(address);
  });
}
form.addEventListener("input", writeAddress);
form.addEventListener("submit", (event) => event.preventDefault());
element("clear").addEventListener("click", () => goToList(ADDRESS));
element("more").addEventListener("click", showMore);
addEventListener("hashchange", readAddress);
addEventListener("pageshow", readAddress);
addEventListener("beforeprint", () => {
  draw(Math.max(shown, MOST_PRINTED));
  if (!element("more").hidden) element("shown").append(" To print the others, narrow the list with the filters.");
  for (const details of element("rows").querySelectorAll("details")) details.open = true;
});
addEventListener("afterprint", () => draw(shown));

form.hidden = false;
readAddress();
if (location.hash.startsWith(ADDRESS)) element("changes").scrollIntoView();
