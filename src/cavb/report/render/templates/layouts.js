// Fits a Plotly layout to a width: as many panels abreast as have room, and labels that wrap.
// All sizes are in pixels.
const NARROW = 480; // A phone's plot is narrower, and a laptop's is not.
const LEAST_PANEL = 200;
const SHEET = 880; // The tallest plot that fits on a sheet with its title and note.
const [LETTER, ONE_LINE, TWO_LINES] = [6.9, 11, 31]; // The room that a label takes.

// In the order of their panels.
const axesOf = (layout, letter) =>
  Object.keys(layout)
    .filter((name) => name.startsWith(`${letter}axis`))
    .sort((a, b) => a.slice(5) - b.slice(5))
    .map((name) => layout[name]);

function fitted(layout, width) {
  if (width < NARROW) wrapRowNames(layout, width);
  const panel = layout.grid?.pattern === "independent" ? fitPanels(layout, width) : width;
  if (onPaper()) {
    layout.height = Math.min(layout.height * (layout.height > 250 ? 0.82 : 1), SHEET);
    layout.font = { size: 10 };
  }
  for (const axis of axesOf(layout, "x")) {
    if (axis.title?.text) axis.title.text = wrapped(axis.title.text, (panel - 70) / 7.6);
    if (axis.type === "date" && panel < NARROW) axis.nticks ??= Math.ceil(panel / 110);
    if (axis.type === "log" && panel < NARROW) axis.dtick &&= 2;
    // The columns of a matrix have its rows' names, in their order.
    const isMatrix = axis.ticktext?.length === layout.yaxis?.ticktext?.length;
    if (isMatrix && ONE_LINE * axis.ticktext?.length > panel - 180) axis.visible = false;
  }
  return Object.assign(layout, { width });
}

// Rearranges small multiples, and gives the width of each.
function fitPanels(layout, width) {
  const { grid } = layout;
  const axes = axesOf(layout, "y");
  const names = layout.yaxis?.ticktext;
  const columns = Math.max(1, Math.min(grid.columns, Math.floor(width / LEAST_PANEL)));
  if (columns < grid.columns) {
    const rows = Math.ceil(axes.length / columns);
    const each = Math.min(layout.height / grid.rows, names ? Infinity : 230);
    Object.assign(grid, { rows, columns, ygap: 76 / each });
    layout.height = rows * each;
  }
  grid.xgap = ((axes.some((axis) => axis.title?.text) ? 84 : 58) * columns) / width;
  axes.forEach((axis, place) => {
    // Only the first panel names the rows, and lines lead the eye to the others.
    if (axis.ticktext && columns > 1) {
      Object.assign(axis, { showticklabels: place % columns === 0, showgrid: true });
    }
  });
  return width / columns;
}

function wrapRowNames(layout, width) {
  for (const axis of axesOf(layout, "y").filter((each) => each.ticktext)) {
    axis.ticktext = axis.ticktext.map((name) => wrapped(name, (0.36 * width) / LETTER));
    axis.tickfont = { size: 10.5 };
  }
  const { ticktext = [], tickvals, range } = layout.yaxis ?? {};
  if (!ticktext.some((name) => name.includes("<br>"))) return;
  const steps = range ? tickvals.slice(1).map((at, place) => Math.abs(at - tickvals[place])) : [];
  const rows = steps.length ? Math.abs(range[1] - range[0]) / Math.min(...steps) : ticktext.length;
  layout.height = Math.max(layout.height, 70 + TWO_LINES * rows);
}

// In two lines at most, broken between words if they allow it.
function wrapped(label, letters) {
  const text = plain(label);
  if (text.length <= letters || label.includes("<br>")) return label;
  const middle = Math.ceil(text.length / 2);
  const longer = (at) => Math.max(at, text.length - at);
  const gaps = [...text.matchAll(/[ _…-]/g)].map((gap) => gap.index + 1);
  const best = gaps.toSorted((a, b) => longer(a) - longer(b))[0];
  const at = best && longer(best) <= letters + 2 ? best : middle;
  return `${escaped(text.slice(0, at))}<br>${escaped(text.slice(at))}`;
}
