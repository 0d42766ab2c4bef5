/** Runs TFLite, Circle and ONNX models in browsers and in Node. */

/** The array that holds each type's elements. The names are ONNX Runtime Web's. */
export interface DataTypes {
  float32: Float32Array;
  float64: Float64Array;
  /** The numbers' bits. An input may also be a Float16Array. */
  float16: Uint16Array;
  /** The numbers' bits. */
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint8: Uint8Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  bool: Uint8Array;
  /** Two elements in a byte, the earlier one in the low half. */
  int4: Int8Array;
  uint4: Uint8Array;
  /** The real part, and then the imaginary one. */
  complex64: Float32Array;
  complex128: Float64Array;
  string: string[];
}

export type DataType = keyof DataTypes;

/** Dense and row-major. An output's data is a copy, which later runs leave alone. */
export type Tensor = {
  [Type in DataType]: { type: Type; data: DataTypes[Type]; dims: number[] };
}[DataType];

export interface InputTensor {
  /** The typed array of the input's type, or a plain array. */
  readonly data: ArrayBufferView | readonly (number | bigint | boolean | string)[];
  /** May be left out if the model's shape has at most one open dimension. */
  readonly dims?: readonly number[];
  /** If it is given, it must be the input's type. */
  readonly type?: string;
}

/** A sequence is an array of tensors, and an optional that is absent is null. */
export type Input = InputTensor | readonly InputTensor[] | null;
export type Output = Tensor | Tensor[] | null;

/** real = scale * (stored - zeroPoint). There is one of each, or one for each index of `axis`. */
export interface Quantization {
  scales: number[];
  zeroPoints: number[];
  axis: number;
}

/** One of a model's inputs or outputs. */
export interface Port {
  name: string;
  type: DataType;
  /** An open dimension is null, and so is the whole if even the rank is open. */
  dims: (number | null)[] | null;
  quantization: Quantization | null;
  isSequence: boolean;
  isOptional: boolean;
}

/** The time spent in one step, which covers several operators if they were fused. */
export interface Step {
  /** The main node's name in the model's file. */
  name: string;
  operators: string[];
  backend: string;
  kernel: string;
  /** These three are sums over all the runs that were counted. */
  calls: number;
  milliseconds: number;
  multiplyAdds: number;
}

/** A URL, a path in Node, or the contents. */
export type Source = string | URL | Response | Blob | ArrayBufferLike | ArrayBufferView;

export interface LoadOptions {
  /** Loads and runs the model in a worker of its own, so that the calling thread never waits. */
  worker?: boolean;
  /**
   * The most threads to use. The default is the CPUs, up to 4. A page that is not cross-origin
   * isolated always has one.
   */
  threads?: number;
  /**
   * Files that the model refers to, such as ONNX's external data, by those names. For a model at a
   * URL or a path, the others are read from beside it.
   */
  files?: Readonly<Record<string, Source>>;
  /** Shapes to compile for instead of those that the model declares, by input. */
  shapes?: Readonly<Record<string, readonly (number | null)[]>>;
  /** The key of a signature to run instead of the main graph. Its names are then used. */
  signature?: string;
  /** Keeps the times that `profile` gives. */
  profile?: boolean;
  /** In seconds, for compiling and then for each run. */
  timeout?: number;
  /** Where tenon.wasm is, if it is not beside this module. */
  wasm?: string | URL;
}

export interface Description {
  readonly inputs: readonly Port[];
  readonly outputs: readonly Port[];
  /** Such as "tflite", "circle" or "onnx". */
  readonly format: string;
  /** The keys that the `signature` option takes. */
  readonly signatures: readonly string[];
  /** The entries that are text, such as "producer" and "output.0.labels". */
  readonly metadata: Readonly<Record<string, string>>;
  /** The most threads that a run uses. */
  readonly threads: number;
}

/** Calls take effect in the order in which they were made. One that fails leaves it usable. */
export interface Model extends Description {
  /**
   * Takes each input by its name, and gives each output by its name. The inputs are copied before
   * this returns. Name `Outputs` for a model that gives sequences or optionals.
   */
  run<Outputs extends Record<string, Output> = Record<string, Tensor>>(
    inputs: Readonly<Record<string, Input>>,
  ): Promise<Outputs>;
  /** Returns the model's variables to their first values. */
  reset(): Promise<void>;
  /** The steps of the runs since the last call. Needs the `profile` option. */
  profile(): Promise<Step[]>;
  /** Frees the model. In a worker, this also ends a run that is under way. */
  release(): Promise<void>;
}

export type ErrorCode =
  | "argument"
  | "memory"
  | "io"
  | "format"
  | "model"
  | "unsupported"
  | "not_found"
  | "backend"
  | "limit"
  | "cancelled"
  | "timeout";

/** What every promise here is rejected with. The message is one line that names the cause. */
export class TenonError extends Error {
  constructor(code: ErrorCode, message: string);
  readonly code: ErrorCode;
}

/** Loads a .tflite, .circle, .onnx, .ort or Tenon JSON model, and compiles it. */
export function load(source: Source, options?: LoadOptions): Promise<Model>;
