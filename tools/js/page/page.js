// Takes the visitor's files, runs the model, and fills the page in.
import { messageOf } from "../src/error.js";
import { download } from "../src/host.js";
import { load } from "../src/index.js";
import { blankInput, pictureInput, takesPicture } from "./inputs.js";
import { parseLabels, readLabels } from "./labels.js";
import { outputView, portViews, showNumber, stepViews } from "./views.js";

/** @typedef {import("../src/index").Model} Model */

const EXAMPLE = ["digits.json", "digits.safetensors", "labels.txt", "three.png"];
const MODEL_NAME = /\.(tflite|lite|circle|onnx|ort)$/i;
const WEIGHTS_NAME = /[._](data|safetensors|bin|weights)$/i;
const WARM_UP_MS = 300; // a browser compiles the kernels again once they have run for a while
const TIMING_MS = 700;

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const pixels = /** @type {HTMLSelectElement} */ (byId("pixels"));

const given = {
  /** @type {File | undefined} */
  model: undefined,
  /** @type {Record<string, File>} */
  weights: {},
  /** @type {string[]} */
  labels: [],
  /** @type {ImageBitmap | undefined} */
  picture: undefined,
};
/** @type {Model | undefined} */
let model;
/** Counts the changes, so that the work for an earlier one can stop. */
let latest = 0;
let turn = Promise.resolve();

/** @param {File} file */
async function takePicture(file) {
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name} is not a picture that this browser can read`);
  });
  given.picture?.close();
  given.picture = picture;
  const preview = /** @type {HTMLCanvasElement} */ (byId("preview"));
  const zoom = 448 / Math.max(picture.width, picture.height);
  preview.width = Math.ceil(picture.width * zoom);
  preview.height = Math.ceil(picture.height * zoom);
  preview.getContext("2d")?.drawImage(picture, 0, 0, preview.width, preview.height);
  preview.hidden = false;
  byId("picture-name").textContent = file.name;
}

/**
 * Sorts files by their kinds. A model's labels and weights may come with it, or after it.
 * @param {File[]} files
 */
async function takeFiles(files) {
  const picture = files.find((file) => file.type.startsWith("image/"));
  const labels = files.find((file) => /\.txt$/i.test(file.name));
  const rest = files.filter((file) => file !== labels && !file.type.startsWith("image/"));
  const main =
    rest.find(({ name }) => MODEL_NAME.test(name)) ??
    rest.find(({ name }) => /\.json$/i.test(name)) ??
    rest.find(({ name }) => !given.model || !WEIGHTS_NAME.test(name));
  if (rest.length) {
    await model?.release();
    model = undefined;
    byId("ports").replaceChildren();
  }
  if (main) {
    Object.assign(given, { model: main, weights: {} }, given.model && { labels: [] });
    byId("model-name").textContent = main.name;
  }
  for (const file of rest) if (file !== main) given.weights[file.name] = file;
  if (picture) await takePicture(picture);
  if (labels) given.labels = await readLabels(labels);
}

/**
 * @param {Model} loaded
 * @param {Record<string, import("../src/index").Input>} inputs
 * @param {() => boolean} isWanted
 */
async function showTime(loaded, inputs, isWanted) {
  let [runs, elapsed] = [0, 0];
  for (const length of [WARM_UP_MS, TIMING_MS]) {
    await loaded.profile();
    const start = performance.now();
    for (runs = elapsed = 0; elapsed < length; runs++, elapsed = performance.now() - start) {
      if (!isWanted()) return;
      await loaded.run(inputs);
    }
  }
  const steps = await loaded.profile();
  const inSteps = steps.reduce((sum, step) => sum + step.milliseconds, 0);
  const threads = loaded.threads > 1 ? `up to ${loaded.threads} threads` : "one thread";
  byId("time").textContent = `${showNumber(elapsed / runs)} ms`;
  byId("time-note").textContent =
    `That is the mean of ${runs} runs on ${threads}, with the trip to a worker and back. ` +
    `The steps themselves take ${showNumber(inSteps / runs)} ms.`;
  byId("steps").replaceChildren(...stepViews(steps, runs));
  byId("timing").hidden = false;
}

/**
 * @param {() => boolean} isWanted
 * @returns {Promise<string>} what the visitor should know
 */
async function showRun(isWanted) {
  if (!given.model) return "Choose a model, or try the example.";
  byId("status").textContent = "Loading…";
  const loaded = (model ??= await load(given.model, {
    files: given.weights,
    worker: true,
    profile: true,
  }));
  byId("ports").replaceChildren(...portViews(loaded));

  byId("status").textContent = "Running…";
  const index = loaded.inputs.findIndex(takesPicture);
  const picture =
    index >= 0 && given.picture && (await pictureInput(loaded, index, given.picture, pixels.value));
  const inputs = Object.fromEntries(
    loaded.inputs.map((port, i) => [port.name, (i === index && picture) || blankInput(port)]),
  );
  await loaded.reset();
  const outputs = await loaded.run(inputs);
  const views = loaded.outputs.map((port, i) => {
    const own = parseLabels(loaded.metadata[`output.${i}.labels`] ?? "");
    return outputView(port, outputs[port.name], given.labels.length ? given.labels : own);
  });
  if (picture || index < 0) byId("outputs").replaceChildren(...views);

  byId("status").textContent = "Timing…";
  await showTime(loaded, inputs, isWanted);
  if (index < 0) return "This model takes no picture, so it ran on zeros.";
  if (!picture) return "Choose a picture to see the result.";
  return loaded.inputs.length > 1 ? "Done. The model's other inputs were zeros." : "Done.";
}

/**
 * Changes are made one at a time, and the model runs after the last.
 * @param {() => Promise<void>} [change]
 */
function update(change) {
  const own = ++latest;
  const isWanted = () => own === latest;
  byId("error").textContent = "";
  byId("status").textContent = "Reading…";
  turn = turn.then(async () => {
    byId("outputs").replaceChildren();
    byId("timing").hidden = true;
    try {
      await change?.();
      const status = isWanted() ? await showRun(isWanted) : "";
      if (isWanted()) byId("status").textContent = status;
    } catch (error) {
      byId("error").textContent = messageOf(error);
      if (isWanted()) byId("status").textContent = "There is no result.";
    }
  });
}

/** @param {string} name */
async function exampleFile(name) {
  const blob = await (await download(new URL(`example/${name}`, location.href))).blob();
  return new File([blob], name, { type: name.endsWith(".png") ? "image/png" : "" });
}

/**
 * @param {string} id
 * @param {(files: File[]) => Promise<void>} take
 */
function watchPicker(id, take) {
  const picker = /** @type {HTMLInputElement} */ (byId(id));
  picker.addEventListener("change", () => {
    const files = [...(picker.files ?? [])];
    picker.value = ""; // so that the same file can be chosen again
    if (files.length) update(() => take(files));
  });
}

watchPicker("model-files", takeFiles);
watchPicker("picture-file", ([file]) => takePicture(file));
pixels.addEventListener("change", () => update());
byId("example").addEventListener("click", () => {
  pixels.value = "automatic";
  update(async () => takeFiles(await Promise.all(EXAMPLE.map(exampleFile))));
});
for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", type === "dragover");
    const files = type === "drop" ? [...(event.dataTransfer?.files ?? [])] : [];
    if (files.length) update(() => takeFiles(files));
  });
}
update();
