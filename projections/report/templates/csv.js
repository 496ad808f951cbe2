// The matching changes as a file for a spreadsheet.

// A spreadsheet would run these as a formula, or turn them into another number or a date: =1+1, 0012, 12E3, 3-4.
const FORMULA = /^(\s*[=+\-@]|[\t\r\n])/;
const NUMBER_OR_DATE = /^(?![1-9]\d{0,14}$)[\d\s.,:/%$()+-]+(e[+-]?\d+)?$/i;

function textCell(text) {
  if (!text) return "";
  const mark = FORMULA.test(text) || NUMBER_OR_DATE.test(text) ? "'" : "";
  return `"${mark}${text.replaceAll('"', '""')}"`;
}

function csvOf(rows, data) {
  const text = (read) => (row) => textCell(read(row));
  const detail = ({ name, before, after }) => `${name}: ${before ?? "blank"} → ${after ?? "blank"}`;
  const amounts = {
    Change: ({ amount }) => (amount === null ? "" : decimal(amount)),
    "Amount before": ({ before }) => before ?? "",
    "Amount after": ({ balance }) => balance ?? "",
  };
  const columns = {
    Date: ({ edition }) => edition,
    Award: text(({ piid, awardId }) => piid ?? awardId),
    "Award id": text(({ awardId }) => awardId),
    Supplier: text(({ supplierName }) => supplierName),
    "Supplier id": text(({ supplierId }) => supplierId),
    Agency: text(({ agency }) => agency),
    "Kind of change": text(({ signals }) => signals.map((name) => data.signal_words[name]).join("; ")),
    ...(data.has_obligations && amounts),
    Details: text(({ fields }) => fields.map(detail).join("; ")),
    Notes: text(({ notes }) => notes.join(" ")),
    Link: text(({ linkParts, awardId }) => linkParts?.join(awardId)),
  };
  const lines = [Object.keys(columns), ...rows.map((row) => Object.values(columns).map((cell) => cell(row)))];
  // Without the byte order mark, Excel does not take the file for UTF-8.
  return new Blob(["\ufeff", ...lines.map((cells) => cells.join(",") + "\r\n")], { type: "text/csv" });
}
