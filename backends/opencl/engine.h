/* Runs a region. `compile` uploads each node's constants and its table, `reshape` has the operators
 * list their kernel launches, and `run` queues those. The host plans the values' memory. */
#ifndef TENON_OPENCL_ENGINE_H
#define TENON_OPENCL_ENGINE_H

#include "opencl/device.h"

tn_status tn_cl_compile(void *backend, const tn_region *region, void **state, tn_error *err);
void tn_cl_release_program(void *state);
tn_status tn_cl_instantiate(void *state, void **made, tn_error *err);
void tn_cl_release_instance(void *state);
tn_status tn_cl_reshape(void *state, const tn_call *call, tn_needs *needs, tn_error *err);
tn_status tn_cl_run(void *state, const tn_call *call, tn_error *err);

#endif
