// Node's side of host.js. package.json keeps this file from bundles for the browser.
import { readFile, realpath } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { dirname, join, sep } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { parentPort, Worker } from "node:worker_threads";
import { download } from "./host.js";

/**
 * As in the C library, links may lead within the model's folder, or within the one where the
 * model's own link leads.
 * @param {URL} url
 * @param {URL} model
 */
async function checkLinks(url, model) {
  const path = fileURLToPath(model);
  const target = await realpath(url);
  const folders = [await realpath(dirname(path)), dirname(await realpath(path))];
  if (!folders.some((folder) => target.startsWith(join(folder, sep)))) {
    throw new Error("a link leaves the model's folder");
  }
}

/**
 * @param {any} port
 * @returns {import("./host.js").Channel}
 */
function channelOf(port) {
  return {
    send: (message, transfer) => port.postMessage(message, transfer),
    onMessage: (listener) => port.on("message", listener),
  };
}

/** @type {import("./host.js").Host} */
export const node = {
  cpus: availableParallelism(),
  sharesMemory: true,
  locate: (place) =>
    /^(https?|file|data|blob):/i.test(place) ? new URL(place) : pathToFileURL(place),
  async open(url, model) {
    if (url.protocol !== "file:") return download(url);
    if (model) await checkLinks(url, model);
    return readFile(url);
  },
  startWorker() {
    // The program's own flags, such as --input-type, need not suit this script.
    const worker = new Worker(new URL("./worker.js", import.meta.url), { execArgv: [] });
    return {
      ...channelOf(worker),
      onFailure: (listener) => worker.on("error", (/** @type {Error} */ e) => listener(e.message)),
      keepAlive: (isBusy) => (isBusy ? worker.ref() : worker.unref()),
      stop: () => worker.terminate(),
    };
  },
  parent: () => channelOf(parentPort),
};
