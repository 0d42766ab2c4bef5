// An instance of the WebAssembly module: its memory, its threads, and what it asks of a system.
// core/base/platform/wasm.c is the other side of the imports.
import { messageOf, TenonError } from "./error.js";

/**
 * @typedef {import("./wasm").Exports} Exports
 * @typedef {import("./host.js").Host} Host
 *
 * @typedef {object} ThreadStart what a worker needs to become one of the pool's threads
 * @property {WebAssembly.Module} module
 * @property {WebAssembly.Memory} memory
 * @property {number} origin of the clock
 * @property {number} thread
 * @property {number} stackEnd
 */

/** In pages of 64 KiB, as meson.build tells the linker. Addresses stay positive in 32 bits. */
const FIRST_PAGES = 32;
const MOST_PAGES = 32768;

/** @type {import("./index").ErrorCode[]} in the order of tn_status, from 1 */
const CODES = [
  "argument",
  "memory",
  "io",
  "format",
  "model",
  "unsupported",
  "not_found",
  "backend",
  "limit",
  "cancelled",
  "timeout",
];

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

/** Shared memory reserves its greatest size at once, and a phone may refuse that. */
function createMemory() {
  for (let maximum = MOST_PAGES; ; maximum /= 2) {
    try {
      return new WebAssembly.Memory({ initial: FIRST_PAGES, maximum, shared: true });
    } catch (error) {
      if (maximum <= 1024) throw new TenonError("memory", messageOf(error));
    }
  }
}

/**
 * @param {WebAssembly.Memory} memory
 * @param {number} address
 */
const wordAt = (memory, address) => new Int32Array(memory.buffer, address, 1);

/**
 * @param {WebAssembly.Module} module
 * @param {WebAssembly.Memory} memory
 * @param {WebAssembly.ModuleImports} system
 */
async function instantiate(module, memory, system) {
  /** @type {WebAssembly.Imports} */
  const imports = { env: { memory }, system, Math: /** @type {any} */ (Math) };
  // The C library names a few calls that nothing reaches, and each thread needs only some.
  for (const { module: group, name } of WebAssembly.Module.imports(module)) {
    (imports[group] ??= {})[name] ??= () => {
      throw new WebAssembly.RuntimeError(`${name} is not available`);
    };
  }
  const { exports } = await WebAssembly.instantiate(module, imports);
  return /** @type {Exports} */ (/** @type {unknown} */ (exports));
}

/**
 * Works for the pool until it ends.
 * @param {ThreadStart} start
 * @param {() => void} onReady
 */
export async function runThread({ module, memory, origin, thread, stackEnd }, onReady) {
  const lead = performance.timeOrigin - origin;
  const exports = await instantiate(module, memory, {
    clock: () => lead + performance.now(),
    wait_while_zero: (/** @type {number} */ at) => Atomics.wait(wordAt(memory, at), 0, 0),
  });
  exports.__stack_pointer.value = stackEnd;
  onReady();
  exports.thread_main(thread);
}

