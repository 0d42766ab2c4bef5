// An ordinary user of ONNX Runtime's C++ header: `program silero_vad.onnx`. It names the library
// that it ran on, and prints results that are the same on both.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <thread>

namespace {

const char *const input_names[] = {"input", "state", "sr"};
const char *const output_names[] = {"output", "stateN"};

struct Stream {
    std::vector<float> samples = std::vector<float>(576), zeros = std::vector<float>(256);
    int64_t rate = 16000;
    std::vector<Ort::Value> inputs;

    explicit Stream(int pitch) {
        const auto cpu = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
        const int64_t window[] = {1, 576}, state[] = {2, 1, 128}, one = 1;
        inputs.push_back(Ort::Value::CreateTensor(cpu, samples.data(), 576, window, 2));
        inputs.push_back(Ort::Value::CreateTensor(cpu, zeros.data(), 256, state, 3));
        inputs.push_back(Ort::Value::CreateTensor(cpu, &rate, 1, &one, 1));
        for (size_t i = 0; i < samples.size(); i++)
            samples[i] = 0.3F * std::sin(0.02F * float(pitch + 1) * float(i));
    }
};

float listen(Ort::Session &session, int pitch) {
    Stream stream(pitch);
    for (int step = 0; step < 10; step++)
        stream.inputs[1] = std::move(session.Run(Ort::RunOptions(), input_names,
                                                 stream.inputs.data(), 3, output_names, 2)[1]);
    return stream.inputs[1].At<float>({0, 0, 5});
}

void describe(const Ort::Session &session) {
    Ort::AllocatorWithDefaultOptions allocator;
    std::printf("by %s\n", session.GetModelMetadata().GetProducerNameAllocated(allocator).get());
    for (size_t i = 0; i < session.GetInputCount() + session.GetOutputCount(); i++) {
        const size_t output = i - session.GetInputCount();
        const bool is_input = i < session.GetInputCount();
        const auto type =
            is_input ? session.GetInputTypeInfo(i) : session.GetOutputTypeInfo(output);
        const auto name = is_input ? session.GetInputNameAllocated(i, allocator)
                                   : session.GetOutputNameAllocated(output, allocator);
        std::printf("%s of %d, rank %zu\n", name.get(),
                    type.GetTensorTypeAndShapeInfo().GetElementType(),
                    type.GetTensorTypeAndShapeInfo().GetShape().size());
    }
}

void share_among_threads(Ort::Session &session) {
    std::vector<std::thread> threads;
    float results[8];
    for (int i = 0; i < 8; i++)
        threads.emplace_back([&, i] { results[i] = listen(session, i); });
    for (int i = 0; i < 8; i++) {
        threads[i].join();
        std::printf("thread %d: %.2f\n", i, results[i]);
    }
}

void release_in_order(const char *path, const int *order) {
    Ort::Env env;
    Ort::Session session(env, path, Ort::SessionOptions());
    Ort::IoBinding binding(session);
    Stream stream(1);
    for (int i = 0; i < 3; i++)
        binding.BindInput(input_names[i], stream.inputs[i]);
    binding.BindOutput("stateN", Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
    stream.inputs.clear();
    session.Run(Ort::RunOptions(), binding);
    auto outputs = binding.GetOutputValues();
    const std::function<void()> releases[] = {
        [&] { Ort::Session gone = std::move(session); },
        [&] { Ort::IoBinding gone = std::move(binding); },
        [&] {
            std::printf("state: %.2f\n", outputs[0].GetTensorData<float>()[5]);
            outputs.clear();
        },
    };
    for (int i = 0; i < 3; i++)
        releases[order[i]]();
}

} // namespace

int main(int, char **arguments) {
    std::printf("%s\n", Ort::GetBuildInfoString().c_str());
    Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "program");
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(2).SetInterOpNumThreads(1).DisableCpuMemArena();
    try {
        options.AppendExecutionProvider_CUDA(OrtCUDAProviderOptions());
    } catch (const Ort::Exception &error) {
        std::printf("no GPU: %d\n", error.GetOrtErrorCode());
    }
    Ort::Session session(env, arguments[1], options);
    describe(session);
    share_among_threads(session);
    int order[] = {0, 1, 2};
    do
        release_in_order(arguments[1], order);
    while (std::next_permutation(order, order + 3));
}
