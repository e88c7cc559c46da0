// The wave, the zoom and the pointer, which all schedules share; and where that puts a mosaic.

const MARGIN = 44; // left of the tiles and above them, for the panels
const LARGEST_TILE = 120;

const view = {
  wave: data.wave,
  playing: false,
  zoom: 1,
  centre: [0.5, 0.5], // as shares of a mosaic's width and height
  follows: false, // each mosaic is then centred on its own wave
  pointer: null, // { card, cell }
};

function centreOf(schedule, cells) {
  const mean = (along) =>
    cells.reduce((sum, cell) => sum + along(schedule, cell), 0) / cells.length + 0.5;
  return [mean(columnOf) / schedule.mosaic.cols, mean(rowOf) / schedule.mosaic.rows];
}

// Of its middle tiles, since the mean of a wave that wraps around can lie far from all of it.
function centreOfWave(schedule) {
  const cells = cellsIn(schedule, Math.min(view.wave, schedule.waves.count - 1));
  const middle = cells.slice(Math.floor(cells.length * 0.4), Math.ceil(cells.length * 0.6));
  return middle.length ? centreOf(schedule, middle) : view.centre;
}

// One direction of a mosaic on its canvas: `size` pixels a cell, in view from `first` to `end`.
function axis(cells, room, size, centre) {
  size = Math.max(size, Math.min(28, room / cells / 3)); // a thin mosaic is stretched
  const length = cells * size;
  const shift =
    length > room ? clamp(room / 2 - centre * length, room - length, 0) : (room - length) / 2;
  const origin = MARGIN + shift;
  const first = Math.max(0, Math.floor(-shift / size));
  const end = Math.min(cells, Math.ceil((room - shift) / size));
  const pixel = (cell) => origin + cell * size;
  const cell = (pixel) => (pixel - origin) / size;
  const shows = (cell) => cell >= first && cell < end;
  return {
    size,
    length,
    room,
    first,
    end,
    pixel,
    cell,
    shows,
    centre: (room / 2 - shift) / length,
  };
}

// In elements, so that tiles of different sizes keep their proportions.
const extentOf = ({ mosaic, tile }) => [mosaic.cols * tile[1], mosaic.rows * tile[0]];

function frameOf({ schedule, canvas }) {
  const { rows, cols } = schedule.mosaic;
  const [tall, wide] = schedule.tile;
  const width = canvas.clientWidth - MARGIN - 2;
  const height = canvas.clientHeight - MARGIN - 2;
  const extents = (data.isOneProblem ? data.schedules : [schedule]).map(extentOf);
  const fitting = Math.min(
    ...extents.flatMap(([across, down]) => [width / across, height / down]),
    LARGEST_TILE / Math.max(tall, wide),
  );
  const scale = fitting * view.zoom;
  const centre = view.follows ? centreOfWave(schedule) : view.centre;
  return {
    x: axis(cols, width, scale * wide, centre[0]),
    y: axis(rows, height, scale * tall, centre[1]),
    tileSize: scale * Math.min(tall, wide),
  };
}

function pan(card, right, down) {
  const { x, y } = frameOf(card);
  view.follows = false;
  view.centre = [x.centre - right / x.length, y.centre - down / y.length];
}

// What lies under the point `at` stays there; by default, the tile that is pointed at.
function zoomBy(card, factor, at) {
  const before = frameOf(card);
  if (view.pointer?.card === card) {
    const [column, row] = [columnOf, rowOf].map((along) => along(card.schedule, view.pointer.cell));
    at ??= [before.x.pixel(column + 0.5), before.y.pixel(row + 0.5)];
  }
  const most = Math.max(1, LARGEST_TILE / before.tileSize);
  view.zoom = Math.max(1, view.zoom * Math.min(factor, most));
  if (!at || view.follows) return;
  const { x, y } = frameOf(card);
  pan(card, at[0] - x.pixel(before.x.cell(at[0])), at[1] - y.pixel(before.y.cell(at[1])));
}

function cellAt(card, at) {
  const { x, y } = frameOf(card);
  const column = Math.floor(x.cell(at[0]));
  const row = Math.floor(y.cell(at[1]));
  const isInside = Math.min(...at) >= MARGIN && x.shows(column) && y.shows(row);
  return isInside ? row * card.schedule.mosaic.cols + column : -1;
}

// Points at a cell, and brings it into view at `size` pixels or more.
function reveal(card, cell, size = 0) {
  view.pointer = { card, cell };
  view.follows = false;
  zoomBy(card, Math.max(1, size / frameOf(card).tileSize));
  view.centre = centreOf(card.schedule, [cell]);
}
