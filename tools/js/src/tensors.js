// Copies tensors into and out of the module's memory.
import { listOf } from "./engine.js";
import { TenonError } from "./error.js";
import { countOf, TYPES } from "./types.js";

/**
 * @typedef {import("./engine.js").Engine} Engine
 * @typedef {import("./index").DataType} DataType
 * @typedef {import("./index").Port} Port
 */

/** The flags of tn_kind. */
const SEQUENCE = 1;
const OPTIONAL = 2;

const encoder = new TextEncoder();

/**
 * @param {Engine} engine
 * @param {number} tensor
 */
function dimsOf({ c }, tensor) {
  const dims = [];
  for (let axis = 0; axis < c.tensor_rank(tensor); axis++) dims.push(c.tensor_dim(tensor, axis));
  return dims;
}

/**
 * @param {Engine} engine
 * @param {number} tensor
 * @param {string} name
 * @returns {Port}
 */
export function describePort(engine, tensor, name) {
  const { c } = engine;
  const dtype = engine.text(c.tensor_dtype(tensor));
  const type = Object.entries(TYPES).find(([, info]) => info.dtype === dtype)?.[0];
  if (!type) throw new TenonError("unsupported", `"${name}" is ${dtype}, which no array can hold`);
  const scales = { length: c.tensor_scale_count(tensor) };
  const dims = dimsOf(engine, tensor).map((dim) => (dim < 0 ? null : dim));
  return {
    name,
    type: /** @type {DataType} */ (type),
    dims: c.tensor_rank(tensor) < 0 ? null : dims,
    quantization: scales.length
      ? {
          scales: Array.from(scales, (_, i) => c.tensor_scale(tensor, i)),
          zeroPoints: Array.from(scales, (_, i) => c.tensor_zero_point(tensor, i)),
          axis: c.tensor_scale_axis(tensor),
        }
      : null,
    isSequence: (c.tensor_kind(tensor) & SEQUENCE) !== 0,
    isOptional: (c.tensor_kind(tensor) & OPTIONAL) !== 0,
  };
}

/**
 * @param {Engine} engine
 * @param {number} tensor
 * @param {import("./types.js").CheckedTensor} value
 */
function writeTensor(engine, tensor, { data, dims }) {
  const { c } = engine;
  const isSized =
    c.tensor_is_present(tensor) &&
    c.tensor_rank(tensor) === dims.length &&
    dims.every((dim, axis) => dim === c.tensor_dim(tensor, axis));
  if (!isSized) engine.check(c.tensor_resize(tensor, engine.temporaryShape(dims)));
  if (Array.isArray(data)) {
    const strings = data.map((text) => encoder.encode(text));
    const pairs = Uint32Array.from(strings.flatMap((s) => [engine.temporaryCopy(s), s.length]));
    engine.check(c.tensor_write_strings(tensor, engine.temporaryCopy(pairs)));
  } else {
    const bytes = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
    engine.bytes().set(bytes, c.tensor_data(tensor));
  }
}

/**
 * @param {Engine} engine
 * @param {number} tensor
 * @param {import("./types.js").CheckedInput} value
 */
export function writeInput(engine, tensor, value) {
  const { c } = engine;
  if (value && !Array.isArray(value)) return writeTensor(engine, tensor, value);
  c.tensor_clear(tensor);
  if (!value) return;
  const item = engine.create((result) => c.item_create(tensor, result));
  try {
    for (const each of value) {
      writeTensor(engine, item, each);
      engine.check(c.tensor_append(tensor, item));
    }
  } finally {
    c.item_release(item);
  }
}

/**
 * @param {Engine} engine
 * @param {number} tensor
 * @param {DataType} type
 * @returns {import("./index").Tensor}
 */
function readTensor(engine, tensor, type) {
  const dims = dimsOf(engine, tensor);
  const start = engine.c.tensor_data(tensor);
  if (type === "string") {
    const length = countOf(dims);
    const pairs = new Uint32Array(engine.memory.buffer, start, 2 * length);
    const data = Array.from({ length }, (_, i) => engine.text(pairs[2 * i], pairs[2 * i + 1]));
    return { type, data, dims };
  }
  const { array } = TYPES[type];
  const length = engine.c.tensor_bytes(tensor) / array.BYTES_PER_ELEMENT;
  return { type, data: new array(engine.memory.buffer, start, length).slice(), dims };
}

/**
 * @param {Engine} engine
 * @param {number} tensor
 * @param {Port} port
 * @returns {import("./index").Output}
 */
export function readOutput(engine, tensor, { type, isSequence }) {
  if (!engine.c.tensor_is_present(tensor)) return null;
  if (!isSequence) return readTensor(engine, tensor, type);
  return listOf((i) => engine.c.tensor_item(tensor, i)).map((t) => readTensor(engine, t, type));
}
