// The package's interface. Each check runs in Node and in a browser, with and without a worker.
import { rejects, same } from "./expect.js";

/**
 * @typedef {object} Setting
 * @property {typeof import("../../tools/js/src/index").load} load with the options under test
 * @property {URL} example the folder of the page's example
 * @property {import("./cases.js").Reader} read
 * @property {boolean} hasThreads
 */

/** @param {object} graph in the JSON form */
const bytesOf = (graph) => new TextEncoder().encode(JSON.stringify({ tenon: 1, ...graph }));

const PRODUCT = bytesOf({
  inputs: [{ name: "x", type: "f32", shape: [null, 2] }],
  constants: [
    {
      name: "w",
      type: "f32",
      data: [
        [1, 2],
        [3, 4],
      ],
    },
  ],
  nodes: [{ op: "MatMul", name: "product", inputs: ["x", "w"], outputs: ["y"] }],
  outputs: ["y"],
});

/** @param {object[]} inputs each is an output too */
const echo = (inputs) => bytesOf({ inputs, outputs: inputs.map((/** @type {any} */ i) => i.name) });

const floats = (/** @type {number[]} */ ...numbers) => Float32Array.from(numbers);

/** Enough work to share, in small whole numbers, whose sums are exact in any order. */
function largeProduct(size = 128) {
  const data = Float32Array.from({ length: size * size }, (_, i) => ((i * i) % 7) - 3);
  const model = bytesOf({
    inputs: [{ name: "x", type: "f32" }],
    nodes: [{ op: "MatMul", inputs: ["x", "x"], outputs: ["y"] }],
    outputs: ["y"],
  });
  const element = (/** @type {number} */ i) => {
    const row = data.subarray(i - (i % size)).subarray(0, size);
    return row.reduce((sum, a, k) => sum + a * data[k * size + (i % size)], 0);
  };
  return { model, inputs: { x: { data, dims: [size, size] } }, element };
}

