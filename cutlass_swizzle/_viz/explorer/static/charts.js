// The two small charts. The bytes have one scale for all schedules.

const mostRead = largest(
  data.schedules.map(({ waves }) =>
    largest(waves.first.map((first, wave) => first + waves.again[wave] + waves.kept[wave])),
  ),
);

function drawTraffic(canvas, { waves }) {
  if (lastWave === 0) return;
  const { ctx, width, height } = cleared(canvas);
  const each = width / (lastWave + 1);
  const together = Math.ceil(3 / each);
  const floor = height - 6;
  const bar = each > 4 ? each - 1 : each * together + 0.5;
  for (let wave = 0; wave < waves.count; wave += together) {
    let top = floor;
    for (const source of SOURCES) {
      const some = waves[source].subarray(wave, wave + together);
      const tall = (floor * some.reduce((a, b) => a + b)) / some.length / Math.max(mostRead, 1);
      box(ctx, palette[source], wave * each, (top -= tall), bar, tall);
    }
  }
  box(ctx, palette.line, 0, floor + 2, width, 4);
  box(ctx, palette.now, Math.min(view.wave * each, width - 4), floor + 2, Math.max(bar, 4), 4);
}

// Where each work tile of this wave lies in its SM's stack of main-loop iterations.
function loadOf(schedule) {
  const { sm, iterations } = schedule.work;
  const heights = new Map();
  const stacks = itemsIn(schedule, view.wave)
    .filter((item) => iterations[item] > 0)
    .map((item) => {
      heights.set(sm[item], (heights.get(sm[item]) ?? 0) + iterations[item]);
      return { item, top: heights.get(sm[item]) };
    });
  return { stacks, busy: heights.size, tallest: largest([...heights.values()]) };
}

function drawSms(canvas, schedule) {
  const { stacks, tallest } = loadOf(schedule);
  const { ctx, width, height } = cleared(canvas);
  const { sm, iterations, cell } = schedule.work;
  const each = width / schedule.sms;
  const scale = height / Math.max(tallest, 1);
  box(ctx, palette.blank, 0, 0, width, height);
  for (const { item, top } of stacks) {
    const isPointedAt =
      view.pointer?.card.schedule === schedule && view.pointer.cell === cell[item];
    const colour = isPointedAt
      ? "now"
      : schedule.marks[cell[item]] === MARK.PADDING
        ? "padding"
        : "earlier";
    const [left, right] = [sm[item], sm[item] + 1].map((edge) => Math.round(edge * each));
    const tall = iterations[item] * scale;
    box(
      ctx,
      palette[colour],
      left,
      height - top * scale + (tall > 2),
      right - left - (each > 3),
      tall - (tall > 2),
    );
  }
}
