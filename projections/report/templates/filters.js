// Which changes a reader's filters select, and in what order. Nothing here touches the page.

// The reverse of `Listing.packed`.
function unpack({ rows, shared }) {
  return rows.map(([awardId, piid, net, balance, edition, supplier, agency, link, signals, notes, fields], rank) => ({
    rank,
    awardId,
    piid,
    net,
    balance,
    edition: shared[edition],
    supplierId: shared[supplier][0],
    supplierName: shared[supplier][1],
    agency: shared[agency],
    linkParts: shared[link],
    signals: shared[signals],
    notes: shared[notes],
    fields: fields.map(([field, before, after]) => ({ name: shared[field][0], group: shared[field][1], before, after })),
  }));
}

const folded = (text) => text.trim().toLowerCase();
const contains = (text, part) => Boolean(text) && text.toLowerCase().includes(part);

// A test of one changed field, or null if the filters ask nothing of fields.
function fieldTest({ field = "", text = "" }) {
  const part = folded(text);
  if (!field && !part) return null;
  return (each) =>
    (!field || field === `field:${each.name}` || field === `group:${each.group}`) &&
    (!part || contains(each.before, part) || contains(each.after, part));
}

// An award's whole id selects that award alone, though it may be part of another's.
function awardTest(award, changes) {
  const isExact = (change) => change.awardId === award;
  const part = folded(award);
  return changes.some(isExact) ? isExact : (change) => contains(change.piid, part) || contains(change.awardId, part);
}

function supplierTest({ supplier, supplier_id }) {
  if (supplier_id) return (change) => change.supplierId === supplier_id;
  const part = folded(supplier);
  const isId = (id) => id === part || id.endsWith(`:${part}`); // an id may start with its scheme, as in uei:
  return (change) => contains(change.supplierName ?? change.supplierId, part) || isId(folded(change.supplierId ?? ""));
}

// The changes by which the wanted supplier lost an award. They are listed under the new one, so its filter misses them.
function passedOn(changes, filters) {
  if (!filters.supplier) return [];
  const handovers = changes.filter((change) => change.signals.includes("supplier_changed"));
  const isStillTheirs = supplierTest(filters);
  return selected(handovers, { ...filters, supplier: "", field: "", text: filters.supplier }).filter(
    (change) => !isStillTheirs(change),
  );
}

function selected(changes, filters) {
  const [first, last = first] = (filters.date ?? "").split("/");
  const isWanted = fieldTest(filters);
  const tests = [
    filters.kind && ((change) => change.signals.includes(filters.kind)),
    filters.date && ((change) => first <= change.edition && change.edition <= last),
    filters.agency && ((change) => change.agency === filters.agency),
    filters.supplier && supplierTest(filters),
    filters.award && awardTest(filters.award, changes),
    isWanted && ((change) => change.fields.some(isWanted)),
  ].filter(Boolean);
  return ordered(
    changes.filter((change) => tests.every((test) => test(change))),
    filters.order,
  );
}

// The changes come largest first, so their rank orders amounts that a Number cannot tell apart.
function ordered(changes, order = "newest") {
  // A stand-in for the net change, with its sign and in its order.
  const signed = (change) => Math.sign(Number(change.net)) / (change.rank + 1);
  const byDate = (a, b) => {
    if (a.edition === b.edition) return 0;
    return a.edition < b.edition ? -1 : 1;
  };
  const orders = {
    newest: (a, b) => byDate(b, a),
    oldest: byDate,
    largest: (a, b) => a.rank - b.rank,
    rise: (a, b) => signed(b) - signed(a),
    fall: (a, b) => signed(a) - signed(b),
  };
  return changes.sort(orders[order]);
}
