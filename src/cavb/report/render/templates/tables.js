// Fits each table to its card, and copies and saves it. Python has written every form of it.
const MOST_PINNED = 0.66; // The share of a card's width that the names of rows may keep.
const MOST_ROWS = 36; // A longer table scrolls under its headings.
const SMALLEST = { laptop: 0.78, phone: 0.88 }; // How far a table shrinks before it scrolls instead.
let forms; // For each table: as CSV, with tabs for the clipboard, and as LaTeX.
const unpacked = (async () => {
  const bytes = Uint8Array.from(atob(page.tables), (letter) => letter.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  forms = await new Response(text).json();
})();
const formOf = (table) => forms[table.closest(".card").dataset.table];

function fitTables(cards) {
  const frames = cards.map((card) => card.querySelector(".cavb-scroll"));
  for (const card of cards) card.querySelector(".controls") ?? card.append(controls(card));
  for (const frame of frames) {
    frame.firstElementChild.style.zoom = "";
    frame.classList.toggle("tall", frame.querySelectorAll("tbody tr").length > MOST_ROWS);
    frame.querySelectorAll(".pinned").forEach((cell) => cell.classList.remove("pinned", "last"));
  }
  // All are measured before any is changed, which lays the page out once.
  const measured = frames.map((frame) => ({
    frame,
    room: frame.clientWidth,
    needed: frame.firstElementChild.offsetWidth,
    labels: [...frame.querySelectorAll("thead tr:last-child .label")].map(
      (cell) => cell.getBoundingClientRect().width,
    ),
  }));
  for (const { frame, room, needed, labels } of measured) {
    const table = frame.firstElementChild;
    const scale = needed > room ? (0.985 * room) / needed : 1;
    const scrolls = !onPaper() && scale < (room < NARROW ? SMALLEST.phone : SMALLEST.laptop);
    frame.classList.toggle("scrolls", scrolls);
    frame.tabIndex = frame.matches(".scrolls, .tall") ? 0 : -1;
    if (scrolls) pinLabels(table, labels, MOST_PINNED * room);
    else table.style.zoom = scale;
  }
}

// The names of rows stay in sight while the numbers scroll.
function pinLabels(table, widths, room) {
  const lefts = widths.map((_, place) => widths.slice(0, place).reduce((a, b) => a + b, 0));
  const pinned = lefts.filter((left, place) => !place || left + widths[place] <= room);
  table.style.setProperty("--pinned", `${pinned.at(-1) + widths[pinned.length - 1]}px`);
  for (const row of table.rows) {
    pinned.forEach((left, place) => {
      row.cells[place].classList.add("pinned");
      row.cells[place].classList.toggle("last", place === pinned.length - 1);
      row.cells[place].style.left = `${left}px`;
    });
  }
}

function controls(card) {
  const table = card.querySelector("table");
  const title = card.firstElementChild.textContent;
  const status = element("span", { role: "status" });
  const actions = {
    Copy() {
      pending = [linesOf(table)];
      status.textContent = document.execCommand("copy") ? "Copied" : "The browser would not copy";
      pending = null;
      setTimeout(() => (status.textContent = ""), 2500);
    },
    CSV: () => save(`${fileName(card)}.csv`, formOf(table).csv, "text/csv"),
    LaTeX: () => save(`${fileName(card)}.tex`, formOf(table).latex, "application/x-tex"),
  };
  const buttons = Object.entries(actions).map(([label, action]) => {
    const onclick = () => (forms ? action() : unpacked.then(action));
    return element("button", { type: "button", ariaLabel: `${label}: ${title}`, onclick }, label);
  });
  return element("div", { className: "controls" }, status, ...buttons);
}

// Such as "alphas_ipca_k3". A K of zero is none.
function fileName(card) {
  const chosen = (card.dataset.for ?? "").replace(/(^| )0$/, "").replace(/(^| )(\d+)$/, "$1k$2");
  return `${card.dataset.name} ${chosen}`.trim().replaceAll(" ", "_");
}

function save(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The headings, then each row. A line break within quotation marks is part of a cell.
const linesOf = (table) => formOf(table).tabs.match(/(?:"[^"]*"|[^"\n])+/g);

// A browser would copy two rows of headings and drop blank cells, which shifts the columns. So
// whatever rows of a table are selected go whole, under one line of headings.
function selectedParts() {
  const selection = getSelection();
  if (!forms || !/[\t\n]/.test(`${selection}`.trim())) return null;
  const tables = shownCards()
    .flatMap((card) => card.querySelector("table") ?? [])
    .filter((table) => !table.closest("details:not([open])"))
    .filter((table) => selection.containsNode(table.tBodies[0], true));
  if (!tables.length) return null;
  const ranges = Array.from({ length: selection.rangeCount }, (_, at) => selection.getRangeAt(at));
  const [whole, parts] = [ranges[0].cloneRange(), []];
  const chosen = tables.map((table) => {
    const [headings, ...lines] = linesOf(table);
    const isChosen = (row) => ranges.some((range) => textIn(range, row));
    return [headings, ...lines.filter((_, place) => isChosen(table.tBodies[0].rows[place]))];
  });
  // Only a selection gives text as it is shown, without the hidden cards.
  const between = (after, before) => {
    const range = whole.cloneRange();
    if (after) range.setStartAfter(after);
    if (before) range.setEndBefore(before);
    selection.removeAllRanges();
    selection.addRange(range);
    return `${selection}`.trim();
  };
  tables.forEach((table, place) => parts.push(between(tables[place - 1], table), chosen[place]));
  parts.push(between(tables.at(-1)));
  selection.removeAllRanges();
  ranges.forEach((range) => selection.addRange(range));
  return parts.filter((part) => part.length);
}

// Whether a range holds any of a node's text. One that only touches its edge does not.
function textIn(range, node) {
  if (!range.intersectsNode(node)) return false;
  const part = range.cloneRange();
  if (!node.contains(range.startContainer)) part.setStartBefore(node);
  if (!node.contains(range.endContainer)) part.setEndAfter(node);
  return `${part}` !== "";
}

// For a word processor, which makes a table only of HTML.
function asHtml(part) {
  if (typeof part === "string") return element("p", { innerText: part }).outerHTML;
  const rows = part.map((line) => {
    const cells = [...`\t${line}`.matchAll(/\t(?:"((?:[^"]|"")*)"|([^\t]*))/g)];
    const texts = cells.map(([, quoted, bare]) => quoted?.replaceAll('""', '"') ?? bare);
    return element("tr", {}, ...texts.map((text) => element("td", {}, text)));
  });
  return element("table", {}, ...rows).outerHTML;
}

let pending = null; // What the Copy button has asked for. Safari must be told that there is something.
document.addEventListener("beforecopy", (event) => pending && event.preventDefault());
document.addEventListener("copy", (event) => {
  const parts = pending ?? selectedParts();
  if (!parts) return;
  event.clipboardData.setData("text/plain", `${parts.flat().join("\n")}\n`);
  event.clipboardData.setData("text/html", parts.map(asHtml).join(""));
  event.preventDefault();
});
