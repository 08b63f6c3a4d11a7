// A fake parser header.
extern "C" int getNvOnnxParserVersion();
extern "C" char const* standinGpuArchitectures();
extern "C" long standinIrVersion(void const* model, int size);
