// Filters and sorts the review queue. Without this script, the whole queue is shown, newest first.
"use strict";

const PAGE = 10;
const element = (id) => document.getElementById(id);
const words = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);
// Amounts have two decimals, and can be too long for a Number.
const cents = (amount) => (amount ? BigInt(amount.replace(".", "")) : null);

// A row with no value comes last, in either direction.
const by = (key, direction) => (a, b) =>
  (a[key] === null) - (b[key] === null) || direction * ((a[key] > b[key]) - (a[key] < b[key]));

const ORDERS = {
  newest: by("edition", -1),
  oldest: by("edition", 1),
  rise: by("net", -1),
  fall: by("net", 1),
  balance: by("balance", -1),
  award: by("text", 1),
};

function start(body) {
  const rows = [...body.rows].map((node) => ({
    node,
    text: node.textContent.trim().toLowerCase(),
    reasons: [...node.querySelectorAll(".tag")].map((tag) => tag.textContent),
    edition: node.dataset.edition,
    fields: words(node.dataset.fields),
    net: cents(node.dataset.net),
    balance: cents(node.dataset.balance),
  }));

  function show(most) {
    const terms = words(element("search").value);
    const fields = words(element("field").value);
    const reason = element("reason").value;
    const matching = rows
      .filter((row) => terms.every((term) => row.text.includes(term)))
      .filter((row) => !reason || row.reasons.includes(reason))
      .filter((row) => !fields.length || fields.some((field) => row.fields.includes(field)))
      .sort(ORDERS[element("order").value]);
    body.replaceChildren(...matching.slice(0, most).map((row) => row.node));
    const [shown, all] = [body.rows.length, matching.length].map((count) => count.toLocaleString("en-US"));
    element("shown").textContent = matching.length ? `Showing ${shown} of ${all}.` : "No change matches.";
    element("more").hidden = matching.length <= most;
  }

  element("controls").hidden = false;
  element("controls").addEventListener("input", () => show(PAGE));
  element("more").addEventListener("click", () => show(body.rows.length * 3));
  show(PAGE);
}

if (element("queue")) start(element("queue").tBodies[0]);
