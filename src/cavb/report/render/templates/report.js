// Shows the cards of the chosen model and K. Only the plots that are shown are drawn.
const page = JSON.parse(document.getElementById("page").textContent);
const [model, k] = ["model", "k"].map((id) => document.getElementById(id));
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

function show() {
  const ownK = Object.hasOwn(page.fixed, model.value) ? page.fixed[model.value] : k.value;
  const chosen = [k.value, `${model.value} ${ownK}`];
  for (const part of document.querySelectorAll("[data-for]")) {
    part.hidden = !chosen.includes(part.dataset.for);
  }
  for (const plot of document.querySelectorAll(".plot")) {
    const shown = !plot.closest("[hidden]");
    if (shown && !plot.data) {
      const { data, layout } = JSON.parse(plot.nextElementSibling.textContent);
      Plotly.newPlot(plot, data, { ...layout, template: page.template }, config);
    } else if (shown) {
      Plotly.Plots.resize(plot); // Its neighbour may have come or gone.
    } else if (plot.data) {
      Plotly.purge(plot);
    }
  }
}

model.onchange = k.onchange = show;
show();
