PYTHON ?= python3
BIN := .venv/bin
# The PyTorch release that the tests and figures use. Any later one meets the package's requirement.
TORCH ?= torch==2.13.0

.PHONY: install demo test

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "$(TORCH)" --editable ".[neural,ctranslate2,cluster,ja,ko]"
	touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/unisono translate -m google-t5/t5-small -m google/flan-t5-small --weights 0.8,0.2 \
		--from en --to de -i examples/source.en -o demo/ensemble.de
	$(BIN)/unisono combine demo/ensemble.de examples/engine-*.de --to de --source examples/source.en \
		--method network -o demo/combined.de --report demo/report.html --ref examples/reference.de
	$(BIN)/unisono score demo/ensemble.de examples/engine-*.de demo/combined.de --to de --ref examples/reference.de
	@echo "The example files are illustrations, so these scores measure nothing. Open demo/report.html."

test: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile
