// Runs a test case as `tenon check` does (docs/cli.md), in Node or in a browser.
import { same } from "./expect.js";

/**
 * @typedef {typeof import("../../tools/js/src/index")} Tenon
 * @typedef {(url: URL) => Promise<Uint8Array | undefined>} Reader gives nothing for a missing file
 * @typedef {{data: any, dims: number[]}} Tensor
 */

/** @type {Record<string, any>} by NumPy's names */
const ARRAYS = {
  f2: Uint16Array,
  f4: Float32Array,
  f8: Float64Array,
  i1: Int8Array,
  i2: Int16Array,
  i4: Int32Array,
  i8: BigInt64Array,
  u1: Uint8Array,
  u2: Uint16Array,
  u4: Uint32Array,
  u8: BigUint64Array,
  b1: Uint8Array,
  c8: Float32Array,
  c16: Float64Array,
};

const decoder = new TextDecoder();

/**
 * @param {Uint8Array} bytes
 * @returns {Tensor}
 */
export function parseNpy(bytes) {
  const start = 10 + bytes[8] + 256 * bytes[9];
  const header = decoder.decode(bytes.subarray(10, start));
  const [, type, shape] = /'descr': '.(\w+)'.*False.*\((.*)\)/.exec(header) ?? [];
  const dims = shape
    .split(",")
    .filter((dim) => dim.trim())
    .map(Number);
  const { buffer } = new Uint8Array(bytes.subarray(start));
  if (type[0] !== "U") return { data: new ARRAYS[type](buffer), dims };
  const width = Number(type.slice(1));
  const data = Array.from({ length: dims.reduce((a, b) => a * b, 1) }, (_, i) =>
    String.fromCodePoint(...new Uint32Array(buffer, 4 * width * i, width)).replace(/\0+$/, ""),
  );
  return { data, dims };
}

/** @param {number} bits */
function halfToNumber(bits) {
  const size = bits & 0x7fff;
  const [widened] = new Float32Array(Uint32Array.of(size << 13).buffer);
  const special = size > 0x7c00 ? NaN : Infinity;
  return (size < 0x7c00 ? widened * 2 ** 112 : special) * (bits >> 15 ? -1 : 1);
}

/**
 * @param {import("../../tools/js/src/index").Tensor} got
 * @param {Tensor} expected
 * @param {number} rtol
 * @param {number} atol
 */
export function compare(got, expected, rtol, atol) {
  same([got.data.constructor.name, got.dims], [expected.data.constructor.name, expected.dims]);
  const isFloat = /float|complex/.test(got.type);
  const [ours, theirs] = [got, expected].map(({ data }) =>
    got.type === "float16" ? Array.from(data, halfToNumber) : data,
  );
  same(ours.length, theirs.length);
  for (let i = 0; i < ours.length; i++) {
    const [a, b] = [ours[i], theirs[i]];
    const isNear = isFloat && Number.isFinite(b) && Math.abs(a - b) <= atol + rtol * Math.abs(b);
    if (!isNear && !Object.is(a, b)) throw new Error(`element ${i} is ${a}, expected ${b}`);
  }
}

/**
 * @param {Uint8Array} bytes of a list of maps
 * @param {string} keys
 * @returns {Tensor}
 */
function parseMaps(bytes, keys) {
  /** @type {[Record<string, number>[], string[]]} */
  const [maps, names] = [JSON.parse(decoder.decode(bytes)), JSON.parse(keys)];
  const data = Float32Array.from(maps.flatMap((map) => names.map((name) => map[name])));
  return { data, dims: [maps.length, names.length] };
}

/**
 * @param {Tenon} tenon
 * @param {Reader} read
 * @param {URL} url of the model
 * @param {import("../../tools/js/src/index").LoadOptions} options
 */
export async function checkCase(tenon, read, url, options) {
  const beside = (/** @type {string} */ name) => read(new URL(name, url));
  const { rtol = 1e-3, atol = 1e-7 } = JSON.parse(
    decoder.decode(await beside("data.json")) || "{}",
  );
  const model = await tenon.load(url, options);
  try {
    for (let set = 0; ; set++) {
      const files = await Promise.all(
        model.inputs.map((_, i) => beside(`test_data_set_${set}/input_${i}.npy`)),
      );
      const output = (/** @type {string} */ end) => beside(`test_data_set_${set}/output_${end}`);
      if (set > 0 && !((await output("0.npy")) ?? (await output("0.json")))) break;
      const inputs = files.map((bytes, i) => [model.inputs[i].name, bytes && parseNpy(bytes)]);
      const outputs = await model.run(Object.fromEntries(inputs));
      for (const [i, { name }] of model.outputs.entries()) {
        const keys = model.metadata[`output.${i}.keys`];
        const bytes = await output(keys ? `${i}.json` : `${i}.npy`);
        if (!bytes) throw new Error(`data set ${set} has no output ${i}`);
        compare(
          outputs[name],
          keys ? parseMaps(bytes, keys) : parseNpy(bytes),
          rtol,
          atol[i] ?? atol,
        );
      }
    }
  } finally {
    await model.release();
  }
}
