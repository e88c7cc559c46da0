// What is said of the tile under the pointer.

const MOST_ITEMS_LISTED = 6;

function describeTile(schedule, cell) {
  const { layers, work } = schedule;
  const column = columnOf(schedule, cell);
  const row = rowOf(schedule, cell);
  const layer = layers.x.findIndex((x, at) => {
    const [m, n] = [row - layers.y[at], column - x];
    return m >= 0 && m < layers.height[at] && n >= 0 && n < layers.width;
  });
  const where = `Tile (${row - layers.y[layer]}, ${column - layers.x[layer]})`;
  const meaning = data.meanings[schedule.marks[cell]];
  const own = itemsOn(schedule, cell);
  const idle = schedule.idle.cell.indexOf(cell);
  const lines = [
    [
      element("b", {}, layers.word ? `${where} of ${layers.word} ${layer}` : where),
      meaning ? `: ${meaning}` : "",
    ],
  ];
  if (own.length === 0 && idle >= 0) lines.push([blockName(schedule, schedule.idle.block[idle])]);
  for (const item of own.slice(0, MOST_ITEMS_LISTED)) {
    const sm = `SM ${schedule.isResident ? "" : "~"}${work.sm[item]}`;
    const rest = `${sm}, wave ${work.wave[item]}, K ${work.begin[item]}..${work.end[item]}`;
    if (own.length > 1) lines.push([`block ${work.block[item]}, ${rest}`]);
    else lines.push([blockName(schedule, work.block[item])], [rest]);
  }
  if (own.length > MOST_ITEMS_LISTED) lines.push([`and ${own.length - MOST_ITEMS_LISTED} more`]);
  if (own.length)
    lines.push(describeSource("A", work.a[own[0]]), describeSource("B", work.b[own[0]]));
  lines.push(
    ...schedule.findings.filter((finding) => finding.cell === cell).map(({ text }) => [text]),
  );
  return lines.map((parts) => element("p", {}, ...parts));
}

function blockName({ grid: [width, height] }, block) {
  const index = [
    block % width,
    Math.floor(block / width) % height,
    Math.floor(block / width / height),
  ];
  return `block ${block}, blockIdx (${index.join(", ")})`;
}

function describeSource(operand, source) {
  if (source === UNREAD) return [];
  const plain = {
    [FIRST_READ]: "new in this wave, from DRAM",
    0: "very likely still in L2",
    100: "very likely from DRAM again",
  };
  return [
    swatch(sourceName(source)),
    `${operand}: ${plain[source] ?? `about ${100 - source}% likely still in L2`}`,
  ];
}

// Beside the tile, on whichever side has more room.
function showTip(tip, card, { x, y }) {
  const { schedule, canvas } = card;
  const cell = view.pointer?.card === card ? view.pointer.cell : -1;
  const isInView = x.shows(columnOf(schedule, cell)) && y.shows(rowOf(schedule, cell));
  tip.hidden = !isInView || schedule.marks[cell] === MARK.BLANK;
  if (tip.hidden) return;
  if (tip.cell !== cell) tip.replaceChildren(...describeTile(schedule, (tip.cell = cell)));
  const left = x.pixel(columnOf(schedule, cell) + 0.5);
  const top = y.pixel(rowOf(schedule, cell));
  const isLow = top > canvas.clientHeight / 2;
  tip.style.left = `${clamp(left - tip.offsetWidth / 2, 0, canvas.clientWidth - tip.offsetWidth)}px`;
  tip.style.top = `${isLow ? top - tip.offsetHeight - 12 : top + y.size + 16}px`;
}
