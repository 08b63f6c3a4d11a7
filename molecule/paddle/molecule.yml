---
# A fake Paddle, compiled by real cmake and nvcc. The tests run the playbooks.
{}
