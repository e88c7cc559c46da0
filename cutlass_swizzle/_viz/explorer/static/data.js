// Unpacks what Python computed. data.py lists the fields of a schedule.

async function unpacked(value) {
  if (value?.packed) {
    const bytes = Uint8Array.from(atob(value.packed), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const column = new Int32Array(await new Response(stream).arrayBuffer());
    for (let i = 1; i < column.length; i++) column[i] += column[i - 1];
    return column;
  }
  if (value && typeof value === "object") {
    for (const key of Object.keys(value)) value[key] = await unpacked(value[key]);
  }
  return value;
}

const data = await unpacked(JSON.parse(document.getElementById("data").textContent));
const MARK = { ...data.marks, BLANK: -1 };
const UNREAD = -2;
const FIRST_READ = -1; // any other source is a chance of eviction, in percent
const lastWave = Math.max(...data.schedules.map((schedule) => schedule.waves.count)) - 1;

// Chains the work tiles of each cell, and numbers the cells as they start.
for (const schedule of data.schedules) {
  const { cell } = schedule.work;
  schedule.firstItem = new Int32Array(schedule.marks.length).fill(-1);
  schedule.nextItem = new Int32Array(cell.length);
  schedule.order = new Int32Array(schedule.marks.length);
  for (let item = cell.length - 1; item >= 0; item--) {
    if (cell[item] < 0) continue;
    schedule.nextItem[item] = schedule.firstItem[cell[item]];
    schedule.firstItem[cell[item]] = item;
  }
  schedule.started = 0;
  cell.forEach((at, item) => {
    if (schedule.firstItem[at] === item) schedule.order[at] = schedule.started++;
  });
}

function itemsOn(schedule, cell) {
  const items = [];
  for (let item = schedule.firstItem[cell]; item >= 0; item = schedule.nextItem[item])
    items.push(item);
  return items;
}

function itemsIn(schedule, wave) {
  const [first = 0, end = first] = schedule.waves.start.subarray(wave, wave + 2);
  return Array.from({ length: end - first }, (_, i) => first + i).filter(
    (item) => schedule.work.cell[item] >= 0,
  );
}

const cellsIn = (schedule, wave) => itemsIn(schedule, wave).map((item) => schedule.work.cell[item]);
const columnOf = (schedule, cell) => cell % schedule.mosaic.cols;
const rowOf = (schedule, cell) => Math.floor(cell / schedule.mosaic.cols);
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const largest = (values) => values.reduce((a, b) => Math.max(a, b), 0);
