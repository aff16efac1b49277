// Draws each plot to fit its card, when the reader comes near it or prints the page.
const isTouch = matchMedia("(any-pointer: coarse)").matches;
const drawn = new Set();
const nearing = new IntersectionObserver(
  (seen) => seen.forEach((each) => each.isIntersecting && draw(each.target)),
  { rootMargin: "600px" },
);

// Labels are escaped for Plotly, which would read tags in them.
const plain = (label) =>
  `${label}`.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
const escaped = (text) =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

// The page holds each list of months once, and a trace has its place.
function specOf(plot) {
  const spec = JSON.parse(plot.nextElementSibling.textContent);
  for (const trace of spec.data) if (Number.isInteger(trace.x)) trace.x = page.months[trace.x];
  return spec;
}

function fitPlots(plots) {
  for (const plot of drawn) {
    if (plot.closest("[hidden]")) forget(plot);
  }
  const widths = plots.map((plot) => plot.clientWidth);
  plots.forEach((plot, place) => {
    if (!widths[place]) return; // It is folded away.
    if (plot.spec?.layout.width !== widths[place]) prepare(plot, widths[place]);
    if (onPaper()) draw(plot);
    else nearing.observe(plot);
  });
}

function forget(plot) {
  if (drawn.delete(plot)) Plotly.purge(plot);
  nearing.unobserve(plot);
  plot.spec = null;
}

// Gives a plot its height and legend at once, so that nothing moves when it is drawn.
function prepare(plot, width) {
  const earlier = plot.spec?.data;
  forget(plot);
  const { data, layout } = plot.chosen?.() ?? specOf(plot);
  plot.spec = { data: earlier ?? data, layout: fitted(layout, width) };
  plot.style.height = `${layout.height}px`;
  plot.parentNode.querySelector(".legend")?.remove();
  if (layout.showlegend ?? data.length > 1) plot.before(legend(plot));
}

function draw(plot) {
  if (drawn.has(plot) || !plot.spec) return;
  drawn.add(plot);
  const { data, layout } = plot.spec;
  const save = {
    name: "Save as a picture",
    icon: Plotly.Icons.camera,
    click: () => savePicture(plot),
  };
  // With nothing to drag, Plotly leaves a swipe to the browser.
  const touch = isTouch ? { dragmode: false } : {};
  Plotly.newPlot(
    plot,
    data,
    { ...structuredClone(layout), ...touch, showlegend: false, template: page.template },
    {
      displaylogo: false,
      showTips: false,
      modeBarButtons: [[save, "resetScale2d"]],
      ...(isTouch && { displayModeBar: false, doubleClick: false, showAxisDragHandles: false }),
    },
  );
}

function savePicture(plot) {
  const card = plot.closest(".card");
  const { width, height, showlegend } = plot.spec.layout;
  const layout = { ...plot.layout, showlegend };
  const options = { format: "png", width, height, scale: 2, filename: fileName(card) };
  Plotly.downloadImage({ data: plot.data, layout }, options);
}

// Plotly's own legend takes the plot's room, and hides what does not fit. This one wraps as text.
function legend(plot) {
  const { data } = plot.spec;
  const colours = page.template.layout.colorway;
  const groups = new Map();
  data.forEach((trace, place) => {
    if (!trace.name || (trace.showlegend === false && !trace.legendgroup)) return;
    const group = trace.legendgroup ?? place;
    groups.set(group, [...(groups.get(group) ?? []), place]);
  });
  const keys = [...groups.values()].map((places) => {
    const trace = data[places[0]];
    const isLine = trace.mode?.includes("lines");
    const kind = isLine ? `line ${trace.line?.dash ?? "solid"}` : trace.type;
    const swatch = element("span", { className: `swatch ${kind}` });
    const colour = (isLine ? trace.line : trace.marker)?.color;
    swatch.style.color = typeof colour === "string" ? colour : colours[places[0] % colours.length];
    const key = element("button", { type: "button" }, swatch, plain(trace.name));
    key.setAttribute("aria-pressed", trace.visible !== false);
    key.onclick = () => {
      const visible = trace.visible === false;
      draw(plot);
      Plotly.restyle(plot, { visible }, places);
      key.setAttribute("aria-pressed", visible);
    };
    return key;
  });
  return element("div", { className: "legend" }, ...keys);
}
