// The element types, and the checks that turn what a caller gave into a tensor of one.
import { TenonError, withContext } from "./error.js";

/**
 * @typedef {import("./index").DataType} DataType
 * @typedef {import("./index").InputTensor} InputTensor
 * @typedef {import("./index").Port} Port
 * @typedef {{data: ArrayBufferView | string[], dims: number[]}} CheckedTensor
 * @typedef {CheckedTensor | CheckedTensor[] | null} CheckedInput
 *
 * @typedef {object} TypeInfo
 * @property {string} dtype the C library's name
 * @property {any} array
 * @property {string} [alias] another class of array with the same bits
 * @property {number} [items] of the array for each element, if not 1
 * @property {boolean} [isCoded] the array holds bits, not the numbers themselves
 */

/** @type {Record<DataType, TypeInfo>} */
export const TYPES = {
  float32: { dtype: "f32", array: Float32Array },
  float64: { dtype: "f64", array: Float64Array },
  float16: { dtype: "f16", array: Uint16Array, alias: "Float16Array", isCoded: true },
  bfloat16: { dtype: "bf16", array: Uint16Array, isCoded: true },
  int8: { dtype: "i8", array: Int8Array },
  int16: { dtype: "i16", array: Int16Array },
  int32: { dtype: "i32", array: Int32Array },
  int64: { dtype: "i64", array: BigInt64Array },
  uint8: { dtype: "u8", array: Uint8Array, alias: "Uint8ClampedArray" },
  uint16: { dtype: "u16", array: Uint16Array },
  uint32: { dtype: "u32", array: Uint32Array },
  uint64: { dtype: "u64", array: BigUint64Array },
  bool: { dtype: "bool", array: Uint8Array },
  int4: { dtype: "i4", array: Int8Array, alias: "Uint8Array", items: 0.5, isCoded: true },
  uint4: { dtype: "u4", array: Uint8Array, items: 0.5, isCoded: true },
  complex64: { dtype: "c64", array: Float32Array, items: 2 },
  complex128: { dtype: "c128", array: Float64Array, items: 2 },
  string: { dtype: "string", array: Array },
};

const MOST_RANK = 8;

/** @param {string} message */
export const wrongArgument = (message) => new TenonError("argument", message);

/** @param {unknown} value */
export const classOf = (value) => Object.prototype.toString.call(value).slice(8, -1);

/** @param {readonly (number | null)[]} dims */
const showDims = (dims) => `[${dims.map((dim) => dim ?? "?")}]`;

/** @param {readonly (number | null)[]} dims */
export function countOf(dims) {
  return dims.reduce((/** @type {number} */ count, dim) => count * (dim ?? 1), 1);
}

/**
 * @param {unknown} dims
 * @param {boolean} mayBeOpen
 * @returns {asserts dims is number[]}
 */
export function checkDims(dims, mayBeOpen) {
  if (!Array.isArray(dims)) throw wrongArgument(`dims must be an Array, not ${classOf(dims)}`);
  if (dims.length > MOST_RANK) throw wrongArgument(`there may be at most ${MOST_RANK} dims`);
  for (const dim of dims) {
    if (dim === null ? !mayBeOpen : !Number.isSafeInteger(dim) || dim < 0) {
      throw wrongArgument(`dims must be whole numbers from 0, not ${classOf(dim)} ${String(dim)}`);
    }
  }
}

/**
 * A typed array would wrap or drop what does not fit, with no word.
 * @param {readonly unknown[]} values
 * @param {DataType} type
 */
function fromPlainArray(values, type) {
  const { array } = TYPES[type];
  const data = new array(values.length);
  const isFloat = array === Float32Array || array === Float64Array;
  const convert = type === "string" ? String : typeof data[0] === "bigint" ? BigInt : Number;
  for (let i = 0; i < values.length; i++) {
    const value = /** @type {any} */ (values[i]);
    const isWhole = Number.isInteger(value) || ["bigint", "boolean"].includes(typeof value);
    const suits =
      type === "string"
        ? typeof value === "string"
        : isWhole || (isFloat && typeof value === "number");
    if (suits) data[i] = convert(value);
    if (!suits || (!isFloat && data[i] !== convert(value))) {
      throw wrongArgument(
        `element ${i} is ${classOf(value)} ${String(value)}, which is no ${type}`,
      );
    }
  }
  return data;
}

/**
 * @param {unknown} given
 * @param {DataType} type
 */
function checkData(given, type) {
  const { array, alias, isCoded } = TYPES[type];
  const isPlain = Array.isArray(given);
  if (isPlain ? isCoded : ![array.name, alias].includes(classOf(given))) {
    throw wrongArgument(
      `its type is ${type}, so data must be ${array.name}, not ${classOf(given)}`,
    );
  }
  const data = isPlain ? fromPlainArray(given, type) : given;
  if (type === "bool" && data.some((/** @type {number} */ byte) => byte > 1)) {
    throw wrongArgument("each element of a bool must be 0 or 1");
  }
  return data;
}

/**
 * @param {Port["dims"]} declared
 * @param {number} count
 */
function inferDims(declared, count) {
  if (!declared || declared.filter((dim) => dim === null).length > 1) {
    throw wrongArgument(`its shape is ${declared ? showDims(declared) : "open"}, so give dims`);
  }
  return declared.map((dim) => dim ?? Math.ceil(count / (countOf(declared) || 1)));
}

/**
 * @param {any} given
 * @param {Port} port
 * @returns {CheckedTensor}
 */
function checkTensor(given, port) {
  if (given?.data === undefined) throw wrongArgument(`give {data, dims}, not ${classOf(given)}`);
  if (given.type !== undefined && given.type !== port.type) {
    throw wrongArgument(`its type is ${port.type}, not ${given.type}`);
  }
  const { items = 1 } = TYPES[port.type];
  const data = checkData(given.data, port.type);
  const dims = given.dims ?? inferDims(port.dims, data.length / items);
  checkDims(dims, false);
  const length = Math.ceil(countOf(dims) * items);
  if (data.length !== length) {
    throw wrongArgument(`${showDims(dims)} needs data of length ${length}, not ${data.length}`);
  }
  return { data, dims };
}

/**
 * @param {unknown} given
 * @param {Port} port
 * @returns {CheckedInput}
 */
function checkInput(given, port) {
  if (given === undefined || given === null) {
    if (port.isOptional) return null;
    throw wrongArgument("it is missing");
  }
  if (!port.isSequence) return checkTensor(given, port);
  if (!Array.isArray(given)) throw wrongArgument("it is a sequence, so give an array of tensors");
  return given.map((item) => checkTensor(item, port));
}

/**
 * @param {string} name
 * @param {readonly string[]} names
 */
export function noSuchInput(name, names) {
  const known = names.map((each) => JSON.stringify(each)).join(", ") || "none";
  return new TenonError("not_found", `no input is called "${name}"; the model has ${known}`);
}

/**
 * @param {any} given the argument of `run`
 * @param {readonly Port[]} ports
 * @returns {CheckedInput[]} in the order of the ports
 */
export function checkInputs(given, ports) {
  if (classOf(given) !== "Object") {
    throw wrongArgument(`run takes an object with each input by its name, not ${classOf(given)}`);
  }
  const unknown = new Set(Object.keys(given));
  const values = ports.map(({ name }) => (unknown.delete(name) ? given[name] : undefined));
  for (const name of unknown)
    throw noSuchInput(
      name,
      ports.map((port) => port.name),
    );
  return ports.map((port, index) => {
    try {
      return checkInput(values[index], port);
    } catch (error) {
      throw withContext(error, "argument", `input "${port.name}"`);
    }
  });
}
