---
# TensorRT's tarballs and the tools on top of them. NVIDIA's software and the tools' sources are fakes (see
# trees/). The tests run the playbooks, in order.
{}
