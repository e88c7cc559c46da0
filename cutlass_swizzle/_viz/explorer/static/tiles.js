// The tiles of C. From afar each is a pixel; close up it gets its border, sign and number.

const DETAILED = 7;
const NUMBERED = 15; // pixels a tile
const DIGIT = 7;

function drawTiles(ctx, schedule, frame) {
  const { x, y } = frame;
  const size = Math.min(x.size, y.size);
  const corner = (cell) => [x.pixel(columnOf(schedule, cell)), y.pixel(rowOf(schedule, cell))];
  const current = cellsIn(schedule, view.wave);
  ctx.save();
  ctx.rect(MARGIN - 2, MARGIN - 2, x.room + 4, y.room + 4);
  ctx.clip();
  drawPixels(ctx, schedule, frame);
  for (const cell of current) {
    if (schedule.marks[cell] >= MARK.STRAY) continue;
    const [left, top] = corner(cell);
    box(ctx, palette.now, left, top, Math.max(x.size, 2), Math.max(y.size, 2));
    if (schedule.marks[cell] === MARK.PADDING)
      box(ctx, palette.padding, left + size / 6, top + size / 6, x.size - size / 3, y.size - size / 3);
  }
  if (size >= DETAILED) {
    drawBorders(ctx, frame);
    if (size >= NUMBERED)
      drawPath(
        ctx,
        current.filter((cell) => schedule.marks[cell] !== MARK.SPLIT).map(corner),
        frame,
      );
    ctx.font = font(clamp(size * 0.8, 8, 11));
    for (let row = y.first; row < y.end; row++) {
      for (let column = x.first; column < x.end; column++) {
        drawDetails(
          ctx,
          schedule,
          row * schedule.mosaic.cols + column,
          x.pixel(column),
          y.pixel(row),
          frame,
        );
      }
    }
  }
  for (const { cell } of schedule.findings) {
    const isPlain = size >= DETAILED && schedule.marks[cell] >= MARK.STRAY; // without an outline
    if (cell >= 0 && !isPlain) outline(ctx, palette.fault, 2, corner(cell), frame);
  }
  if (view.pointer) drawPointer(ctx, schedule, corner, frame);
  ctx.restore();
}

// Only what is in view, and no finer than the screen, so that any size draws about as fast.
function drawPixels(ctx, schedule, { x, y }) {
  const [right, down] = [x, y].map(({ size }) => Math.max(1, Math.round(1 / size)));
  const width = Math.ceil((x.end - x.first) / right);
  const height = Math.ceil((y.end - y.first) / down);
  if (schedule.image?.width !== width || schedule.image.height !== height) {
    schedule.image = new ImageData(width, height);
    schedule.scratch = new OffscreenCanvas(width, height);
  }
  const pixels = new Uint32Array(schedule.image.data.buffer);
  const [earlier, later] = [pixelColours(Infinity), pixelColours(-1)];
  const { looks, firstWave } = schedule;
  const { wave } = view;
  for (let row = 0; row < height; row++) {
    let cell = (y.first + row * down) * schedule.mosaic.cols + x.first;
    for (let pixel = row * width; pixel < (row + 1) * width; pixel++, cell += right) {
      pixels[pixel] = (firstWave[cell] < wave ? earlier : later)[looks[cell]];
    }
  }
  schedule.scratch.getContext("2d").putImageData(schedule.image, 0, 0);
  ctx.drawImage(
    schedule.scratch,
    x.pixel(x.first),
    y.pixel(y.first),
    width * right * x.size,
    height * down * y.size,
  );
}

// A cell's look is its wave's shade, or after those its mark, or after those nothing.
for (const schedule of data.schedules) {
  schedule.firstWave = schedule.firstItem.map((item) => schedule.work.wave[item]);
  schedule.looks = schedule.marks.map((mark, cell) => {
    if (mark === MARK.NONE || mark === MARK.SPLIT) return schedule.firstWave[cell] % SHADES;
    return mark === MARK.BLANK ? 255 : SHADES + mark;
  });
}

function pixelColours(current) {
  const bytes = new Uint8Array(4 * 256);
  const set = (look, colour) => bytes.set([...colour, 255], 4 * look);
  for (let shade = 0; shade < SHADES; shade++) set(shade, waveColour(shade, current));
  for (const [mark, { colour }] of Object.entries(SIGNS))
    if (colour in palette) set(SHADES + Number(mark), palette[colour]);
  return new Uint32Array(bytes.buffer);
}

