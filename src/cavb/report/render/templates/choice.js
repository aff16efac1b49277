// The choice of model and K. The address holds it, and the menus and the cards follow the address.
const menus = page.menus;
const menu = (name) => document.getElementById(name);
let followed = location.search;
let asked = new URLSearchParams(followed);

// The model and K asked for, or the nearest that the study has. An entry is "model K".
function choice() {
  const model = Object.hasOwn(menus.factorsOf, asked.get("model") ?? "")
    ? asked.get("model")
    : menus.opening.model;
  const own = menus.factorsOf[model];
  const offered = Object.hasOwn(menus.fixed, model) ? menus.factors : own;
  const wanted = Number(asked.get("k")) || menus.opening.k;
  const k = offered.toSorted((a, b) => Math.abs(a - wanted) - Math.abs(b - wanted))[0] ?? 0;
  return { model, k, offered, entry: `${model} ${own.includes(k) ? k : own[0]}` };
}

function show() {
  if (menus) {
    const { model, k, offered, entry } = choice();
    menu("model").value = model;
    if (menu("k")) {
      menu("k").value = k;
      for (const option of menu("k").options) option.disabled = !offered.includes(+option.value);
    }
    for (const part of document.querySelectorAll("[data-for]")) {
      part.hidden = ![`${k}`, entry].includes(part.dataset.for);
    }
    showSideBySide(entry);
  }
  layOut();
}

function choose({ target }) {
  if (!target.matches("select")) return;
  const { model, k } = choice();
  asked.set("model", model);
  if (k) asked.set("k", k);
  asked.set(target.id, target.value);
  try {
    history.pushState(null, "", `?${asked}${location.hash}`);
    followed = location.search;
  } catch {
    // A page in a sandboxed frame has no address of its own. Its menus work all the same.
  }
  keepingPlace(show);
}

// Another model's cards have other heights, which would carry the reader off to another place.
function keepingPlace(change) {
  const bar = document.querySelector(".menus").getBoundingClientRect().bottom;
  const top = (part) => part.getBoundingClientRect().top;
  const read = shownCards().find((card) => card.getBoundingClientRect().bottom > bar + 40);
  const section = read?.closest("section");
  const [cardTop, sectionTop] = read ? [top(read), top(section)] : [];
  change();
  if (!read) return;
  const same = shownCards().find(
    (card) => section.contains(card) && card.dataset.name === read.dataset.name,
  );
  if (same) scrollBy(0, top(same) - cardTop);
  else scrollBy(0, top(section) - Math.max(sectionTop, bar));
}

function followAddress() {
  if (location.search === followed) return; // Only the section has changed.
  followed = location.search;
  asked = new URLSearchParams(followed);
  show();
}

document.addEventListener("change", choose);
addEventListener("popstate", followAddress);
show();
