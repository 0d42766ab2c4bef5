// Draws what a model is, and what it gave. All of a model's text goes in as text nodes.
import { layoutOf } from "./inputs.js";
import { fitLabels } from "./labels.js";

/**
 * @typedef {import("../src/index").Port} Port
 * @typedef {import("../src/index").Tensor} Tensor
 */

const TOP = 5;
const FIRST_VALUES = 8;

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** @param {number} number */
export function showNumber(number) {
  return Number.isInteger(number) ? String(number) : String(Number(number.toPrecision(3)));
}

/** @param {Pick<Port, "type" | "dims">} value */
function showType({ type, dims }) {
  return `${type} ${dims ? dims.map((dim) => dim ?? "?").join(" × ") : "of any shape"}`;
}

/** @param {import("../src/index").Model} model */
export function portViews({ inputs, outputs }) {
  /** @type {(title: string, port: Port) => HTMLElement[]} */
  const row = (title, port) => [
    element("dt", "", title),
    element("dd", "", port.name, element("br", ""), element("small", "", showType(port))),
  ];
  return [...inputs.map((p) => row("Input", p)), ...outputs.map((p) => row("Output", p))].flat();
}

/** @param {number} bits */
function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const special = fraction ? NaN : Infinity;
  const size = exponent ? (1 + fraction) * 2 ** (exponent - 15) : fraction * 2 ** -14;
  return (bits >> 15 ? -1 : 1) * (exponent === 31 ? special : size);
}

/**
 * @param {Exclude<Tensor, {type: "string"}>} tensor
 * @param {Port} port
 */
function realValues({ type, data, dims }, { quantization }) {
  const stored = Float64Array.from(/** @type {Iterable<any>} */ (data), Number);
  if (type === "float16") return stored.map(fromHalf);
  if (!quantization) return stored;
  const { scales, zeroPoints, axis } = quantization;
  const run = dims.slice(axis + 1).reduce((count, dim) => count * dim, 1);
  return stored.map((step, i) => {
    const which = Math.floor(i / run) % scales.length;
    return scales[which] * (step - zeroPoints[which]);
  });
}

/**
 * @param {Float64Array} scores
 * @param {string[]} labels
 */
function rankingView(scores, labels) {
  const names = fitLabels(labels, scores.length);
  const best = [...scores.keys()].sort((a, b) => scores[b] - scores[a]).slice(0, TOP);
  const least = scores.reduce((a, b) => Math.min(a, b), 0);
  const sum = scores.reduce((a, b) => a + b);
  const areShares = least >= 0 && sum > 0.9 && sum < 1.05 && scores[best[0]] <= 1;
  const range = areShares ? 1 : scores[best[0]] - least || 1;
  const rows = best.map((index) => {
    const score = scores[index];
    const bar = element("span", "bar");
    bar.style.backgroundSize = `${(100 * (score - least)) / range}%`;
    const name = names?.[index] || `class ${index}`;
    const figure = areShares ? `${(100 * score).toFixed(1)}%` : showNumber(score);
    return element("li", "", element("span", "", name), bar, element("span", "number", figure));
  });
  const list = element("ol", "", ...rows);
  if (labels.length === 0 || names) return [list];
  const count = labels.filter(Boolean).length;
  const note = `There are ${count} labels for ${scores.length} classes, so none is shown.`;
  return [list, element("p", "", element("small", "", note))];
}

/**
 * @param {Float64Array} values
 * @param {import("./inputs.js").Layout} layout
 * @param {[number, number]} range from black to white
 */
function pictureView(values, { height, width, channels, isPlanar }, [low, high]) {
  const image = new ImageData(width ?? 1, height ?? 1);
  const area = image.width * image.height;
  image.data.fill(255);
  for (let pixel = 0; pixel < area; pixel++) {
    for (let colour = 0; colour < 3; colour++) {
      const c = colour % channels;
      const value = values[isPlanar ? c * area + pixel : pixel * channels + c];
      image.data[4 * pixel + colour] = (255 * (value - low)) / (high - low || 1);
    }
  }
  const canvas = Object.assign(element("canvas", ""), { width, height });
  canvas.setAttribute("role", "img");
  canvas.setAttribute("aria-label", "The output as a picture, with its least value in black");
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  return canvas;
}

/**
 * @param {string[]} first
 * @param {number} count
 */
const showFirst = (first, count) => first.join(", ") + (count > first.length ? ", …" : "");

/**
 * @param {Tensor} tensor
 * @param {Port} port
 * @param {string[]} labels
 */
function tensorViews(tensor, port, labels) {
  const { type, dims, data } = tensor;
  if (data.length === 0) return [element("p", "", "It is empty.")];
  if (type === "string")
    return [element("p", "", showFirst(data.slice(0, FIRST_VALUES), data.length))];
  if (["bfloat16", "int4", "uint4"].includes(type)) return [];
  const values = realValues(tensor, port);
  const isReal = type.startsWith("float") || port.quantization;
  // With three dimensions, a single row is more likely sound.
  const isRow =
    values.length > 1 && (dims.length !== 3 || labels.length) && dims.includes(values.length);
  if (isReal && isRow) return rankingView(values, labels);

  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const first = showFirst([...values.slice(0, FIRST_VALUES)].map(showNumber), values.length);
  const range =
    values.length > FIRST_VALUES ? `From ${showNumber(low)} to ${showNumber(high)}` : "";
  const layout = dims.length === 4 && layoutOf(dims);
  if (layout) return [element("p", "", range), pictureView(values, layout, [low, high])];
  return [element("p", "", range && `${range}: `, first)];
}

/**
 * @param {Port} port
 * @param {import("../src/index").Output} value
 * @param {string[]} labels
 */
export function outputView(port, value, labels) {
  const isTensor = value && !Array.isArray(value);
  const kind = isTensor ? showType(value) : value ? `${value.length} tensors` : "absent";
  const title = element("h3", "", port.name, " ", element("small", "", kind));
  return element("div", "", title, ...(isTensor ? tensorViews(value, port, labels) : []));
}

/**
 * @param {import("../src/index").Step[]} steps
 * @param {number} runs
 */
export function stepViews(steps, runs) {
  const total = steps.reduce((sum, step) => sum + step.milliseconds, 0) || 1;
  return [...steps]
    .sort((a, b) => b.milliseconds - a.milliseconds)
    .map(({ operators, name, backend, kernel, milliseconds }) =>
      element(
        "tr",
        "",
        element("td", "number", (milliseconds / runs).toFixed(3)),
        element("td", "number", `${((100 * milliseconds) / total).toFixed(1)}%`),
        element("td", "", operators.join(" + ")),
        element("td", "", backend === "cpu" ? kernel : backend),
        element("td", "", name),
      ),
    );
}
