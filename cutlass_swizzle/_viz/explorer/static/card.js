// One schedule's card: its words are written once, and its canvases drawn for each view.

const times = data.schedules.flatMap(({ prediction }) => (prediction ? [prediction.seconds] : []));
const ties = times.filter((seconds) => seconds <= Math.min(...times) * (1 + data.tie)).length;
const isUsed = (name) => data.schedules.some(({ prediction }) => prediction?.parts[name] >= 5e-8);

function makeCard(schedule) {
  const root = document.getElementById("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => root.querySelector(selector);
  const card = { schedule, part, canvas: part(".tiles") };
  part("h2").textContent = schedule.name;
  part(".facts").textContent = schedule.facts
    .map((fact) => fact.replaceAll(" ", "\u00a0"))
    .join(" · ");
  part(".verdict").append(...verdictOf(schedule));
  part(".traffic").parentNode.hidden = lastWave === 0;
  part(".most-read").textContent = `up to ${megabytes(mostRead * 1e3)}`;
  card.canvas.ariaLabel = `The tiles of ${schedule.name}. Shift and the arrow keys point at one.`;
  if (schedule.prediction) part("table").append(...partsOf(schedule.prediction));
  else part(".parts").hidden = true;
  for (const { text, cell } of schedule.findings) {
    const onclick = () => {
      reveal(card, cell, NUMBERED);
      card.canvas.scrollIntoView({ block: "nearest" });
    };
    part(".findings").append(
      element("li", {}, cell < 0 ? text : element("button", { onclick }, text)),
    );
  }
  document.getElementById("cards").append(root);
  return card;
}

function verdictOf({ prediction, findings }) {
  const failed = findings.length
    ? [element("b", { className: "failed" }, "Fails verification "), " "]
    : [];
  if (!prediction) return failed;
  const { seconds, reads } = prediction;
  const loss = seconds / Math.min(...times) - 1;
  const rank = element(
    "em",
    {},
    loss > data.tie ? `+${(100 * loss).toFixed(1)}%` : ties > 1 ? "tied" : "fastest",
  );
  return [
    ...failed,
    element("b", {}, microseconds(seconds)),
    data.isOneProblem && times.length > 1 ? rank : " ",
    element("span", {}, `predicted; ${megabytes(reads)} from DRAM`),
  ];
}

function partsOf({ parts, limit, seconds }) {
  const full = data.isOneProblem ? largest(times) : seconds;
  return Object.keys(parts)
    .filter(isUsed)
    .map((name) => {
      const bar = element("div", {
        style: `width: ${Math.min(100, (100 * parts[name]) / full)}%`,
      });
      const cells = [name, bar, microseconds(parts[name])].map((content) =>
        element("td", {}, content),
      );
      return element("tr", { className: name === limit ? "limit" : "" }, ...cells);
    });
}

function readsOf(schedule, items) {
  const { waves } = schedule;
  const { wave } = view;
  if (wave >= waves.count) return [`Done after ${counted(waves.count, "wave")}.`];
  const words = { first: "new", again: "again", kept: "in L2" };
  return [
    `${counted(items, "main loop")} on `,
    element(
      "b",
      {},
      `${counted(waves.panelsOfA[wave], "panel")} of A, ${whole(waves.panelsOfB[wave])} of B`,
    ),
    element("br"),
    ...SOURCES.map((source) =>
      element("span", {}, swatch(source), `${rounded(waves[source][wave] / 1e3)} ${words[source]}`),
    ),
    element("span", {}, "(MB)"),
  ];
}

function drawCard(card) {
  const { schedule, part } = card;
  const frame = frameOf(card);
  const { ctx } = cleared(card.canvas);
  drawTiles(ctx, schedule, frame);
  drawPanels(ctx, schedule, frame);
  drawTraffic(part(".traffic"), schedule);
  drawSms(part(".sms"), schedule);
  showTip(part(".tip"), card, frame);
}

function describeWave({ schedule, part }) {
  const { stacks, busy, tallest } = loadOf(schedule);
  part(".most-steps").textContent =
    `${busy} of ${schedule.sms}, up to ${counted(tallest, "iteration")}`;
  part(".reads").replaceChildren(...readsOf(schedule, stacks.length));
}
