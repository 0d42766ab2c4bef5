// The package in Node. TENON_TEST_PACKAGE is its folder, and TENON_TEST_CASES names the folders of
// test cases to run, with commas between.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { checks } from "./api.js";
import { checkCase } from "./cases.js";
import { rejects } from "./expect.js";

const NEEDS_UNICODE = /\btfidf_text\b/; // which the package leaves out

const folder = resolve(process.env.TENON_TEST_PACKAGE);
const data = resolve(process.env.TENON_TEST_DATA ?? "../shared");
const entry = pathToFileURL(join(folder, "src/index.js"));
const example = pathToFileURL(join(folder, "page/example/"));
/** @type {import("./cases.js").Tenon} */
const tenon = await import(entry.href);

/** @type {import("./cases.js").Reader} */
const read = async (url) => (fs.existsSync(url) ? fs.readFileSync(url) : undefined);

/**
 * @param {string} parent
 * @returns {string[]}
 */
function findModels(parent) {
  return fs.readdirSync(parent, { withFileTypes: true }).flatMap((/** @type {any} */ item) => {
    const path = join(parent, item.name);
    if (item.isDirectory()) return findModels(path);
    return /^model\.(tflite|circle|onnx|ort|json)$/.test(item.name) ? [path] : [];
  });
}

test("the module is small", (/** @type {any} */ t) => {
  const bytes = fs.readFileSync(join(folder, "src/tenon.wasm"));
  const compressed = gzipSync(bytes, { level: 9 }).length;
  t.diagnostic(`tenon.wasm has ${bytes.length} bytes, and ${compressed} with gzip`);
  assert.ok(bytes.length < 1500000 && compressed < 500000);
});

for (const worker of [false, true]) {
  /** @type {typeof tenon.load} */
  const load = (source, options) => tenon.load(source, { worker, ...options });
  for (const [name, check] of Object.entries(checks)) {
    test(`${name}${worker ? ", in a worker" : ""}`, () =>
      check({ load, example, read, hasThreads: true }));
  }
}

test("a program waits for its run, and then ends with no release", () => {
  const program = `
    import { load } from ${JSON.stringify(entry)};
    for (const worker of [false, true]) {
      const model = await load("page/example/digits.json", { worker, threads: 2 });
      const { digit } = await model.run({ picture: { data: new Float32Array(64 * 500) } });
      console.log(digit.dims.join());
    }`;
  const words = ["--input-type=module", "--eval", program];
  const printed = execFileSync(process.execPath, words, { cwd: folder, timeout: 120000 });
  assert.equal(String(printed), "500,10\n500,10\n");
});

// A thread that is never woken gives no wrong result, so only this would tell.
test("a thread that has gone to sleep is woken", async (/** @type {any} */ t) => {
  const notify = t.mock.method(Atomics, "notify");
  const model = await tenon.load(new URL("digits.json", example), { threads: 2 });
  const countWoken = () => notify.mock.calls.filter((/** @type {any} */ c) => c.result).length;
  for (let attempt = 0; attempt < 1000 && countWoken() < 2; attempt++) {
    await model.run({ picture: { data: new Float32Array(64 * 500) } });
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  assert.ok(countWoken() >= 2);
});

test("a model reads only the files of its own folder", async () => {
  const top = fs.mkdtempSync(join(tmpdir(), "tenon-"));
  try {
    const model = join(top, "caf\u00e9 #1?.json");
    const text = fs.readFileSync(new URL("digits.json", example), "utf8");
    const weights = new URL("digits.safetensors", example);
    fs.writeFileSync(model, text.replace("digits.safetensors", "file:%2e#?"));
    fs.copyFileSync(weights, join(top, "file:%2e#?"));
    assert.equal((await tenon.load(model)).inputs[0].name, "picture");
    fs.writeFileSync(model, text);
    await rejects(tenon.load(model), "io", /^cannot read digits.safetensors: .*no such file/);
    fs.symlinkSync(weights, join(top, "digits.safetensors"));
    await rejects(tenon.load(model), "io", /a link leaves the model's folder/);
  } finally {
    fs.rmSync(top, { recursive: true });
  }
});

for (const group of process.env.TENON_TEST_CASES.split(",")) {
  const parent = resolve(data, group);
  if (!fs.existsSync(parent)) test(group, { skip: `there is no ${parent}` });
  for (const path of fs.existsSync(parent) ? findModels(parent) : []) {
    test(path.slice(data.length + 1), async () => {
      for (const threads of [1, 2]) {
        const check = checkCase(tenon, read, pathToFileURL(path), { threads });
        await (NEEDS_UNICODE.test(path) ? rejects(check, "unsupported", /lacks PCRE2/) : check);
      }
    });
  }
}
