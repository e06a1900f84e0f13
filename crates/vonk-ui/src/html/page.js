// The page is drawn by the server. This only shows, hides, pans and picks.
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const state = { job: null, site: null, levels: {}, views: {} };

const shownJob = () => state.job ?? document.querySelector("#jobs")?.dataset.first;
const jobOf = (element) => element.closest("article").dataset.job;
const viewKey = (svg) => `${jobOf(svg)}/${svg.parentNode.dataset.level}`;

function render() {
  for (const article of all("article")) {
    article.hidden = article.dataset.job !== shownJob();
    const level = state.levels[article.dataset.job] ?? +article.querySelector(".canvas").dataset.deepest;
    for (const drawing of all("[data-level]", article)) drawing.hidden = +drawing.dataset.level !== level;
  }
  for (const svg of all("svg.dag")) {
    const [width, height] = [svg.getAttribute("width"), svg.getAttribute("height")];
    svg.setAttribute("viewBox", state.views[viewKey(svg)]?.join(" ") ?? `0 0 ${width} ${height}`);
    svg.style.aspectRatio = `${width} / ${height}`;
    svg.style.maxHeight = `min(70vh, ${height}px)`;
  }
  for (const button of all("button")) button.classList.toggle("picked", button.dataset.job === shownJob());
  for (const element of all("[data-site]")) element.classList.toggle("picked", element.dataset.site === state.site);
}

function pick(element) {
  state.site = element.dataset.site;
  const same = (selector) => all(selector).filter((other) => other.dataset.site === state.site);
  if (element.matches(".frame, .collapsed")) {
    const deepest = +element.closest(".canvas").dataset.deepest;
    state.levels[jobOf(element)] = Math.min(deepest, +element.dataset.depth + element.matches(".collapsed"));
  } else if (element.matches(".box")) {
    same("tr[data-site]")[0]?.scrollIntoView({ block: "nearest" });
  } else {
    const jobs = same(".box").map(jobOf);
    if (jobs.length && !jobs.includes(shownJob())) state.job = jobs[0];
  }
}

let dragged = 0;
addEventListener("pointerdown", () => (dragged = 0));
addEventListener("click", ({ target }) => {
  if (dragged > 4) return;
  if (target.closest("button")) state.job = target.closest("button").dataset.job;
  if (target.closest("[data-site]")) pick(target.closest("[data-site]"));
  render();
});

function changeView(event, change) {
  const svg = event.target.closest?.("svg.dag");
  if (!svg) return;
  event.preventDefault();
  const { x, y, width, height } = svg.viewBox.baseVal;
  state.views[viewKey(svg)] = change([x, y, width, height], svg.getScreenCTM().inverse());
  render();
}

addEventListener("pointermove", (event) => {
  if (event.buttons !== 1) return;
  dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
  changeView(event, ([x, y, ...size], { a, d }) => [x - event.movementX * a, y - event.movementY * d, ...size]);
});
addEventListener("dblclick", (event) => changeView(event, () => null));
addEventListener(
  "wheel",
  (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    changeView(event, ([x, y, width, height], toPicture) => {
      const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
      const factor = Math.exp(Math.max(-0.3, Math.min(0.3, event.deltaY / 300)));
      return [at.x - (at.x - x) * factor, at.y - (at.y - y) * factor, width * factor, height * factor];
    });
  },
  { passive: false },
);

async function follow(before) {
  let page;
  try {
    page = await (await fetch(location.pathname)).text();
  } catch {
    document.querySelector("#summary").textContent += " · the application has gone";
    return;
  }
  if (page !== before) {
    const fresh = new DOMParser().parseFromString(page, "text/html").querySelector("main");
    const scrolled = document.querySelector("#source").scrollTop;
    fresh.querySelector("#settings").open = document.querySelector("#settings").open;
    document.querySelector("main").replaceWith(fresh);
    document.querySelector("#source").scrollTop = scrolled;
    render();
  }
  setTimeout(follow, 500, page);
}

render();
if ("live" in document.body.dataset) follow();
