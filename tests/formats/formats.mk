# A data directory of each released format, which tests/e2e/test_formats.py opens.

FORMAT_FOLDER = tests/formats/$(shell sed -n 's/^enum { EMBEDDED_FORMAT = \([0-9]*\).*/\1/p' host/engine/embedded/embedded.h)

.PHONY: freeze-format
freeze-format: all $(VENV_READY) ## Record data directories and mirrors, when their format is released
	@$(PYTHON) tests/formats/record.py $(FORMAT_FOLDER)
	@$(PYTHON) tests/formats/record_large.py $(FORMAT_FOLDER) $(BUILD)/weft
	@$(PYTHON) tests/formats/record_mirrors.py $(FORMAT_FOLDER)
