// The WebAssembly side of web.py. Each line of input is a request, and gets one line in answer.
import fs from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

/**
 * @typedef {{name: string, type: string, dims: number[], path: string}} Input its bytes are a file
 * @typedef {{model: string, inputs: Input[], outputs: string[], threads: number}} Workload
 * @typedef {{run(): unknown, outputs(): Promise<Uint8Array[]>, close(): unknown}} Session
 */

/** @type {Record<string, [any, number]>} each type's array, and its number in ONNX */
const TYPES = {
  float32: [Float32Array, 1],
  uint8: [Uint8Array, 2],
  int8: [Int8Array, 3],
  int16: [Int16Array, 5],
  int32: [Int32Array, 6],
  int64: [BigInt64Array, 7],
  bool: [Uint8Array, 9],
};

const [packageFolder, peerScript] = process.argv.slice(2);
const tenon = await import(pathToFileURL(join(packageFolder, "src/index.js")).href);
/** @type {any} */
let ort;

/**
 * A run is all that a user's call does, with the copies of inputs and outputs.
 * @param {Workload} workload
 * @returns {Promise<Session>}
 */
async function openTenon({ model: path, inputs, threads }) {
  const shapes = Object.fromEntries(inputs.map(({ name, dims }) => [name, dims]));
  const model = await tenon.load(path, { threads, shapes });
  const tensors = inputs.map(({ name, type, dims, path }) => {
    const data = new TYPES[type][0](new Uint8Array(fs.readFileSync(path)).buffer);
    return [name, { data, dims }];
  });
  const feeds = Object.fromEntries(tensors);
  const run = () => model.run(feeds);
  return {
    run,
    outputs: async () => Object.values(await run()).map(({ data }) => new Uint8Array(data.buffer)),
    close: model.release,
  };
}

/**
 * Calls the module beneath ONNX Runtime Web's JavaScript, with the inputs already in its memory.
 * @param {Workload} workload
 * @returns {Promise<Session>}
 */
async function openPeer({ model, inputs, outputs }) {
  const [ERRORS_ONLY, ALL_OPTIMIZATIONS, ON_CPU] = [3, 99, 1];
  if (!ort) {
    ort = await (await import(pathToFileURL(peerScript).href)).default({ numThreads: 1 });
    ort._OrtInit(1, ERRORS_ONLY);
  }
  const put = (/** @type {ArrayBufferView} */ view) => {
    const address = ort._malloc(view.byteLength + 1);
    ort.HEAPU8.set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength), address);
    return address;
  };
  const putList = (/** @type {number[]} */ numbers) => put(Uint32Array.from(numbers));
  const putNames = (/** @type {string[]} */ names) =>
    putList(names.map((name) => put(new TextEncoder().encode(`${name}\0`))));
  const word = (/** @type {number} */ at, /** @type {number} */ i) => ort.HEAPU32[(at >>> 2) + i];

  const options = ort._OrtCreateSessionOptions(
    ALL_OPTIMIZATIONS,
    1,
    1,
    0,
    0,
    0,
    0,
    ERRORS_ONLY,
    0,
    0,
  );
  const bytes = fs.readFileSync(model);
  const session = await ort._OrtCreateSession(put(bytes), bytes.length, options);
  const values = inputs.map(({ type, dims, path }) => {
    const data = fs.readFileSync(path);
    return ort._OrtCreateTensor(
      TYPES[type][1],
      put(data),
      data.length,
      putList(dims),
      dims.length,
      ON_CPU,
    );
  });
  const results = putList(outputs.map(() => 0));
  const words = [putNames(inputs.map(({ name }) => name)), putList(values), values.length];
  words.push(putNames(outputs), outputs.length, results);
  // After the first run, the outputs are in place too.
  const run = () => ort._OrtRun(session, ...words, 0);
  return {
    run,
    async outputs() {
      if (!session || (await run())) throw new Error("ONNX Runtime Web cannot run it");
      const about = putList([0, 0, 0, 0]); // the type, the data, the dimensions and the rank
      return outputs.map((_, i) => {
        ort._OrtGetTensorData(word(results, i), about, about + 4, about + 8, about + 12);
        let size = Object.values(TYPES).find(([, n]) => n === word(about, 0))?.[0]
          .BYTES_PER_ELEMENT;
        for (let axis = 0; axis < word(about, 3); axis++) size *= word(word(about, 2), axis);
        return ort.HEAPU8.slice(word(about, 1), word(about, 1) + size);
      });
    },
    close: () => ort._OrtReleaseSession(session),
  };
}

/**
 * As time_turn in compare.py.
 * @param {() => unknown} run
 * @param {number} seconds
 */
async function timeTurn(run, seconds) {
  const warm = performance.now() + seconds * 200;
  while (performance.now() < warm) await run();
  const times = [];
  for (let now = performance.now(), end = now + seconds * 1000; now < end; ) {
    await run();
    times.push(-now + (now = performance.now()));
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

/** @type {Session[]} */
const sessions = [];

/** @type {Record<string, (request: any) => Promise<unknown>>} */
const requests = {
  async ceilings({ path }) {
    const { instance } = await WebAssembly.instantiate(fs.readFileSync(path));
    const [trips, zeros] = [100000, 1024];
    /** @type {Record<string, number>} */
    const rates = {};
    for (const [name, products] of Object.entries({ f32: 4, int8: 8 })) {
      for (let attempt = 0; attempt < 300; attempt++) {
        const start = performance.now();
        const multiplies = /** @type {Function} */ (instance.exports[name])(trips, zeros);
        const rate = (trips * multiplies * products) / (performance.now() - start) / 1e6;
        rates[name] = Math.max(rates[name] ?? 0, rate);
      }
    }
    return rates;
  },
  /** Leaves the first run's outputs in files, which are named by their indexes. */
  async open({ isPeer, workload, folder }) {
    const session = await (isPeer ? openPeer : openTenon)(workload);
    const outputs = await session.outputs();
    outputs.forEach((bytes, index) => fs.writeFileSync(join(folder, String(index)), bytes));
    return sessions.push(session) - 1;
  },
  time: ({ session, seconds }) => timeTurn(sessions[session].run, seconds),
  async close() {
    for (const session of sessions.splice(0)) await session.close();
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  const answer = await requests[request.kind](request).then(
    (value) => ({ value }),
    (error) => ({ error: String(error) }),
  );
  console.log(JSON.stringify(answer));
}