function drawBorders(ctx, { x, y }) {
  ctx.globalAlpha = clamp(Math.min(x.size, y.size) / 30, 0, 0.9);
  for (let column = x.first; column <= x.end; column++)
    box(ctx, palette.card, x.pixel(column) - 0.5, MARGIN, 1, y.room);
  for (let row = y.first; row <= y.end; row++)
    box(ctx, palette.card, MARGIN, y.pixel(row) - 0.5, x.room, 1);
  ctx.globalAlpha = 1;
}

// The launch order through this wave. Long jumps are left out, since they would hide the rest.
function drawPath(ctx, corners, { x, y }) {
  ctx.beginPath();
  corners.forEach(([left, top], i) => {
    const [lastLeft, lastTop] = corners[i - 1] ?? [Infinity, 0];
    const isNear =
      Math.abs(left - lastLeft) < 1.5 * x.size && Math.abs(top - lastTop) < 1.5 * y.size;
    ctx[isNear ? "lineTo" : "moveTo"](left + x.size / 2, top + y.size / 2);
  });
  ctx.strokeStyle = css(mix(palette.now, palette.card, 0.45));
  ctx.stroke();
}

function drawDetails(ctx, schedule, cell, left, top, { x, y }) {
  const mark = schedule.marks[cell];
  const middle = [left + x.size / 2, top + y.size / 2];
  if (mark === MARK.SPLIT)
    drawShares(ctx, schedule, cell, left + 0.5, top + 0.5, x.size - 1, y.size - 1);
  else if (mark > MARK.NONE) label(ctx, palette[SIGNS[mark].ink], SIGNS[mark].sign, ...middle);
  else if (
    mark === MARK.NONE &&
    y.size >= NUMBERED &&
    x.size >= DIGIT * `${schedule.started}`.length + 4
  ) {
    const isCurrent = schedule.firstWave[cell] === view.wave;
    const text = `${schedule.order[cell]}`;
    const width = DIGIT * text.length + 2;
    if (isCurrent) box(ctx, palette.now, middle[0] - width / 2, middle[1] - 6, width, 12);
    label(ctx, isCurrent ? palette.card : palette.ink, text, ...middle);
  }
}

// K goes across a split tile, and each block's piece is as wide as its share, in its wave's colour.
function drawShares(ctx, schedule, cell, left, top, width, height) {
  const { begin, end, wave } = schedule.work;
  const items = itemsOn(schedule, cell).sort((a, b) => begin[a] - begin[b]);
  const scale = width / end[items.at(-1)];
  items.forEach((item, i) => {
    const [from, wide] = [left + begin[item] * scale, (end[item] - begin[item]) * scale];
    box(ctx, waveColour(wave[item], view.wave), from, top, wide, height);
    if (i > 0) box(ctx, palette.card, from, top, Math.min(1.5, wide / 3), height);
  });
}

// The tile itself, with a dot on its blocks' other tiles; in other schedules, the same tile.
function drawPointer(ctx, schedule, corner, frame) {
  const { card, cell } = view.pointer;
  const { x, y } = frame;
  if (card.schedule === schedule) {
    const blocks = new Set(itemsOn(schedule, cell).map((item) => schedule.work.block[item]));
    schedule.work.cell.forEach((other, item) => {
      if (other < 0 || other === cell || !blocks.has(schedule.work.block[item])) return;
      const [left, top] = corner(other);
      const size = clamp(Math.min(x.size, y.size) / 4, 1, 6);
      box(ctx, palette.card, left + 1, top + 1, size + 2, size + 2);
      box(ctx, palette.ink, left + 2, top + 2, size, size);
    });
  } else if (
    !data.isOneProblem ||
    schedule.layers.word ||
    `${card.schedule.tile}` !== `${schedule.tile}`
  )
    return;
  const at = [x.pixel(columnOf(card.schedule, cell)), y.pixel(rowOf(card.schedule, cell))];
  outline(ctx, palette.card, 4, at, frame);
  outline(ctx, palette.ink, 2, at, frame);
}

// Never so small that one tile in thousands could be overlooked.
function outline(ctx, colour, lineWidth, [left, top], { x, y }) {
  const width = Math.max(x.size, 8);
  const height = Math.max(y.size, 8);
  Object.assign(ctx, { strokeStyle: css(colour), lineWidth });
  ctx.strokeRect(left + (x.size - width) / 2, top + (y.size - height) / 2, width, height);
}
