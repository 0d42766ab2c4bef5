// A model that is loaded and compiled on this thread.
import { Engine, listOf } from "./engine.js";
import { TenonError, withContext } from "./error.js";
import { normalize, readBeside } from "./sources.js";
import { describePort, readOutput, writeInput } from "./tensors.js";
import { noSuchInput, wrongArgument } from "./types.js";

/**
 * @typedef {import("./host.js").Host} Host
 * @typedef {import("./sources.js").ModelFiles} ModelFiles
 *
 * @typedef {object} Request all that it takes to open a session, here or in a worker
 * @property {WebAssembly.Module} module
 * @property {ModelFiles} files
 * @property {number} threads
 * @property {boolean} profile
 * @property {number} timeout 0 for none
 * @property {string | undefined} signature
 * @property {[string, readonly (number | null)[]][]} shapes
 */

/** @type {WeakMap<WebAssembly.Module, Promise<Engine>>} models share its memory and its threads */
const engines = new WeakMap();

/**
 * @param {WebAssembly.Module} module
 * @param {Host} host
 */
function engineFor(module, host) {
  const earlier = engines.get(module)?.catch(() => undefined) ?? Promise.resolve(undefined);
  const engine = earlier.then((e) => (e && !e.fault ? e : Engine.create(module, host)));
  engines.set(module, engine);
  return engine;
}

/**
 * The C library cannot wait for a file. So a load fails for the first one that it lacks, and is
 * tried again when that has been read.
 * @param {Engine} engine
 * @param {ModelFiles} files
 * @returns {Promise<number>}
 */
async function loadModel(engine, { name, contents, url }) {
  for (;;) {
    let missing = "";
    engine.findFile = (path) => {
      const found = contents.get(normalize(path));
      if (!found) missing = normalize(path);
      return found;
    };
    try {
      return engine.enter(() =>
        engine.create((result) => engine.c.model_load(engine.temporaryCopy(name), result)),
      );
    } catch (error) {
      if (!missing) throw error;
    } finally {
      engine.findFile = () => undefined;
    }
    if (!url) throw new TenonError("io", `${name} needs another file too: ${missing}`);
    contents.set(missing, await readBeside(url, missing, engine.host));
  }
}

/**
 * Inputs and outputs are reached by their names, which a file may repeat.
 * @param {string[]} names
 */
function distinct(names) {
  const given = new Set(names);
  const taken = new Set();
  return names.map((name, index) => {
    let free = name;
    while (taken.has(free) || (free !== name && given.has(free))) free += `#${index}`;
    taken.add(free);
    return free;
  });
}

/**
 * @param {Engine} engine
 * @param {number} model
 * @param {string[]} signatures
 * @param {Request} request
 */
function compile(engine, model, signatures, { signature, shapes, threads, profile, timeout }) {
  const { c } = engine;
  const index = signature === undefined ? -1 : signatures.indexOf(signature);
  const names = distinct(
    listOf((i) => c.model_input_name(model, index, i)).map((n) => engine.text(n)),
  );
  const addresses = new Uint32Array(shapes.length && names.length);
  for (const [name, dims] of shapes) {
    if (!names.includes(name)) throw noSuchInput(name, names);
    addresses[names.indexOf(name)] = engine.temporaryShape(dims);
  }
  const key = signature === undefined ? 0 : engine.temporaryCopy(signature);
  const list = engine.temporaryCopy(addresses);
  return engine.create((result) =>
    c.compile(model, key, list, addresses.length, threads, profile, timeout, result),
  );
}

/**
 * @param {Engine} engine
 * @param {number[]} tensors
 */
function describePorts(engine, tensors) {
  const names = distinct(tensors.map((tensor) => engine.text(engine.c.tensor_name(tensor))));
  return tensors.map((tensor, index) => describePort(engine, tensor, names[index]));
}

/**
 * @param {Engine} engine
 * @param {number} model
 */
function readMetadata(engine, model) {
  const { c } = engine;
  const entries = listOf((i) => c.model_entry(model, i)).filter((entry) => c.entry_text(entry));
  return Object.fromEntries(
    entries.map((entry) => [engine.text(c.entry_name(entry)), engine.text(c.entry_text(entry))]),
  );
}

export class Session {
  /**
   * @param {Request} request
   * @param {Host} host
   */
  static async open(request, host) {
    const engine = await engineFor(request.module, host);
    const model = await loadModel(engine, request.files);
    try {
      return engine.enter(() => new Session(engine, model, request));
    } finally {
      engine.enter(() => engine.c.model_release(model));
    }
  }

  /**
   * @param {Engine} engine
   * @param {number} model
   * @param {Request} request
   */
  constructor(engine, model, request) {
    const { c } = engine;
    const signatures = listOf((i) => c.model_signature(model, i)).map((key) => engine.text(key));
    this.engine = engine;
    this.keepsProfile = request.profile;
    this.executable = compile(engine, model, signatures, request);
    this.inputs = listOf((i) => c.input(this.executable, i));
    this.outputs = listOf((i) => c.output(this.executable, i));
    /** @type {import("./index").Description} */
    this.description = {
      inputs: describePorts(engine, this.inputs),
      outputs: describePorts(engine, this.outputs),
      format: engine.text(c.model_format(model)),
      signatures,
      metadata: readMetadata(engine, model),
      threads: request.threads,
    };
  }

  /** @param {import("./types.js").CheckedInput[]} values */
  async run(values) {
    const { engine, description } = this;
    const outputs = engine.enter(() => {
      values.forEach((value, index) => {
        try {
          writeInput(engine, this.inputs[index], value);
        } catch (error) {
          const { name } = description.inputs[index];
          const isNamed = !(error instanceof TenonError) || error.message.includes(`"${name}"`);
          throw isNamed ? error : withContext(error, "argument", `input "${name}"`);
        }
      });
      engine.check(engine.c.run(this.executable));
      return this.outputs.map((tensor, i) => readOutput(engine, tensor, description.outputs[i]));
    });
    if (engine.starting.length) await engine.waitForThreads();
    return outputs;
  }

  async reset() {
    this.engine.enter(() => this.engine.check(this.engine.c.reset_state(this.executable)));
  }

  /** @returns {Promise<import("./index").Step[]>} */
  async profile() {
    const { engine, executable } = this;
    const { c } = engine;
    if (!this.keepsProfile) throw wrongArgument("load the model with {profile: true} for that");
    return engine.enter(() => {
      const counters = listOf((i) => c.counter(executable, i)).filter((at) => c.counter_calls(at));
      const steps = counters.map((counter) => {
        const texts = listOf((i) => c.counter_text(counter, i)).map((text) => engine.text(text));
        const [backend, kernel, name, ...operators] = texts;
        return {
          name,
          operators,
          backend,
          kernel,
          calls: c.counter_calls(counter),
          milliseconds: c.counter_nanoseconds(counter) / 1e6,
          multiplyAdds: c.counter_multiply_adds(counter),
        };
      });
      c.reset_counters(executable);
      return steps;
    });
  }

  async release() {
    const { engine } = this;
    if (!engine.fault) engine.enter(() => engine.c.executable_release(this.executable));
  }
}
