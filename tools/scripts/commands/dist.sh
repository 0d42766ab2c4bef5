# shellcheck shell=bash
# Packages.

command_wheel() {
    need_packages "${build_packages[@]}" binutils git python3-dev python3-venv
    tests/python/wheel.sh
}
