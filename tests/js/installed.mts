// A user's program, compiled and run against the package as npm installs it.
import { load, Tensor, TenonError } from "tenon-runtime";

const model = await load("node_modules/tenon-runtime/page/example/digits.json", { worker: true });
const { digit } = await model.run({ picture: { data: new Float32Array(64), dims: [1, 8, 8, 1] } });
const tensor: Tensor = digit;
if (tensor.type !== "float32") throw new Error(`the output is ${tensor.type}`);
const scores: Float32Array = tensor.data;
if (Math.abs(scores.reduce((a, b) => a + b) - 1) > 1e-5)
  throw new Error(`the scores are ${scores}`);

// @ts-expect-error: the types refuse this, as the package does
const refusal = await load("model.onnx", { threads: "2" }).catch((error) => error);
if (!(refusal instanceof TenonError)) throw new Error(`the refusal is ${refusal}`);
console.log("The installed package works.");
