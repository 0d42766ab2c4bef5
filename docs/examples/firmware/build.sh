#!/bin/sh
# build.sh LIBTENON.A MODEL INPUT OUT.elf [FLAG...]: links the firmware. INPUT holds raw elements.
set -eu
here=$(dirname "$0") library=$1 model=$2 input=$3 out=$4
shift 4
arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 --specs=nano.specs \
    -std=c11 -Os -flto -flto-partition=one -fmerge-all-constants -Wall -nostartfiles \
    -Wl,--gc-sections -T "$here/memory.ld" \
    -I "$here/../../../include" -DMODEL="\"$model\"" -DINPUT="\"$input\"" "$@" \
    "$here/main.c" "$here/board.c" "$here/assembly.S" "$library" -lm -o "$out"
