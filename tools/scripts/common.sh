# shellcheck shell=bash
# What the commands of tools/dev share. They run in the root of the checkout.

build_packages=(gcc libc6-dev meson ninja-build pkg-config libcjson-dev libpng-dev libjpeg-dev
    libwebp-dev libtiff-dev libstb-dev libsndfile1-dev libsoxr-dev libcsv-dev libyaml-dev libzip-dev
    libpcre2-dev libutf8proc-dev)
without_readers=(-D{png,jpeg,webp,tiff,stb,sndfile,soxr,csv,yaml,zip,tokenizers,unicode}"=disabled")
test_packages=(check python3-dev g++ cmake binutils graphviz pocl-opencl-icd ocl-icd-opencl-dev
    libsimde-dev gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        echo "There is no sudo here. As root, run: $*" >&2
        exit 1
    fi
}

# A package of another architecture is NAME:ARCHITECTURE.
need_packages() {
    command -v dpkg-query >/dev/null || return 0 # elsewhere, meson names what it cannot find
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}" >&2
    for package in "${missing[@]}"; do
        [[ $package != *:* ]] || as_root dpkg --add-architecture "${package#*:}"
    done
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >&2
}

# need_python NAME REQUIREMENTS: sets `venv` to an environment that holds them.
need_python() {
    venv=$cache/$1
    cmp -s "$2" "$venv/requirements.txt" && return
    need_packages python3-venv
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check -r "$2" >&2
    cp "$2" "$venv/requirements.txt"
}

# configure FOLDER [MESON OPTION...]
configure() {
    local folder=$1 extra again=() log
    shift
    need_packages "${build_packages[@]}"
    read -ra extra <<<"${TENON_MESON_OPTIONS:-}"
    [[ -f $folder/build.ninja ]] && again=(--reconfigure)
    log=$(meson setup "${again[@]}" "$folder" "$@" "${extra[@]}" 2>&1) || {
        echo "$log" >&2
        exit 1
    }
}

configure_tests() {
    need_packages "${build_packages[@]}" "${test_packages[@]}"
    configure "$@" -Dtests=enabled
}

build_tool() {
    configure build
    ninja -C build tenon libtenon_backend_cpu.so libtenon_backend_interpreter.so >&2
}

# Adds up the test cases in meson's log. A program that has no summary counts as one.
count_tests() {
    python3 - "$1/meson-logs/testlog.json" <<'EOF'
import json, re, sys

passed = failed = 0
for line in open(sys.argv[1]):
    test = json.loads(line)
    ok = test["result"] in ("OK", "EXPECTEDFAIL")
    summaries = re.findall(r"Checks: (\d+), Failures: (\d+), Errors: (\d+)", test["stdout"])
    if last_line := re.search(r"(?m)^\d+ (passed|failed).* in [\d.]+s", test["stdout"]):  # pytest's
        counts = {word: int(number) for number, word in re.findall(r"(\d+) (\w+)", last_line[0])}
        failures = counts.get("failed", 0)
        summaries = [(counts.get("passed", 0) + failures, failures, 0)]
    wrong = sum(int(failures) + int(errors) for _, failures, errors in summaries)
    passed += sum(int(summary[0]) for summary in summaries) - wrong if summaries else ok
    failed += wrong or (not ok and test["result"] != "SKIP")
    skips = re.findall(r"(?mi)^skipped .*", test["stdout"])
    if skips:
        print(f"{test['name']}: {len(skips)} tests did nothing, such as: {skips[0]}")
print(f"{passed} passed, {failed} failed")
EOF
}

# run_tests FOLDER [ARGUMENT FOR MESON TEST...]
run_tests() {
    local folder=$1 status=0
    shift
    rm -f "$folder/meson-logs/testlog.json"
    meson test -C "$folder" --print-errorlogs "$@" || status=$?
    [[ -f $folder/meson-logs/testlog.json ]] || return 1 # the build failed
    count_tests "$folder"
    return $((status != 0))
}

# Another version formats and warns a little differently.
clang_tool() {
    command -v "$1-14" || echo "$1"
}

# need_libraries TARGET NAME...: builds other projects' libraries for a system, with CC, AR, RANLIB
# and CFLAGS. Sets `libraries` to their prefix, where libraries.ini is a second cross file for Meson.
need_libraries() {
    need_packages cmake ninja-build pkg-config dpkg-dev
    libraries=$cache/libraries/$1
    python3 tools/scripts/libraries/build.py "$libraries" "${@:2}" >&2
}
