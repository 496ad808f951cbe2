// Draws one change. The source's text only ever becomes a text node.

const FIELDS_AT_FIRST = 4;
const CONTEXT = 40; // characters kept on each side of what differs in a long value

function node(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

// Whole cents as a plain decimal. They can be too long for a Number.
function decimal(amount) {
  const digits = String(size(amount)).padStart(3, "0");
  return `${amount < 0 ? "-" : ""}${digits.slice(0, -2)}.${digits.slice(-2)}`;
}

function money(amount, plus = "") {
  const sign = amount < 0 ? "-" : amount > 0 ? plus : "";
  return `${sign}$${decimal(size(amount)).replace(/\B(?=(\d{3})+\.)/g, ",")}`;
}

function focusOn(target) {
  target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

// How many characters two texts share at their start and at their end, in whole words.
function sharedEnds(before, after) {
  const [ours, theirs] = [before, after].map((text) => text.split(/([\s,])/).filter(Boolean));
  const most = Math.min(ours.length, theirs.length);
  let head = 0;
  let tail = 0;
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  return [ours.slice(0, head).join("").length, ours.slice(ours.length - tail).join("").length];
}

// What two long values share is written once, and only that is ever shortened.
function drawField(field, isWhole) {
  const [before, after] = [field.before ?? "", field.after ?? ""];
  const isShort = Math.max(before.length, after.length) <= CONTEXT;
  const [head, tail] = isShort ? [0, 0] : sharedEnds(before, after);
  const isCut = !isWhole && head + tail > 3 * CONTEXT;
  let start = before.slice(0, head);
  let end = before.slice(before.length - tail);
  if (isCut && head > CONTEXT) start = "…" + start.slice(-CONTEXT).replace(/^\S*/, "");
  if (isCut && tail > CONTEXT) end = end.slice(0, CONTEXT).replace(/\S*$/, "") + "…";

  const differing = (tag, text) => {
    if (!text) return node("i", "", "blank");
    return text.length > head + tail && node(tag, "", text.slice(head, text.length - tail));
  };
  const [went, came] = [differing("del", before), differing("ins", after)];
  const value = node("span", "value", start, went, went && came && " → ", came, end);
  const line = node("p", "", node("span", "field", field.name), " ", value);
  if (isCut) {
    const button = node("button", "plain", "Show all the text");
    button.addEventListener("click", () => {
      const whole = drawField(field, true);
      line.replaceWith(whole);
      focusOn(whole);
    });
    line.append(" ", button);
  }
  return line;
}

// The fields that the reader asked for come first, and are never folded away.
function drawFields(fields, isWanted, wantsText) {
  const wanted = fields.filter(isWanted);
  const lines = [...wanted, ...fields.filter((field) => !isWanted(field))].map((field) =>
    drawField(field, wantsText && isWanted(field)),
  );
  const shown = Math.max(wanted.length, FIELDS_AT_FIRST);
  if (lines.length <= shown + 1) return lines;
  const rest = lines.splice(shown);
  return [...lines, node("details", "", node("summary", "", `${rest.length} more details`), ...rest)];
}

function drawAward(change) {
  const address = change.linkParts?.join(change.awardId);
  const name = node(address ? "a" : "span", "award id", change.piid ?? change.awardId);
  if (address) Object.assign(name, { href: address, rel: "noreferrer" });
  name.title = change.awardId;
  const parties = [change.supplierName ?? change.supplierId, change.agency].filter(Boolean);
  return node("div", "", name, ...parties.map((party) => node("span", "sub", party)));
}

function drawAmounts({ amount, parts, balance }, data) {
  const figure = amount
    ? node("b", amount > 0 ? "up" : "down", money(amount, "+"))
    : node("span", "quiet", amount === null ? "No amount given" : "No money moved");
  const shares = parts.filter((part) => parts.length > 1 && part.amount);
  const lines = shares.map((part) => `${data.signal_words[part.kind]}: ${money(part.amount, "+")}`);
  if (balance) lines.push(`Stood at ${money(cents(balance))} afterwards`);
  return node("div", "n", figure, ...lines.flatMap((line) => [" ", node("span", "sub", line)]));
}

function drawChange(change, data, fieldLines) {
  const tags = change.signals.flatMap((name) => [" ", node("span", `tag ${name}`, data.signal_words[name])]);
  const notes = change.notes.map((note) => node("p", "quiet", note));
  const what = node("div", "", node("time", "", data.days[change.edition]), ...tags, ...notes, ...fieldLines);
  return node("li", "", drawAward(change), what, data.has_obligations && drawAmounts(change, data));
}
