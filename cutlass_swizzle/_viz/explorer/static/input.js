// Buttons, keys and the pointer. They only change the view; main.js then draws it.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEYS = {
  " ": "play",
  ArrowLeft: "back",
  ArrowRight: "forward",
  Home: "first",
  End: "last",
  "+": "in",
  "=": "in",
  "-": "out",
  0: "fit",
  Escape: "fit",
  f: "follow",
  t: "theme",
};

function goTo(wave) {
  view.wave = clamp(wave, 0, lastWave);
  view.playing = false;
}

function listenToControls(cards) {
  const chosen = () =>
    cards.find(({ canvas }) => canvas === document.activeElement) ?? view.pointer?.card ?? cards[0];
  const actions = {
    play() {
      view.playing = !view.playing;
      if (view.playing && view.wave === lastWave) view.wave = 0;
    },
    back: () => goTo(view.wave - 1),
    forward: () => goTo(view.wave + 1),
    first: () => goTo(0),
    last: () => goTo(lastWave),
    in: () => zoomBy(chosen(), 1.5),
    out: () => zoomBy(chosen(), 1 / 1.5),
    fit: () => Object.assign(view, { zoom: 1, centre: [0.5, 0.5], follows: false, pointer: null }),
    follow() {
      if (view.follows) return pan(chosen(), 0, 0);
      view.follows = true;
      if (view.zoom === 1)
        zoomBy(chosen(), Math.max(1.5, (DETAILED + 1) / frameOf(chosen()).tileSize));
    },
    theme() {
      document.documentElement.style.colorScheme = palette.card[0] > 128 ? "dark" : "light";
      readPalette();
    },
  };

  for (const button of document.querySelectorAll("nav button")) button.onclick = actions[button.id];
  document.getElementById("slider").oninput = (event) => goTo(event.target.valueAsNumber);
  // A clicked button gives the focus up, so that Space still plays and does not press it again.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  addEventListener("keydown", (event) => {
    const name = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (name === "play" && event.target.matches("button")) return; // Space presses it
    if (event.shiftKey && ARROWS[event.key]) movePointer(chosen(), ARROWS[event.key]);
    else if (name) actions[name]();
    else return;
    event.preventDefault();
  });
}

function movePointer(card, [right, down]) {
  const { schedule } = card;
  const { rows, cols } = schedule.mosaic;
  if (view.pointer?.card !== card) return reveal(card, cellsIn(schedule, view.wave)[0] ?? 0);
  const row = clamp(rowOf(schedule, view.pointer.cell) + down, 0, rows - 1);
  const column = clamp(columnOf(schedule, view.pointer.cell) + right, 0, cols - 1);
  reveal(card, row * cols + column);
}

const distance = (from, to) => Math.hypot(to[0] - from[0], to[1] - from[1]);

let scrolledAt = -Infinity;
addEventListener("scroll", (event) => (scrolledAt = event.timeStamp));

function listenToCard(card) {
  const { schedule, canvas } = card;
  const traffic = card.part(".traffic");
  const at = (event) => [event.offsetX, event.offsetY];
  const fingers = new Map(); // where each pointer that is down was last
  let dragged = 0;
  function point(event) {
    const cell = cellAt(card, at(event));
    view.pointer = cell < 0 ? null : { card, cell };
  }
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    dragged = 0;
    fingers.set(event.pointerId, at(event));
  };
  canvas.onlostpointercapture = (event) => fingers.delete(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!fingers.has(event.pointerId)) return point(event);
    const [last, now] = [fingers.get(event.pointerId), at(event)];
    fingers.set(event.pointerId, now);
    dragged += distance(last, now);
    view.pointer = null;
    // A pinch: each finger in turn stretches the mosaic away from the other.
    const other = [...fingers.values()].find((finger) => finger !== now);
    if (other) zoomBy(card, (1 + distance(now, other)) / (1 + distance(last, other)), other);
    else pan(card, now[0] - last[0], now[1] - last[1]);
  };
  canvas.onpointerleave = () => (view.pointer = null);
  canvas.onclick = (event) => {
    point(event);
    const item = schedule.firstItem[view.pointer?.cell];
    if (dragged < 4 && item >= 0) goTo(schedule.work.wave[item]);
  };
  canvas.onwheel = (event) => {
    // The page keeps the wheel while it is scrolling, and where there is nothing to zoom out of.
    const isScrolling = event.timeStamp - scrolledAt < 400 || (view.zoom === 1 && event.deltaY > 0);
    // A notebook's own scrolling cannot be seen from here, so it keeps the wheel until a click.
    const isPassingBy = window !== parent && !document.hasFocus();
    if ((isScrolling || isPassingBy) && !event.ctrlKey) return;
    event.preventDefault();
    zoomBy(card, Math.exp(-clamp(event.deltaY, -40, 40) / 150), at(event));
    point(event);
  };
  traffic.onpointerdown = traffic.onpointermove = (event) => {
    if (event.buttons) goTo(Math.floor((event.offsetX / traffic.clientWidth) * (lastWave + 1)));
  };
}
