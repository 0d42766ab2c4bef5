// Makes a model's inputs: one from the picture, and the others from nothing.
import { countOf, TYPES } from "../src/types.js";

/**
 * @typedef {import("../src/index").Port} Port
 * @typedef {{mean: number[], std: number[]}} PixelMap 0 to 255 becomes (pixel - mean) / std
 *
 * @typedef {object} Layout
 * @property {number | null} height
 * @property {number | null} width
 * @property {number} channels
 * @property {boolean} isPlanar channels first
 * @property {(height: number, width: number) => number[]} dims
 */

/** For a model that takes any size. */
const LONGEST_OPEN_SIDE = 512;

/** @type {Record<string, PixelMap>} by the values of the page's list */
const PIXEL_MAPS = {
  unit: { mean: [0], std: [255] },
  signed: { mean: [127.5], std: [127.5] },
  bytes: { mean: [0], std: [1] },
  imagenet: { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] },
};

/** @type {Partial<Record<Port["type"], [number, number]>>} the types that can take pixels */
const RANGES = {
  float32: [-Infinity, Infinity],
  float64: [-Infinity, Infinity],
  int8: [-128, 127],
  uint8: [0, 255],
  int16: [-32768, 32767],
  int32: [-(2 ** 31), 2 ** 31 - 1],
};

/**
 * @param {Port["dims"]} dims
 * @returns {Layout | undefined} if these are one picture's
 */
export function layoutOf(dims) {
  if (!dims || dims.length < 3 || dims.length > 4) return undefined;
  const isSide = (/** @type {number | null} */ dim) => dim === null || dim > 4;
  const batch = dims.length === 4 ? [1] : [];
  if (batch.length && (dims[0] ?? 1) !== 1) return undefined;
  const [a, b, c] = dims.slice(-3);
  if (dims.length === 3 && a === null && b && c && isSide(b) && isSide(c))
    return layoutOf([1, b, c]);
  // With three dimensions, an open side is more likely a length of sound or text.
  if (dims.length === 3 && dims.includes(null) && a !== 3 && c !== 3) return undefined;
  for (const channels of [3, 1, 4]) {
    if (c === channels && isSide(a) && isSide(b)) {
      return {
        height: a,
        width: b,
        channels,
        isPlanar: false,
        dims: (h, w) => [...batch, h, w, c],
      };
    }
    if (a === channels && isSide(b) && isSide(c)) {
      return { height: b, width: c, channels, isPlanar: true, dims: (h, w) => [...batch, a, h, w] };
    }
  }
  return undefined;
}

/** @param {Port} port */
export const takesPicture = (port) =>
  port.type in RANGES && !port.isSequence && !!layoutOf(port.dims);

/**
 * What the file says, or else what the input's type suggests.
 * @param {import("../src/index").Model} model
 * @param {number} index
 * @returns {PixelMap}
 */
function automaticMap({ inputs, metadata }, index) {
  const { type, quantization } = inputs[index];
  const [low, high] = RANGES[type] ?? [0, 0];
  if (!quantization && Number.isFinite(low)) return { mean: [type === "int8" ? 128 : 0], std: [1] };
  const [mean, std] = ["mean", "std"].map((key) => metadata[`input.${index}.${key}`]);
  if (mean || std) {
    return { mean: (mean ?? "0").split(",").map(Number), std: (std ?? "1").split(",").map(Number) };
  }
  if (!quantization) return PIXEL_MAPS.unit;
  // It was calibrated on pictures, so its steps reach from black to white.
  const [scale] = quantization.scales;
  const black = type === "int16" ? 0 : scale * (low - quantization.zeroPoints[0]);
  const divisor = 255 / (scale * (high - quantization.zeroPoints[0]) - black);
  return { mean: [-black * divisor], std: [divisor] };
}

/**
 * @param {ImageBitmap} picture
 * @param {number} width
 * @param {number} height
 * @param {boolean} keepsAlpha
 */
async function stretch(picture, width, height, keepsAlpha) {
  const size = { resizeWidth: width, resizeHeight: height };
  const stretched = await createImageBitmap(picture, { ...size, resizeQuality: "high" });
  const context = Object.assign(document.createElement("canvas"), { width, height }).getContext(
    "2d",
  );
  if (!context) throw new Error(`this browser cannot draw ${width} by ${height} pixels`);
  context.fillStyle = "white";
  if (!keepsAlpha) context.fillRect(0, 0, width, height);
  context.drawImage(stretched, 0, 0, width, height);
  stretched.close();
  return context.getImageData(0, 0, width, height).data;
}

/**
 * @param {import("../src/index").Model} model
 * @param {number} index of an input that takes a picture
 * @param {ImageBitmap} picture
 * @param {string} mapName
 */
export async function pictureInput(model, index, picture, mapName) {
  const { type, dims, quantization } = model.inputs[index];
  const { channels, isPlanar, ...layout } = /** @type {Layout} */ (layoutOf(dims));
  const shrink = Math.min(1, LONGEST_OPEN_SIDE / Math.max(picture.width, picture.height));
  const height = layout.height ?? Math.ceil(picture.height * shrink);
  const width = layout.width ?? Math.ceil(picture.width * shrink);
  const rgba = await stretch(picture, width, height, channels === 4);

  const { mean, std } = PIXEL_MAPS[mapName] ?? automaticMap(model, index);
  const [low, high] = RANGES[type] ?? [0, 0];
  const [scale, zeroPoint] = [quantization?.scales[0] ?? 1, quantization?.zeroPoints[0] ?? 0];
  const area = width * height;
  const data = new TYPES[type].array(area * channels);
  for (let pixel = 0, at = 0; pixel < area; pixel++, at += 4) {
    for (let c = 0; c < channels; c++) {
      const level =
        channels > 1
          ? rgba[at + c]
          : 0.299 * rgba[at] + 0.587 * rgba[at + 1] + 0.114 * rgba[at + 2];
      const real = (level - (mean[c] ?? mean[0])) / (std[c] ?? std[0]);
      data[isPlanar ? c * area + pixel : pixel * channels + c] = Number.isFinite(low)
        ? Math.min(Math.max(Math.round(real / scale) + zeroPoint, low), high)
        : real;
    }
  }
  return { data, dims: layout.dims(height, width) };
}

/**
 * Zeros, with 1 for each open dimension, but for a picture's sides.
 * @param {Port} port
 */
export function blankInput(port) {
  if (port.isOptional) return null;
  if (port.isSequence) return [];
  const layout = layoutOf(port.dims);
  const dims =
    layout?.dims(layout.height ?? 224, layout.width ?? 224) ??
    (port.dims ?? [1]).map((n) => n ?? 1);
  const { array, items = 1 } = TYPES[port.type];
  const data = new array(Math.ceil(countOf(dims) * items));
  return { data: port.type === "string" ? data.fill("") : data, dims };
}
