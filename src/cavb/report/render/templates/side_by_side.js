// Sets any portfolio of the chosen entry beside any other entry's. The lines come from the cards
// of each entry's returns, so that the page holds them once.
const pair = document.querySelector("[data-name=side_by_side]");

function portfoliosOf(entry) {
  const cards = [...document.querySelectorAll("[data-name=returns]")];
  const plot = cards.find((card) => card.dataset.for === entry)?.querySelector(".plot");
  return plot ? specOf(plot).data.filter((trace) => trace.meta) : [];
}

// Fills a menu, and sets it to what the address asks for if it is there, or else to `usual`.
function offer(name, options, usual) {
  menu(name).replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  const isOffered = options.some(([value]) => value === asked.get(name));
  return (menu(name).value = isOffered ? asked.get(name) : usual);
}

function chosenLine(name, entry, unlike) {
  const lines = portfoliosOf(entry);
  const best = menus.ranked.find(([own, portfolio]) => own === entry && portfolio !== unlike);
  const options = lines.map((line) => [line.meta.portfolio, plain(line.name)]);
  const portfolio = offer(name, options, best?.[1]);
  return lines.find((line) => line.meta.portfolio === portfolio);
}

function showSideBySide(entry) {
  if (!pair) return;
  const mine = chosenLine("portfolio", entry);
  pair.hidden = !mine;
  if (!mine) return;
  const names = new Map(menus.entries);
  const ranked = menus.ranked.map(([each]) => each);
  const modelOf = (each) => each.slice(0, each.lastIndexOf(" "));
  const usual =
    ranked.find((each) => modelOf(each) !== modelOf(entry)) ??
    ranked.find((each) => each !== entry) ??
    entry;
  const rival = offer("rival", menus.entries.filter(([each]) => ranked.includes(each)), usual);
  const theirs = chosenLine("rival_portfolio", rival, rival === entry && mine.meta.portfolio);
  const sides = [[entry, mine], [rival, theirs]].map(([own, line]) => ({
    ...line,
    name: `${escaped(names.get(own))}: ${line.name}`,
  }));
  pair.querySelector("h3").textContent = sides.map((side) => plain(side.name)).join(", beside ");
  const plot = pair.querySelector(".plot");
  forget(plot);
  plot.chosen = () => {
    const { data, layout } = specOf(plot);
    const lines = sides.map((side, place) => ({
      ...side,
      name: `${side.name}, Sharpe ratio ${side.meta.sharpe}`,
      // The lower line is the wider, and so shows where they coincide.
      line: { color: data[place].line.color, width: place ? 1.6 : 3 },
    }));
    return { data: lines, layout };
  };
}

if (pair) {
  const picker = (id, label) =>
    element("label", {}, label, element("select", { id, autocomplete: "off" }));
  const pickers = [
    picker("portfolio", "Portfolio"),
    picker("rival", "Rival"),
    picker("rival_portfolio", "Rival's portfolio"),
  ];
  pair.querySelector("h3").after(element("div", { className: "pickers" }, ...pickers));
}