/** @type {Record<string, (setting: Setting) => Promise<void>>} */
export const checks = {
  async "describes a model, and runs it at several shapes"({ load }) {
    const model = await load(PRODUCT);
    const port = { quantization: null, isSequence: false, isOptional: false };
    same(model.inputs, [{ name: "x", type: "float32", dims: [null, 2], ...port }]);
    same([model.outputs[0].name, model.format], ["y", "json"]);
    const first = await model.run({ x: { data: floats(1, 1), dims: [1, 2] } });
    const second = await model.run({ x: { data: [1, 0, 0, 1] } });
    same(first, { y: { type: "float32", data: floats(4, 6), dims: [1, 2] } });
    same(second.y.data, floats(1, 2, 3, 4));
    same((await model.run({ x: { data: floats(), dims: [0, 2] } })).y.dims, [0, 2]);
  },

  async "copies inputs at once, and keeps the order of calls"({ load }) {
    const model = await load(PRODUCT);
    const data = floats(9, 1, 0, 9).subarray(1, 3);
    const first = model.run({ x: { data } });
    data.set([0, 1]);
    const results = await Promise.all([first, model.run({ x: { data } })]);
    same(
      results.map(({ y }) => y.data),
      [floats(1, 2), floats(3, 4)],
    );
    same(data, floats(0, 1));
  },

  async "takes a model in any kind of buffer"({ load }) {
    const padded = new Uint8Array([0, ...PRODUCT, 0]).subarray(1, -1);
    for (const source of [
      padded,
      PRODUCT.slice().buffer,
      new Blob([PRODUCT]),
      new Response(PRODUCT),
    ]) {
      same((await load(source)).inputs[0].name, "x");
    }
  },

  async "finds weights beside a model, or among the files"({ load, example, read }) {
    const [bytes, weights] = ["digits.json", "digits.safetensors"].map((n) => new URL(n, example));
    const seven = Array.from({ length: 64 }, (_, i) =>
      Number(i > 7 && (i & 7) !== 7 - (i >> 3) + (i >> 5)),
    );
    const contents = /** @type {Uint8Array} */ (await read(bytes));
    const results = [];
    for (const model of [
      await load(bytes),
      await load(contents, { files: { "digits.safetensors": weights } }),
    ]) {
      results.push((await model.run({ picture: { data: seven } })).digit);
    }
    same(results[0], results[1]);
    same(
      [...results[0].data].findIndex((score) => Number(score) > 0.5),
      7,
    );
    await rejects(load(contents), "io", /needs another file too: digits.safetensors/);
  },

  async "carries every type"({ load }) {
    /** @type {Record<string, [string, any]>} */
    const types = {
      f16: ["float16", Uint16Array.of(0x3c00, 0xfbff)],
      f64: ["float64", Float64Array.of(0.1, NaN)],
      i4: ["int4", Int8Array.of(0x7f)],
      i8: ["int8", Int8Array.of(-128, 127)],
      i64: ["int64", BigInt64Array.of(-(2n ** 63n), 2n ** 53n + 1n)],
      u32: ["uint32", Uint32Array.of(2 ** 32 - 1, 0)],
      bool: ["bool", Uint8Array.of(1, 0)],
      c64: ["complex64", floats(1, 2, 3, 4)],
      string: ["string", ["\ufeffgr\u00fc\u00df\u0000\u{1f600}", ""]],
    };
    const entries = Object.entries(types);
    const model = await load(echo(entries.map(([name]) => ({ name, type: name, shape: [2] }))));
    const tensors = Object.fromEntries(
      entries.map(([n, [type, data]]) => [n, { type, data, dims: [2] }]),
    );
    same(await model.run(tensors), tensors);
    const plain = await model.run({
      ...tensors,
      i64: { data: [1, 2n] },
      bool: { data: [false, true] },
    });
    same([plain.i64.data, plain.bool.data], [BigInt64Array.of(1n, 2n), Uint8Array.of(0, 1)]);
    for (const data of [
      [128, 0],
      [0.5, 0],
      ["1", 0],
    ]) {
      await rejects(
        model.run({ ...tensors, i8: { data } }),
        "argument",
        /"i8": element 0 .* no int8/,
      );
    }
    await rejects(
      model.run({ ...tensors, f16: { data: [1, 2] } }),
      "argument",
      /must be Uint16Array/,
    );
    await rejects(model.run({ ...tensors, bool: { data: [2, 0] } }), "argument", /0 or 1/);
  },

  async "carries sequences and optionals"({ load }) {
    const kinds = ["sequence", "optional"];
    const model = await load(echo(kinds.map((kind) => ({ name: kind, type: "f32", kind }))));
    const [a, b] = [floats(1), floats(2, 3)].map((data) => ({
      type: "float32",
      data,
      dims: [data.length],
    }));
    for (const values of [
      { sequence: [a, b], optional: a },
      { sequence: [], optional: null },
    ]) {
      same(await model.run(values), values);
    }
  },

  async "keeps any name as it is"({ load }) {
    const model = await load(
      echo(["__proto__", "toString"].map((name) => ({ name, type: "f32", shape: [] }))),
    );
    const scalar = { type: "float32", data: floats(5), dims: [] };
    const values = Object.fromEntries(model.inputs.map(({ name }) => [name, scalar]));
    same(Object.entries(await model.run(values)), [
      ["__proto__", scalar],
      ["toString", scalar],
    ]);
    await rejects(model.run({}), "argument", /"__proto__": it is missing/);
    const twice = await load(
      bytesOf({ inputs: [{ name: "x", type: "f32" }], outputs: ["x", "x"] }),
    );
    same(Object.keys(await twice.run({ x: scalar })), ["x", "x#1"]);
  },

  async "rounds quantized sums as the reference does, whatever their shifts"({ load }) {
    // Powers of two make the reference easy: it rounds a half up, and then a half away from zero.
    const shifts = [1, 2, 3, 4, 5, 7, 9, 12, 15, 18, 21, 24, 27, 30, 6, 8];
    const biases = shifts.map((shift, i) => (i % 2 ? -1 : 1) * 2 ** (shift - 1));
    const scale = shifts.map((shift) => 2 ** -shift);
    const one = { scale: 1, zero_point: 0 };
    const model = await load(
      bytesOf({
        inputs: [{ name: "x", type: "i8", shape: [null, 1], quantization: one }],
        constants: [
          {
            name: "w",
            type: "i8",
            data: [shifts.map(() => 127)],
            quantization: { scale, axis: 1 },
          },
          { name: "bias", type: "i32", data: biases, quantization: { scale, axis: 0 } },
        ],
        nodes: [
          {
            op: "MatMul",
            inputs: ["x", "w", "bias"],
            outputs: [{ name: "y", type: "i8", quantization: one }],
          },
        ],
        outputs: ["y"],
      }),
    );
    same(model.inputs[0].quantization, { scales: [1], zeroPoints: [0], axis: 0 });
    const steps = Array.from({ length: 256 }, (_, i) => i - 128);
    const expected = steps.flatMap((x) =>
      shifts.map((shift, i) => {
        const real = Math.round((127 * x + biases[i]) / 2) / 2 ** (shift - 1);
        return Math.min(Math.max(Math.sign(real) * Math.round(Math.abs(real)), -128), 127);
      }),
    );
    same((await model.run({ x: { data: steps } })).y.data, Int8Array.from(expected));
  },

  async "keeps state until it is reset"({ load }) {
    const attributes = { variable: "total" };
    const model = await load(
      bytesOf({
        variables: [{ name: "total", type: "f32", shape: [1] }],
        inputs: [{ name: "x", type: "f32", shape: [1] }],
        nodes: [
          { op: "ReadVariable", outputs: ["before"], attributes },
          { op: "Add", inputs: ["before", "x"], outputs: ["sum"] },
          { op: "WriteVariable", inputs: ["sum"], attributes },
        ],
        outputs: ["sum"],
        signatures: [{ key: "add", inputs: ["term"], outputs: ["total"] }],
      }),
      { signature: "add" },
    );
    const add = async () => (await model.run({ term: { data: [2] } })).total.data[0];
    same([model.signatures, await add(), await add()], [["add"], 2, 4]);
    await model.reset();
    same(await add(), 2);
  },

  async "compiles for other shapes"({ load }) {
    same((await load(PRODUCT, { shapes: { x: [3, 2] } })).outputs[0].dims, [3, 2]);
    await rejects(load(PRODUCT, { shapes: { z: [1] } }), "not_found", /"z"; the model has "x"/);
    await rejects(load(PRODUCT, { shapes: { x: [-1, 2] } }), "argument", /shape of "x": dims must/);
  },

  async "gives the same sums on several threads"({ load, hasThreads }) {
    const { model: bytes, inputs, element } = largeProduct();
    const model = await load(bytes, { threads: 3 });
    same(model.threads, hasThreads ? 3 : 1);
    const expected = inputs.x.data.map((_, i) => element(i));
    for (let run = 0; run < 20; run++) {
      const { data } = (await model.run(inputs)).y;
      same(
        expected.findIndex((sum, i) => sum !== data[i]),
        -1,
      );
    }
    const larger = largeProduct(768); // the memory grows under the threads
    same((await model.run(larger.inputs)).y.data.at(-1), larger.element(768 * 768 - 1));
  },

  async "counts each step"({ load }) {
    const model = await load(PRODUCT, { profile: true });
    for (let run = 0; run < 3; run++) await model.run({ x: { data: [1, 1] } });
    const [{ name, operators, backend, calls, multiplyAdds }, ...rest] = await model.profile();
    same(
      [name, operators, backend, calls, multiplyAdds, rest],
      ["product", ["MatMul"], "cpu", 3, 12, []],
    );
    same(await model.profile(), []);
    await rejects((await load(PRODUCT)).profile(), "argument", /profile: true/);
  },

  async "ends a run that takes too long, or too much memory"({ load }) {
    const model = await load(
      bytesOf({
        inputs: [{ name: "shape", type: "i64", shape: [2] }],
        nodes: [
          { op: "Expand", inputs: [{ type: "f32", data: 1 }, "shape"], outputs: ["x0"] },
          ...Array.from({ length: 500 }, (_, i) => ({
            op: "MatMul",
            inputs: [`x${i}`, "x0"],
            outputs: [`x${i + 1}`],
          })),
        ],
        outputs: ["x500"],
      }),
      { timeout: 2, threads: 1 },
    );
    await rejects(model.run({ shape: { data: [1000, 1000] } }), "timeout", /2/);
    await rejects(model.run({ shape: { data: [16380, 16380] } }), "memory", /memory/);
    same((await model.run({ shape: { data: [1, 1] } })).x500.data, floats(1));
  },

  async "names what is wrong with a model, or with an option"({ load, example }) {
    await rejects(load(new Uint8Array()), "format", /^the model: is empty/);
    await rejects(load(PRODUCT.slice(0, 40)), "format", /^the model: /);
    await rejects(load(new URL("three.png", example)), "format", /^three.png: is not a model.*PNG/);
    await rejects(load(new URL("no%20such.onnx", example)), "io", /^cannot read no such.onnx: /);
    await rejects(load(/** @type {any} */ (undefined)), "argument", /give a URL.*not Undefined/);
    await rejects(load(PRODUCT, { threads: 0 }), "argument", /threads must be/);
    await rejects(
      load(PRODUCT, /** @type {any} */ ({ thread: 1 })),
      "argument",
      /unknown option "thread"/,
    );
    await rejects(load(PRODUCT, { signature: "none" }), "not_found", /none/);
    await rejects(
      load(PRODUCT, { wasm: new URL("three.png", example) }),
      "unsupported",
      /three.png/,
    );
  },

  async "names what is wrong with an input, and stays usable"({ load }) {
    const model = await load(PRODUCT);
    /** @type {[any, RegExp][]} */
    const mistakes = [
      [[floats(1, 2)], /each input by its name/],
      [{}, /"x": it is missing/],
      [{ x: floats(1, 2) }, /"x": give \{data, dims\}, not Float32Array/],
      [{ x: { data: Int32Array.of(1, 2) } }, /must be Float32Array, not Int32Array/],
      [{ x: { data: floats(1, 2), type: "int32" } }, /float32, not int32/],
      [{ x: { data: floats(1, 2), dims: [2, 2] } }, /\[2,2\] needs data of length 4, not 2/],
      [{ x: { data: floats(1, 2), dims: [-1, 2] } }, /whole numbers/],
      [{ x: { data: floats(1, 2, 3), dims: [1, 3] } }, /"x".*\[1,3\]/],
    ];
    for (const [inputs, pattern] of mistakes) await rejects(model.run(inputs), "argument", pattern);
    await rejects(model.run({ X: { data: [1, 1] } }), "not_found", /"X"; the model has "x"/);
    same((await model.run({ x: { data: [1, 1] } })).y.data, floats(4, 6));
    await model.release();
    await model.release();
    await rejects(model.run({ x: { data: [1, 1] } }), "argument", /was released/);
  },
};
