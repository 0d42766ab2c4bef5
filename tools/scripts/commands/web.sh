# shellcheck shell=bash
# WebAssembly: the JavaScript package, and its page.

wasm_packages=(clang-19 lld-19 llvm-19 wasi-libc libclang-rt-19-dev-wasm32 binaryen)
wasm_only_sources=('*wasm.c' tools/js/binding.c)
web_package=build-web/package

need_node() {
    command -v node >/dev/null || need_packages nodejs
}

build_web() {
    need_packages "${wasm_packages[@]}"
    CC=clang-19 AR=llvm-ar-19 RANLIB=llvm-ranlib-19 CFLAGS="--target=wasm32-wasi -Oz -fno-PIC" \
        need_libraries wasm-wasm32 cjson
    configure build-web --cross-file tools/cross/wasm32.ini --cross-file "$libraries/libraries.ini"
    ninja -C build-web tools/js/tenon.wasm >&2

    rm -rf "$web_package"
    mkdir -p "$web_package/licenses" "$web_package/page/example"
    cp -r tools/js/{src,page} build-web/tools/js/package.json NOTICE "$web_package"
    cp build-web/tools/js/tenon.wasm "$web_package/src"
    cp docs/javascript.md "$web_package/README.md"
    cp tools/demo/{digits.json,digits.safetensors,labels.txt,three.png} "$web_package/page/example"
    cp "$libraries"/licenses/* "$web_package/licenses"
    cp /usr/share/doc/wasi-libc/copyright "$web_package/licenses/wasi-libc.txt"
}

# pack_web FOLDER: leaves tenon-runtime-VERSION.tgz there, as `npm pack` would.
pack_web() {
    build_web
    local version
    version=$(sed -n 's/.*"version": "\(.*\)".*/\1/p' "$web_package/package.json")
    tar -C build-web --sort=name --owner=0 --group=0 -czf "$1/tenon-runtime-$version.tgz" package
}

# test_in_node FOLDERS OF CASES
test_in_node() {
    need_node
    TENON_TEST_PACKAGE=$web_package TENON_TEST_CASES=$1 \
        node --test --test-reporter=spec tests/js/node.test.js
}

test_in_chromium() {
    need_packages chromium
    need_python web tests/js/requirements.txt
    TENON_TEST_PACKAGE=$web_package PYTHONPATH=tools/scripts \
        "$venv/bin/python" -m pytest -q -p no:cacheprovider tests/js
}

# A TypeScript program gets the package from npm, and the types with it.
test_web_install() (
    command -v npm >/dev/null || need_packages npm
    need_packages node-typescript
    folder=$(mktemp -d)
    trap 'rm -rf "$folder"' EXIT
    pack_web "$folder"
    cp tests/js/installed.mts "$folder"
    cd "$folder"
    npm install --offline --no-audit --no-fund --silent --prefix . ./*.tgz
    tsc --strict --module node16 --target es2022 installed.mts
    node installed.mjs
)

lint_web() {
    need_node
    need_packages eslint node-typescript wasi-libc
    local status=0
    sources "${wasm_only_sources[@]}" | xargs -0 -I{} "$(clang_tool clang-tidy)" --quiet {} -- \
        --target=wasm32-wasi -msimd128 -Iinclude -Icore -Ibuild/config || status=1
    sources '*.js' | NODE_PATH=/usr/share/nodejs xargs -0 eslint --format unix --no-eslintrc \
        --config tools/js/eslint.json || status=1
    tsc --project tools/js || status=1
    return $status
}

command_web() {
    case ${1:-all} in
    build) build_web ;;
    serve)
        build_web
        python3 tools/scripts/serve.py "$web_package" "${2:-8000}"
        ;;
    quick)
        build_web
        test_in_node models
        ;;
    all)
        build_web
        test_in_node models,tflite-ops,exporters,reported,slow
        test_in_chromium
        test_web_install
        ;;
    bench)
        build_web
        build_tool
        need_node
        need_python bench tools/bench/requirements.txt
        "$venv/bin/python" tools/bench/web.py "${@:2}"
        ;;
    *)
        usage >&2
        exit 2
        ;;
    esac
}
