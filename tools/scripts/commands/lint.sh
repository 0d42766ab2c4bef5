# shellcheck shell=bash
# The sources' form, and the pages that are made from them.

lint_packages=(git clang-format-14 clang-tidy-14 shellcheck)

# The project's files that match, separated by zero bytes.
sources() {
    local file
    git ls-files -z --cached --others --exclude-standard -- "$@" |
        while IFS= read -rd '' file; do [[ ! -f $file ]] || printf '%s\0' "$file"; done
}

need_lint_tools() {
    need_packages "${lint_packages[@]}"
    need_python lint tools/scripts/lint-requirements.txt
}

# tidy OPTION...: checks the files that `sources` lists on its input.
tidy() {
    xargs -0r -P "$(nproc)" -n 4 "$(clang_tool clang-tidy)" "$@" --quiet --extra-arg=-Wno-error \
        2> >(grep -v 'warnings\? generated' >&2)
}

lint_macos() (
    need_python dist tools/scripts/dist-requirements.txt # for Zig's copy of the system's headers
    sources '*/darwin.c' | tidy -p build/tidy --extra-arg=--target=arm64-apple-macos11 \
        --extra-arg=-isystem"$(echo "$venv"/lib/python3*/*/ziglang/lib/libc/include/any-macos-any)"
)

lint_shell() {
    local status=0
    sources '*.sh' '*.bash' .ci/run ':!tools/scripts/' |
        xargs -0 shellcheck --severity=warning --external-sources --source-path=SCRIPTDIR || status=1
    # The parts of tools/dev share their variables, so they are checked as one script too.
    shellcheck --severity=warning --exclude=SC2034,SC2154,SC2164 tools/dev \
        tools/scripts/{common,commands/*}.sh || status=1
    cat tools/dev tools/scripts/{common,commands/*}.sh | shellcheck --include=SC2034,SC2154 - ||
        status=1
    return $status
}

command_lint() {
    need_lint_tools
    configure_tests build
    local folder status=0
    sources '*.c' '*.h' | xargs -0 "$(clang_tool clang-format)" --dry-run --Werror || status=1
    # Clang refuses an option that only GCC has.
    mkdir -p build/tidy
    sed 's/ -mmemset-strategy=[^ ]*//' build/compile_commands.json >build/tidy/compile_commands.json
    sources '*.c' ':!*/windows*.c' ':!*/darwin.c' "${wasm_only_sources[@]/#/:!}" |
        tidy -p build/tidy || status=1
    lint_windows || status=1
    "$venv/bin/ruff" check --quiet . || status=1
    "$venv/bin/ruff" format --quiet --check . || status=1
    # A folder at a time, since scripts import their neighbours.
    while IFS= read -rd '' folder; do
        "$venv/bin/mypy" --strict --ignore-missing-imports --no-error-summary "$folder"/*.py ||
            status=1
    done < <(sources '*.py' ':!tests/' | xargs -0 dirname -z | sort -zu)
    lint_macos || status=1
    lint_web || status=1
    lint_shell || status=1
    return $status
}

command_format() {
    need_lint_tools
    sources '*.c' '*.h' | xargs -0 "$(clang_tool clang-format)" -i
    "$venv/bin/ruff" check --quiet --select I --fix .
    "$venv/bin/ruff" format --quiet .
}

command_operators() {
    need_packages "${test_packages[@]}"
    configure build
    ninja -C build >&2
    python3 tools/scripts/operators.py build/tenon
}
