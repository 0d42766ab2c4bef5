/* What the files for WebAssembly share. */
#ifndef TENON_BASE_PLATFORM_WASM_H
#define TENON_BASE_PLATFORM_WASM_H

/* Declares a function that tools/js/src/engine.js gives the module. */
#define TN_IMPORT(group, name) __attribute__((import_module(#group), import_name(#name)))

#endif
