// Fills the page in, and draws it again after each event and while it plays.

const byId = (id) => document.getElementById(id);
const WAVES_A_SECOND = clamp(lastWave / 15, 1.5, 60);

document.title = byId("heading").textContent = data.heading;
byId("reason").textContent = data.reason;
byId("expectation").textContent = data.expectation;
byId("paste").hidden = !data.paste;
byId("paste").querySelector("pre").textContent = data.paste;
for (const [name, meaning] of Object.entries(data.terms).filter(([name]) => isUsed(name)))
  byId("terms").append(element("dt", {}, element("b", {}, name)), element("dd", {}, meaning));
byId("terms").parentNode.hidden = times.length === 0;
byId("caveats").append(
  ...data.caveats.map((caveat) => element("li", {}, element("b", {}, "Note: "), caveat)),
);
byId("slider").max = lastWave;
byId("wave").style.minWidth = `${7 + 2 * whole(lastWave).length}ch`;
for (const key of document.querySelectorAll("[data-colour]"))
  key.replaceWith(swatch(key.dataset.colour));
for (const [mark, { colour, sign, ink }] of Object.entries(SIGNS)) {
  if (!data.schedules.some((schedule) => schedule.marks.includes(Number(mark)))) continue;
  byId("tile-keys").append(element("li", {}, swatch(colour, sign, ink), data.meanings[mark]));
}
for (const id of ["play", "back", "forward", "slider"]) byId(id).disabled = lastWave === 0;
byId("cards").style.setProperty(
  "--tallness",
  largest(data.schedules.map(extentOf).map(([across, down]) => down / across)),
);
const cards = data.schedules.map(makeCard);

function draw() {
  if (cards[0].canvas.clientWidth < 2 * MARGIN) return; // a notebook has hidden it
  cards.forEach(drawCard);
  cards.forEach(describeWave); // last, since each change of text makes the browser lay the page out anew
  byId("slider").value = view.wave;
  byId("wave").textContent = lastWave
    ? `Wave ${whole(view.wave)} / ${whole(lastWave)}`
    : "One wave";
  byId("play").textContent = view.playing ? "Pause" : "Play";
  byId("follow").ariaPressed = view.follows;
  document.body.classList.toggle("zoomed", view.zoom > 1);
}

let isAsked = false;
let isStale = false;
let steppedAt = null;

function frame(now) {
  isAsked = view.playing;
  if (view.playing) {
    requestAnimationFrame(frame);
    steppedAt ??= now;
    if (now - steppedAt >= 1000 / WAVES_A_SECOND - 4) {
      [steppedAt, isStale] = [now, true];
      view.wave = Math.min(view.wave + 1, lastWave);
      view.playing = view.wave < lastWave;
    }
  } else steppedAt = null;
  if (isStale) draw();
  isStale = false;
}

function redraw() {
  if (!isAsked) requestAnimationFrame(frame);
  isAsked = isStale = true;
}

readPalette();
listenToControls(cards);
cards.forEach(listenToCard);
for (const type of ["click", "input", "keydown"]) addEventListener(type, redraw);
for (const type of ["pointerdown", "pointermove", "pointerout", "wheel"])
  byId("cards").addEventListener(type, redraw);
matchMedia("(prefers-color-scheme: dark)").onchange = () => {
  readPalette();
  redraw();
};
new ResizeObserver(redraw).observe(byId("cards"));
