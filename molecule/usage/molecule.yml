---
# The collection with built-in tasks, tags, unusual inventories and connection errors.
{}
