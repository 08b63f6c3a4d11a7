/* Runs the models that were compiled for this board. Plain C, so that the oldest board's compiler reads it.
 * A function that fails returns NULL or -1, and edgelab_tvm_error says why. One thread at a time may use a model.
 */
#ifndef EDGELAB_TVM_H
#define EDGELAB_TVM_H

#include <dlpack/dlpack.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct EdgelabTvmModel EdgelabTvmModel;

EdgelabTvmModel* edgelab_tvm_load(const char* folder);
void edgelab_tvm_free(EdgelabTvmModel* model);

/* The model's own dense tensor, in the order of model.json. Write to its data before a run. */
const DLTensor* edgelab_tvm_input(EdgelabTvmModel* model, int index);
/* Returns the number of outputs. */
int edgelab_tvm_run(EdgelabTvmModel* model);
/* A dense tensor, which is valid until the next run. */
const DLTensor* edgelab_tvm_output(EdgelabTvmModel* model, int index);

/* This thread's runs use `count` cores, fastest first. 0, the default, is the big cores. Returns the number. */
int edgelab_tvm_use_threads(int count);

/* The cause of this thread's last failure. */
const char* edgelab_tvm_error(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
