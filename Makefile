# docs/testing.md describes these, and what they change on this machine.
TASKS := demo test lint unit prove bench site clean

.PHONY: help $(TASKS)

help:
	@echo "make demo [KEEP=1]         provision three simulated arm64 boards"
	@echo "make test [SCENARIO=name]  lint, unit tests and scenarios, or one scenario"
	@echo "make lint, make unit       those parts alone"
	@echo "make prove [ONLY=name]     the long checks in tests/prove, or one of them"
	@echo "make bench [ONLY=name]     the comparisons of docs/performance.md"
	@echo "make site                  build the reference site in build/site"
	@echo "make clean                 remove labs, images and caches"

$(TASKS):
	@tools/dev task $@
