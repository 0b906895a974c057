// The page's navigation, the fitting of tables and charts to its width, and printing.
let chartUpdaters = [];

// Stack the cells of a table that is wider than `container`, each below its column's name.
function fitTable(container) {
  container.classList.remove("stacked");
  if (container.scrollWidth <= container.clientWidth) return;
  const headings = container.querySelectorAll("th");
  for (const cell of container.querySelectorAll("td")) cell.dataset.column = headings[cell.cellIndex].textContent;
  container.classList.add("stacked");
}

function updateLayout() {
  for (const container of document.querySelectorAll("details[open] > div > .table")) fitTable(container);
  for (const updateChart of chartUpdaters) updateChart();
}

// Open every details element around the target of `hash`, and scroll to that target.
function revealTarget(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  for (let element = target; element; element = element.parentElement) {
    if (element.localName === "details") element.open = true;
  }
  updateLayout();
  target?.scrollIntoView();
}

function enlargeImage(image) {
  const dialog = document.querySelector("dialog");
  dialog.querySelector("img")?.remove();
  dialog.append(Object.assign(new Image(), { src: image.src, alt: image.alt }));
  dialog.showModal();
}

function markCurrentSection() {
  const links = [...document.querySelectorAll("nav a")];
  const getTop = (link) => document.getElementById(link.hash.slice(1)).getBoundingClientRect().top;
  const currentLink = links.findLast((link) => getTop(link) < 100);
  for (const link of links) link.ariaCurrent = link === currentLink ? "location" : null;
}

addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  if (link) revealTarget(link.hash);
  else if (target.closest(".enlarge")) enlargeImage(target.closest(".enlarge").querySelector("img"));
  else target.closest("dialog")?.close();
});
addEventListener("hashchange", () => revealTarget(location.hash));
addEventListener("toggle", updateLayout, { capture: true });
addEventListener("resize", updateLayout);
addEventListener("scroll", markCurrentSection, { passive: true });

addEventListener("beforeprint", () => {
  const closedExperiments = document.querySelectorAll(".experiment:not([open])");
  const setPrinting = (isPrinting) => {
    for (const experiment of closedExperiments) experiment.open = isPrinting;
    document.body.classList.toggle("printing", isPrinting);
    updateLayout();
  };
  setPrinting(true);
  addEventListener("afterprint", () => setPrinting(false), { once: true });
});

chartUpdaters = await Promise.all([...document.querySelectorAll(".chart")].map(createChart));
revealTarget(location.hash);
document.body.dataset.ready = "";
