# shellcheck shell=bash
# Comparisons with other runtimes.

command_bench() {
    build_tool
    need_python bench tools/bench/requirements.txt
    cd "$OLDPWD" # the arguments' paths are the caller's
    "$venv/bin/python" "$root/tools/bench/compare.py" "$@"
}

command_exporters() {
    build_tool
    need_python bench tools/bench/requirements.txt
    cd "$OLDPWD"
    "$venv/bin/python" "$root/tools/bench/exporters.py" "$@"
}

command_language() {
    need_packages g++ cmake python3-dev
    configure build -Dpython=enabled
    ninja -C build python_package tenon >&2
    CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF" \
        need_python language tools/bench/language_requirements.txt
    ORT_DISABLE_TELEMETRY=1 PYTHONPATH=$root/build/tools/python \
        "$venv/bin/python" tools/bench/language.py "$@"
}

command_clients() {
    need_packages python3-dev
    configure build -Dpython=enabled
    ninja -C build >&2
    need_python clients tools/clients/requirements.txt
    "$venv/bin/python" tools/clients/compare.py "$@"
}
