// Fake torch2trt plugins, which need the headers of CUDA and TensorRT.
#include <NvInfer.h>
#include <Python.h>
#include <cuda_runtime_api.h>

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "plugins"};

PyMODINIT_FUNC PyInit_plugins()
{
    PyObject* module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "tensorrt", getInferLibVersion());
    return module;
}
