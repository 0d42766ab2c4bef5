// The assertions of the tests that run in Node and in a browser alike.

/** @param {unknown} value */
function show(value) {
  return JSON.stringify(value, (_, item) => {
    if (typeof item === "bigint") return `${item}n`;
    if (typeof item === "number" && !Number.isFinite(item)) return String(item);
    if (!ArrayBuffer.isView(item)) return item;
    return { [item.constructor.name]: [.../** @type {any} */ (item)] };
  });
}

/**
 * @param {unknown} got
 * @param {unknown} expected
 */
export function same(got, expected) {
  if (show(got) !== show(expected)) throw new Error(`got ${show(got)}, expected ${show(expected)}`);
}

/**
 * @param {Promise<unknown>} promise
 * @param {string} code
 * @param {RegExp} pattern
 */
export async function rejects(promise, code, pattern) {
  const error = await promise.then(
    () => new Error("no error"),
    (reason) => reason,
  );
  if (error.name !== "TenonError" || error.code !== code || !pattern.test(error.message)) {
    throw new Error(`got ${error.code}: ${error}, expected ${code}: ${pattern}`);
  }
}
