// The package's entry. index.d.ts describes it.
import { messageOf, TenonError, withContext } from "./error.js";
import { findHost } from "./host.js";
import { RemoteSession } from "./remote.js";
import { Session } from "./session.js";
import { read, readModelFiles, urlOf } from "./sources.js";
import { checkDims, checkInputs, classOf, wrongArgument } from "./types.js";

export { TenonError };

/**
 * @typedef {import("./host.js").Host} Host
 * @typedef {import("./index").LoadOptions} LoadOptions
 */

/** Each thread is a worker, which takes time to start, and a page shares the machine. */
const MOST_DEFAULT_THREADS = 4;

/** @type {Record<keyof LoadOptions, [string, (value: any) => boolean]>} */
const OPTIONS = {
  worker: ["true or false", (value) => typeof value === "boolean"],
  threads: ["a whole number from 1 to 256", (n) => Number.isInteger(n) && n >= 1 && n <= 256],
  files: ["an object", (value) => classOf(value) === "Object"],
  shapes: ["an object", (value) => classOf(value) === "Object"],
  signature: ["a string", (value) => typeof value === "string"],
  profile: ["true or false", (value) => typeof value === "boolean"],
  timeout: ["a number of seconds", (value) => typeof value === "number" && value >= 0],
  wasm: ["a URL or a path", (value) => typeof value === "string" || value instanceof URL],
};

/** @param {LoadOptions} options */
function checkOptions(options) {
  if (classOf(options) !== "Object") throw wrongArgument("the options must be an object");
  for (const [name, value] of Object.entries(options)) {
    const rule = Object.entries(OPTIONS).find(([known]) => known === name)?.[1];
    if (!rule) {
      throw wrongArgument(`unknown option "${name}"; there are ${Object.keys(OPTIONS).join(", ")}`);
    }
    if (value !== undefined && !rule[1](value)) throw wrongArgument(`${name} must be ${rule[0]}`);
  }
  for (const [name, dims] of Object.entries(options.shapes ?? {})) {
    try {
      checkDims(dims, true);
    } catch (error) {
      throw withContext(error, "argument", `the shape of "${name}"`);
    }
  }
}

/** @type {Map<string, Promise<WebAssembly.Module>>} by URL */
const modules = new Map();

/**
 * @param {URL} url
 * @param {Host} host
 */
async function compileModule(url, host) {
  const bytes = await read(url, url.href, host);
  try {
    return await WebAssembly.compile(bytes);
  } catch (error) {
    const need = "which needs WebAssembly with SIMD";
    throw new TenonError("unsupported", `cannot compile ${url}, ${need}: ${messageOf(error)}`);
  }
}

/**
 * @param {LoadOptions["wasm"]} place
 * @param {Host} host
 */
function moduleAt(place, host) {
  const url = (place && urlOf(place, host)) || new URL("./tenon.wasm", import.meta.url);
  const module = modules.get(url.href) ?? compileModule(url, host);
  modules.set(url.href, module);
  module.catch(() => modules.delete(url.href));
  return module;
}

/** @type {FinalizationRegistry<Session | RemoteSession>} frees the models that were dropped */
const forgotten = new FinalizationRegistry((session) => session.release());

/**
 * @param {Session | RemoteSession} session
 * @returns {import("./index").Model}
 */
function modelOf(session) {
  const { inputs, outputs } = session.description;
  // Every method holds this, even one that was taken from the model, and so does a call under way.
  const hold = { isReleased: false };
  /**
   * @template Result
   * @param {() => Promise<Result>} work
   */
  async function use(work) {
    if (hold.isReleased) throw wrongArgument("the model was released");
    return work();
  }
  forgotten.register(hold, session, hold);
  return {
    ...structuredClone(session.description),
    async run(given) {
      const values = await use(() => session.run(checkInputs(given, inputs)));
      return /** @type {any} */ (
        Object.fromEntries(outputs.map(({ name }, i) => [name, values[i]]))
      );
    },
    reset: () => use(() => session.reset()),
    profile: () => use(() => session.profile()),
    async release() {
      if (hold.isReleased) return;
      hold.isReleased = true;
      forgotten.unregister(hold);
      await session.release();
    },
  };
}

/** @type {typeof import("./index").load} */
export async function load(source, options = {}) {
  checkOptions(options);
  const host = await findHost();
  const [files, module] = await Promise.all([
    readModelFiles(source, options.files ?? {}, host),
    moduleAt(options.wasm, host),
  ]);
  const threads = options.threads ?? Math.min(host.cpus, MOST_DEFAULT_THREADS);
  /** @type {import("./session.js").Request} */
  const request = {
    module,
    files,
    threads: host.sharesMemory ? threads : 1,
    profile: options.profile ?? false,
    timeout: options.timeout ?? 0,
    signature: options.signature,
    shapes: Object.entries(options.shapes ?? {}),
  };
  return modelOf(await (options.worker ? RemoteSession : Session).open(request, host));
}