export class Engine {
  /**
   * @param {WebAssembly.Module} module
   * @param {Host} host
   */
  static async create(module, host) {
    const engine = new Engine(module, host);
    engine.c = await instantiate(module, engine.memory, engine.imports());
    engine.c._initialize();
    return engine;
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {Host} host
   */
  constructor(module, host) {
    this.module = module;
    this.host = host;
    this.memory = createMemory();
    this.c = /** @type {Exports} */ ({});
    /** @type {(name: string) => Uint8Array | undefined} the files, while a model loads */
    this.findFile = () => undefined;
    /** @type {Promise<void>[]} the threads that are not yet at work */
    this.starting = [];
    /** @type {TenonError | undefined} why the module can no longer be used */
    this.fault = undefined;
    /** @type {number[]} */
    this.temporaries = [];
  }

  imports() {
    const fileAt = (/** @type {number} */ path) => this.findFile(this.text(path));
    return {
      clock: () => performance.now(),
      file_size: (/** @type {number} */ path) => fileAt(path)?.length ?? -1,
      read_file: (/** @type {number} */ path, /** @type {number} */ to) =>
        this.bytes().set(fileAt(path) ?? [], to),
      notify: (/** @type {number} */ at) => Atomics.notify(wordAt(this.memory, at), 0),
      start_thread: this.startThread.bind(this),
    };
  }

  /**
   * The pool never waits for a thread, so one that fails to start costs only speed.
   * @param {number} thread
   * @param {number} stackEnd
   */
  startThread(thread, stackEnd) {
    const { module, memory } = this;
    const started = new Promise((resolve) => {
      const worker = this.host.startWorker();
      worker.onMessage(() => resolve(worker.keepAlive(false)));
      worker.onFailure(resolve);
      /** @type {ThreadStart} */
      const start = { module, memory, origin: performance.timeOrigin, thread, stackEnd };
      worker.send({ start });
    });
    this.starting.push(started.then(undefined, () => {}));
  }

  /** A browser starts a worker only while the thread that asked for it is idle. */
  async waitForThreads() {
    await Promise.all(this.starting.splice(0));
  }

  /**
   * Does some work in the module, and then frees the temporaries.
   * @template Result
   * @param {() => Result} work
   */
  enter(work) {
    if (this.fault) throw this.fault;
    try {
      return work();
    } catch (error) {
      // A trap, or a full stack, leaves the C code halfway.
      if (error instanceof WebAssembly.RuntimeError || error instanceof RangeError) {
        this.fault = new TenonError("backend", `WebAssembly has stopped: ${error.message}`);
      }
      throw this.fault ?? error;
    } finally {
      while (!this.fault && this.temporaries.length) this.c.release(this.temporaries.pop() ?? 0);
    }
  }

  /** @param {number} status */
  check(status) {
    if (status) throw new TenonError(CODES[status - 1], this.text(this.c.failure()));
  }

  /**
   * Calls a function that leaves a handle at the address that it is given.
   * @param {(result: number) => number} make
   */
  create(make) {
    const result = this.temporary(4);
    this.check(make(result));
    return wordAt(this.memory, result)[0];
  }

  /** The view does not reach memory that is allocated later. */
  bytes() {
    return new Uint8Array(this.memory.buffer);
  }

  /**
   * @param {number} address
   * @param {number} [size] by default, up to a zero byte
   */
  text(address, size) {
    const bytes = this.bytes();
    const end = size === undefined ? bytes.indexOf(0, address) : address + size;
    return decoder.decode(bytes.slice(address, end)); // a decoder refuses shared memory
  }

  /** @param {number} address from the module's heap, to be freed when `enter` ends */
  adopt(address) {
    if (!address) throw new TenonError("memory", "out of memory");
    this.temporaries.push(address);
    return address;
  }

  /** @param {number} size of the zeros, which are followed by one more */
  temporary(size) {
    return this.adopt(size < 2 ** 31 ? this.c.allocate(size + 1) : 0);
  }

  /** @param {ArrayBufferView | string} data */
  temporaryCopy(data) {
    const view = typeof data === "string" ? encoder.encode(data) : data;
    const address = this.temporary(view.byteLength);
    this.bytes().set(new Uint8Array(view.buffer, view.byteOffset, view.byteLength), address);
    return address;
  }

  /** @param {readonly (number | null)[]} dims */
  temporaryShape(dims) {
    const numbers = Float64Array.of(dims.length, ...dims.map((dim) => dim ?? -1));
    return this.adopt(this.c.shape_create(this.temporaryCopy(numbers)));
  }
}

/**
 * The results of `at` for 0, 1 and so on, up to the first NULL.
 * @param {(index: number) => number} at
 */
export function listOf(at) {
  const addresses = [];
  for (let address; (address = at(addresses.length)); ) addresses.push(address);
  return addresses;
}
