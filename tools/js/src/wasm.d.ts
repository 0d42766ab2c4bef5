// What binding.c and the platform layer export. Handles, strings and arrays are addresses.

type Address = number;
/** A tn_status: 0 for success. */
type Status = number;

export interface Exports {
  __stack_pointer: WebAssembly.Global;
  _initialize(): void;
  thread_main(thread: Address): void;

  failure(): Address;
  allocate(size: number): Address;
  release(memory: Address): void;

  model_load(name: Address, result: Address): Status;
  model_release(model: Address): void;
  model_format(model: Address): Address;
  model_entry(model: Address, index: number): Address;
  entry_name(entry: Address): Address;
  entry_text(entry: Address): Address;
  model_signature(model: Address, index: number): Address;
  model_input_name(model: Address, signature: number, index: number): Address;
  shape_create(numbers: Address): Address;

  compile(
    model: Address,
    signature: Address,
    shapes: Address,
    shapeCount: number,
    threads: number,
    profile: boolean,
    timeout: number,
    result: Address,
  ): Status;
  executable_release(executable: Address): void;
  input(executable: Address, index: number): Address;
  output(executable: Address, index: number): Address;
  run(executable: Address): Status;
  reset_state(executable: Address): Status;

  counter(executable: Address, index: number): Address;
  reset_counters(executable: Address): void;
  counter_text(counter: Address, index: number): Address;
  counter_calls(counter: Address): number;
  counter_nanoseconds(counter: Address): number;
  counter_multiply_adds(counter: Address): number;

  tensor_name(tensor: Address): Address;
  tensor_dtype(tensor: Address): Address;
  tensor_kind(tensor: Address): number;
  tensor_rank(tensor: Address): number;
  tensor_dim(tensor: Address, axis: number): number;
  tensor_scale_count(tensor: Address): number;
  tensor_scale(tensor: Address, index: number): number;
  tensor_zero_point(tensor: Address, index: number): number;
  tensor_scale_axis(tensor: Address): number;
  tensor_data(tensor: Address): Address;
  tensor_bytes(tensor: Address): number;
  tensor_resize(tensor: Address, shape: Address): Status;
  tensor_write_strings(tensor: Address, strings: Address): Status;

  tensor_is_present(tensor: Address): number;
  tensor_clear(tensor: Address): void;
  tensor_item(sequence: Address, index: number): Address;
  item_create(sequence: Address, result: Address): Status;
  item_release(item: Address): void;
  tensor_append(sequence: Address, item: Address): Status;
}
