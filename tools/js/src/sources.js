// Reads the files that a model is made of, wherever they are.
import { withContext } from "./error.js";
import { classOf, wrongArgument } from "./types.js";

/**
 * @typedef {import("./host.js").Host} Host
 * @typedef {import("./index").Source} Source
 *
 * @typedef {object} ModelFiles
 * @property {string} name of the model's own file, as errors give it
 * @property {Map<string, Uint8Array>} contents by name
 * @property {string} [url] of the model, if more files can be read from beside it
 */

/**
 * @param {Source} source
 * @param {Host} host
 */
export function urlOf(source, host) {
  if (typeof source !== "string") return source instanceof URL ? source : undefined;
  try {
    return host.locate(source);
  } catch (error) {
    throw withContext(error, "argument", source);
  }
}

/**
 * @param {any} source anything but a URL
 * @returns {Promise<Uint8Array>}
 */
async function bytesOf(source) {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  if (classOf(source).endsWith("ArrayBuffer")) return new Uint8Array(source);
  if (source?.ok === false) throw new Error(`the server answered ${source.status}`);
  if (typeof source?.arrayBuffer === "function") return new Uint8Array(await source.arrayBuffer());
  throw wrongArgument(`give a URL, a path, a Blob or bytes, not ${classOf(source)}`);
}

/**
 * @param {Source} source
 * @param {string} name
 * @param {Host} host
 * @param {URL} [model] that refers to this file
 */
export async function read(source, name, host, model) {
  const url = urlOf(source, host);
  try {
    return await bytesOf(url ? await host.open(url, model) : source);
  } catch (error) {
    throw withContext(error, "io", `cannot read ${name}`);
  }
}

/**
 * One spelling for each path within the model's folder.
 * @param {string} path
 */
export function normalize(path) {
  /** @type {string[]} */
  const parts = [];
  for (const part of path.split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  return parts.join("/");
}

/**
 * @param {Source} source
 * @param {URL | undefined} url
 */
function nameOf(source, url) {
  const own = /** @type {{name?: unknown}} */ (source)?.name;
  const path = url?.pathname.startsWith("/") ? url.pathname : "";
  const spelled = path.slice(path.lastIndexOf("/") + 1);
  const decoded = new URLSearchParams(`name=${spelled.replace(/[+&]/g, encodeURIComponent)}`);
  const name = normalize(typeof own === "string" ? own : (decoded.get("name") ?? ""));
  return name.slice(name.lastIndexOf("/") + 1) || "the model";
}

/**
 * @param {Source} source
 * @param {Readonly<Record<string, Source>>} others
 * @param {Host} host
 * @returns {Promise<ModelFiles>}
 */
export async function readModelFiles(source, others, host) {
  const url = urlOf(source, host);
  const name = nameOf(source, url);
  /** @type {[string, Source][]} */
  const sources = [...Object.entries(others), [name, source]];
  const contents = await Promise.all(sources.map(([key, each]) => read(each, key, host)));
  return {
    name,
    contents: new Map(sources.map(([key], index) => [normalize(key), contents[index]])),
    url: url?.pathname.startsWith("/") ? url.href : undefined,
  };
}

/**
 * The name comes from the model's file, so it is never taken as a URL of its own.
 * @param {string} model its URL
 * @param {string} name normalized
 * @param {Host} host
 */
export function readBeside(model, name, host) {
  const url = new URL(name.split("/").map(encodeURIComponent).join("/"), model);
  return read(url, name, host, new URL(model));
}
