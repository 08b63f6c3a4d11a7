---
# Boards, a store and a bundle from release 0.1.0.
{}
