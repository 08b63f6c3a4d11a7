---
# Builds of several classes, under the free strategy, and with an empty store.
{}
