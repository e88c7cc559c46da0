// Colours, canvases, elements and numbers: what every part draws with.

const SIGNS = {
  [MARK.IDLE]: { colour: "blank", sign: "·", ink: "faint" },
  [MARK.PADDING]: { colour: "padding", sign: "~", ink: "ink" },
  [MARK.NO_MAIN_LOOP]: { colour: "blank", sign: "–", ink: "faint" },
  [MARK.SPLIT]: { colour: "pieces" },
  [MARK.STRAY]: { colour: "fault", sign: ">", ink: "card" },
  [MARK.DOUBLED]: { colour: "fault", sign: "#", ink: "card" },
  [MARK.MISSED]: { colour: "fault", sign: "×", ink: "card" },
};
const COLOURS = "card ink faint line blank now earlier later kept first again padding fault";
const palette = {}; // [red, green, blue] of each colour in page.css

function readPalette() {
  const probe = document.body.appendChild(element("span"));
  for (const name of COLOURS.split(" ")) {
    probe.style.color = `var(--${name})`;
    palette[name] = getComputedStyle(probe).color.match(/\d+/g).map(Number);
  }
  probe.remove();
}

const mix = (from, to, share) => from.map((part, i) => Math.round(part + (to[i] - part) * share));
const css = (colour) => (colour.text ??= `rgb(${colour.join()})`);
const font = (size) => `${size}px system-ui, sans-serif`;

// Neighbouring waves get different shades, so that the whole order shows at once.
const SHADES = 3;
function waveColour(wave, current) {
  if (wave === current) return palette.now;
  const shade = wave % SHADES;
  if (wave < current) return mix(palette.earlier, palette.later, 0.18 * shade);
  return mix(palette.later, palette.earlier, 0.13 * shade);
}

// An empty canvas at the screen's resolution, measured in CSS pixels.
function cleared(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const pixels = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1])
    [canvas.width, canvas.height] = pixels;
  const ctx = canvas.getContext("2d");
  ctx.reset();
  ctx.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(ctx, { textAlign: "center", textBaseline: "middle", imageSmoothingEnabled: false });
  return { ctx, width, height };
}

function box(ctx, colour, x, y, width, height) {
  ctx.fillStyle = css(colour);
  ctx.fillRect(x, y, width, height);
}

function label(ctx, colour, text, x, y) {
  ctx.fillStyle = css(colour);
  ctx.fillText(text, x, y);
}

// Strings among the children become text nodes, so a name is never read as HTML.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour, sign = "", ink = "card") {
  return element("i", { style: `background: var(--${colour}); color: var(--${ink})` }, sign);
}

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const rounded = (value) => (value < 1000 ? value.toFixed(1) : whole(value.toPrecision(4)));
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const megabytes = (bytes) => `${rounded(bytes / 1e6)} MB`;
const microseconds = (seconds) => `${rounded(seconds * 1e6)} us`;
