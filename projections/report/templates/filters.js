// Which changes a reader's filters select, and in what order. Nothing here touches the page.

const cents = (text) => (text === null ? null : BigInt(text.replace(".", "")));
const size = (amount) => (amount < 0 ? -amount : amount);
const sum = (items) => items.reduce((total, each) => total + (each.amount ?? 0n), 0n);

// As `Change.parts`.
function partsOf(effect, move, [restKind, restOutcome, moveKind, moveOutcome]) {
  const rest = { kind: restKind, outcome: restOutcome, amount: effect === null ? null : effect - (move ?? 0n) };
  return [rest, { kind: moveKind, outcome: moveOutcome, amount: move }].filter((part) => part.kind);
}

// The reverse of `Listing.packed`.
function unpack({ rows, shared }) {
  return rows.map(([awardId, piid, effect, move, before, balance, parts, ...others]) => ({
    awardId,
    piid,
    amount: cents(effect),
    parts: partsOf(cents(effect), cents(move), shared[parts]),
    before,
    balance,
    ...described(others, shared),
  }));
}

function described([edition, supplier, agency, link, signals, notes, fields], shared) {
  return {
    edition: shared[edition],
    supplierId: shared[supplier][0],
    supplierName: shared[supplier][1],
    parentName: shared[supplier][2],
    parentId: shared[supplier][3],
    agency: shared[agency],
    linkParts: shared[link],
    signals: shared[signals],
    notes: shared[notes],
    fields: fields.map(([field, before, after]) => ({ name: shared[field][0], group: shared[field][1], before, after })),
  };
}

// Letter case, spaces and punctuation do not count, except for a decimal point.
const folded = (text) => text.normalize().toLowerCase().replace(/[^\p{L}\p{N}.]|(?<!\d)\.|\.(?!\d)/gu, "");
const contains = (text, part) => Boolean(text) && folded(text).includes(part);

// A test of one changed field, or null if the filters ask nothing of fields.
function fieldTest({ field = "", text = "" }) {
  const part = folded(text);
  if (!field && !text) return null;
  const isAmount = amountTest(text);
  const fits = (value) => contains(value, part) || (value && isAmount(Number(value.replace(/[$,]/g, ""))));
  return (each) =>
    (!field || field === `field:${each.name}` || field === `group:${each.group}`) &&
    (!text || fits(each.before) || fits(each.after));
}

// Whether some dollars round to the text, which may be any amount as the page shows it: -$1,234.50, $748,974, $1.07M.
function amountTest(text) {
  const [, whole, fraction = "", suffix] = /^[+-]?\$?(\d[\d,]*)(?:\.(\d+))?\s*([KMBT]?)$/i.exec(text.trim()) ?? [];
  if (!whole) return () => false;
  const step = 1000 ** ["", "K", "M", "B", "T"].indexOf(suffix.toUpperCase()) / 10 ** fraction.length;
  const steps = Number(whole.replaceAll(",", "") + fraction);
  return (dollars) => Math.abs(Math.abs(dollars) / step - steps) <= 0.5;
}

function valueTest(filters) {
  const [isWanted, isAmount] = [fieldTest(filters), amountTest(filters.field ? "" : filters.text)];
  const amounts = (change) => [change, ...change.parts].map((each) => each.amount && Number(each.amount) / 100);
  return (change) =>
    change.fields.some(isWanted) ||
    [change.before, change.balance, ...amounts(change)].some((each) => each && isAmount(Number(each)));
}

// An award's whole id selects that award alone, though it may be part of another's.
function awardTest(award, changes) {
  const isExact = (change) => change.awardId === award;
  const part = folded(award);
  return changes.some(isExact) ? isExact : (change) => contains(change.piid, part) || contains(change.awardId, part);
}

// As with --supplier, a parent counts too.
function supplierTest({ supplier, supplier_id }) {
  if (supplier_id) return (change) => change.supplierId === supplier_id;
  const part = folded(supplier);
  const isId = (id) => [id, id.replace(/^[^:]*:/, "")].map(folded).includes(part); // it may have a scheme, as in uei:
  return (change) =>
    [change.supplierName ?? change.supplierId, change.parentName].some((name) => contains(name, part)) ||
    [change.supplierId, change.parentId].some((id) => id && isId(id));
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

function changeTest(changes, filters) {
  const [first, last = first] = (filters.date ?? "").split("/");
  const tests = [
    filters.kind && ((change) => change.signals.includes(filters.kind)),
    filters.outcome && ((change) => change.parts.some((part) => part.outcome === filters.outcome)),
    filters.date && ((change) => first <= change.edition && change.edition <= last),
    filters.agency && ((change) => change.agency === filters.agency),
    filters.supplier && supplierTest(filters),
    filters.award && awardTest(filters.award, changes),
    (filters.field || filters.text) && valueTest(filters),
  ].filter(Boolean);
  return (change) => tests.every((test) => test(change));
}

// Under a kind or an outcome, a change has the amount of only that part. So the rows add up to that figure.
function narrowed(change, { kind, outcome }) {
  const own = change.parts.filter((part) => (outcome ? part.outcome === outcome : part.kind === kind));
  return own.length && own.length < change.parts.length ? { ...change, amount: sum(own) } : change;
}

// Changes that tie stay as they came, which is largest first.
function selected(changes, filters) {
  const ascending = (key) => (a, b) => Number(key(a) > key(b)) - Number(key(a) < key(b));
  const descending = (key) => (a, b) => ascending(key)(b, a);
  const amount = (change) => change.amount ?? 0n;
  const orders = {
    newest: descending((change) => change.edition),
    oldest: ascending((change) => change.edition),
    largest: descending((change) => size(amount(change))),
    rise: descending(amount),
    fall: ascending(amount),
  };
  const rows = changes.filter(changeTest(changes, filters)).map((change) => narrowed(change, filters));
  return rows.sort(orders[filters.order ?? "newest"]);
}
