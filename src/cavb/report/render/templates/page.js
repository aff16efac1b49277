// Fits the cards on show to a screen or to paper.
const page = JSON.parse(document.getElementById("page").textContent);
const root = document.documentElement;
const shownCards = () => [...document.querySelectorAll(".card:not([hidden])")];
const onPaper = () => root.classList.contains("paper");

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function layOut() {
  const cards = shownCards();
  fitTables(cards.filter((card) => card.querySelector("table")));
  fitPlots(cards.flatMap((card) => card.querySelector(".plot") ?? []));
  const bar = document.querySelector(".menus:not(:empty)") ?? document.querySelector("nav");
  const covered = Math.max(bar.offsetHeight, document.querySelector("header").offsetHeight);
  root.style.scrollPaddingTop = `${covered + 12}px`;
}

// A browser runs no script once it has laid out the sheets, so the page takes their width first.
let unfolded = [];
addEventListener("beforeprint", () => {
  root.classList.add("paper");
  unfolded = [...unfolded, ...document.querySelectorAll("details:not([open], [hidden])")];
  for (const card of unfolded) card.open = true;
  layOut();
});
addEventListener("afterprint", () => {
  root.classList.remove("paper");
  for (const card of unfolded.splice(0)) card.open = false;
  layOut();
});

// A phone's address bar changes the height at every swipe. Only the width matters.
let width = root.clientWidth;
addEventListener("resize", () => {
  if (width !== root.clientWidth && !onPaper()) layOut();
  width = root.clientWidth;
});
document.addEventListener("toggle", ({ target }) => target.open && !onPaper() && layOut(), true);
