---
# Enrollment of fresh, re-flashed and cloned boards.
{}
