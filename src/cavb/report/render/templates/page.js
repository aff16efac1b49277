// Shows the cards of the chosen model and K. Only the plots that are shown are drawn.
const page = JSON.parse(document.getElementById("page").textContent);
const [model, k] = ["model", "k"].map((id) => document.getElementById(id));
const config = { responsive: true, displaylogo: false, modeBarButtons: [["toImage", "resetScale2d"]] };

function show() {
  const chosenK = k?.value ?? "0"; // There is no menu of K if no model has one.
  const fixed = page.menus?.fixed ?? {};
  const ownK = Object.hasOwn(fixed, model?.value) ? fixed[model.value] : chosenK;
  const chosen = [chosenK, `${model?.value} ${ownK}`];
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

document.querySelector("nav").onchange = show;
show();
