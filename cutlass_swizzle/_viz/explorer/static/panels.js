// A left of each layer's tiles and B above them, with the panels that this wave reads.

const THICKEST = 22;
const SOURCES = ["first", "again", "kept"];

function sourceName(source) {
  return source === FIRST_READ ? "first" : source < 50 ? "kept" : "again";
}

// Where a layer's tiles are in view along one axis, and the strip before them, which stays in view.
function span(along, first, count, thickness) {
  const from = Math.max(along.pixel(first), MARGIN);
  const to = Math.min(along.pixel(first + count), MARGIN + along.room);
  return { from, to, strip: from - thickness * 1.2 };
}

function drawPanels(ctx, schedule, { x, y }) {
  const { layers, work } = schedule;
  const [leftGap, topGap] = layers.word
    ? [schedule.mosaic.gaps[0] * x.size, schedule.mosaic.gaps[1] * y.size]
    : [MARGIN, MARGIN];
  const thickness = clamp(0.6 * Math.min(leftGap, topGap), 1, THICKEST);
  const spansOf = (layer) => [
    span(x, layers.x[layer], layers.cols[layer], thickness),
    span(y, layers.y[layer], layers.rows[layer], thickness),
  ];
  const isInView = (across, down) => across.from < across.to && down.from < down.to;
  const isNumbered =
    layers.word && thickness >= 6 && leftGap >= DIGIT * `${layers.x.length}`.length;
  Object.assign(ctx, { font: font(11), strokeStyle: css(palette.line) });
  for (let layer = 0; thickness >= 3 && layer < layers.x.length; layer++) {
    const [across, down] = spansOf(layer);
    if (!isInView(across, down)) continue;
    ctx.strokeRect(across.strip + 0.5, down.from + 0.5, thickness - 1, down.to - down.from - 1);
    ctx.strokeRect(across.from + 0.5, down.strip + 0.5, across.to - across.from - 1, thickness - 1);
    if (!layers.word) nameStrips(ctx, layers, { x, y }, across, down);
    ctx.textAlign = "right";
    if (isNumbered) label(ctx, palette.ink, layer, across.from - 2, down.strip + thickness / 2);
  }
  for (const item of itemsIn(schedule, view.wave)) {
    const [across, down] = spansOf(work.layer[item]);
    const depth = layers.depth[work.layer[item]];
    if (!isInView(across, down)) continue;
    const ofK = ({ strip }) => [
      strip + (thickness * work.begin[item]) / depth,
      (thickness * (work.end[item] - work.begin[item])) / depth + 0.5,
    ];
    const [top, height] = visiblePart(y, rowOf(schedule, work.cell[item]), down);
    const [left, width] = visiblePart(x, columnOf(schedule, work.cell[item]), across);
    const [leftK, widthK] = ofK(across);
    const [topK, heightK] = ofK(down);
    if (work.a[item] !== UNREAD && height > 0)
      box(ctx, palette[sourceName(work.a[item])], leftK, top, widthK, height);
    if (work.b[item] !== UNREAD && width > 0)
      box(ctx, palette[sourceName(work.b[item])], left, topK, width, heightK);
  }
}

function visiblePart(along, cell, { from, to }) {
  const [start, next] = [cell, cell + 1].map((edge) =>
    Math.round(clamp(along.pixel(edge), from, to)),
  );
  if (along.size >= DETAILED) return [start, next - start - 1];
  return [start, start > from || next > from ? Math.min(Math.max(next - start, 2), to - start) : 0];
}

function nameStrips(ctx, { rows, cols }, { x, y }, across, down) {
  const inView = (along, count) => `${along.first}–${Math.min(along.end, count) - 1}`;
  const middle = ({ from, to }) => (from + to) / 2;
  label(ctx, palette.faint, `B, n ${inView(x, cols[0])}`, middle(across), down.strip - 8);
  ctx.save();
  ctx.rotate(-Math.PI / 2);
  label(ctx, palette.faint, `A, m ${inView(y, rows[0])}`, -middle(down), across.strip - 8);
  ctx.restore();
}
