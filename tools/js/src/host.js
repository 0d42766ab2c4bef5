// What differs between a browser and Node. This file has the browser's side, and node.js the other.

/**
 * One end of the line between a worker and the thread that started it.
 * @typedef {object} Channel
 * @property {(message: unknown, transfer?: ArrayBuffer[]) => void} send
 * @property {(listener: (message: any) => void) => void} onMessage
 *
 * @typedef {object} WorkerControls
 * @property {(listener: (reason: string) => void) => void} onFailure
 * @property {(isBusy: boolean) => void} keepAlive whether the program must wait for this worker
 * @property {() => void} stop
 *
 * @typedef {Channel & WorkerControls} HostWorker
 *
 * @typedef {object} Host
 * @property {number} cpus
 * @property {boolean} sharesMemory whether workers can share a module's memory
 * @property {(place: string) => URL} locate
 * @property {(url: URL, model?: URL) => Promise<Response | Uint8Array>} open a file of `model`
 * @property {() => HostWorker} startWorker runs worker.js
 * @property {() => Channel} parent within a worker
 */

/** @param {URL} url */
export async function download(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  return response;
}

/**
 * @param {any} scope a worker, seen from outside or from within
 * @returns {Channel}
 */
function channelOf(scope) {
  return {
    send: (message, transfer = []) => scope.postMessage(message, transfer),
    onMessage: (listener) =>
      scope.addEventListener("message", (/** @type {MessageEvent} */ event) =>
        listener(event.data),
      ),
  };
}

function createWorker() {
  const here = new URL(import.meta.url);
  if (here.origin === location.origin || here.protocol === "file:") {
    // Bundlers know this very form.
    return new Worker(new URL("./worker.js", import.meta.url), { type: "module" });
  }
  // A worker's script must have the page's origin, but what it imports need not.
  const script = `import ${JSON.stringify(new URL("./worker.js", here))};`;
  const blob = new Blob([script], { type: "text/javascript" });
  return new Worker(URL.createObjectURL(blob), { type: "module" });
}

/** @returns {Host} */
function browser() {
  return {
    cpus: globalThis.navigator?.hardwareConcurrency ?? 1,
    sharesMemory: globalThis.crossOriginIsolated === true && typeof Worker === "function",
    locate: (place) => new URL(place, globalThis.document?.baseURI ?? location.href),
    open: download,
    startWorker() {
      const worker = createWorker();
      return {
        ...channelOf(worker),
        onFailure: (listener) =>
          worker.addEventListener("error", (event) => listener(event.message ?? "it did not load")),
        keepAlive() {},
        stop: () => worker.terminate(),
      };
    },
    parent: () => channelOf(globalThis),
  };
}

/** @returns {Promise<Host>} */
export async function findHost() {
  const { process } = /** @type {any} */ (globalThis);
  // An Electron page has Node's `process`, and a browser's workers.
  const isNode = process?.versions?.node && !["renderer", "worker"].includes(process.type);
  return isNode ? (await import("./node.js")).node : browser();
}
