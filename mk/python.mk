# The Python package. pip builds it through packaging/wheel/hook.py, which asks for wheel-parts.

.PHONY: python wheel wheel-parts test-python

# The package as links into the checkout, for PYTHONPATH=$(BUILD)/python.
python: all
	@rm -rf $(BUILD)/python && mkdir -p $(BUILD)/python/gpuenh
	@ln -s $(abspath $(wildcard python/gpuenh/*.py python/gpuenh/py.typed) $(BUILD)/lib $(BUILD)/bin) \
		$(BUILD)/python/gpuenh

wheel:
	@$(call install_packages,build wheel)
	@rm -rf $(BUILD)/wheel
	@$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(BUILD)/wheel .
	@ls $(BUILD)/wheel/*.whl

# Tests the package as users get it: installed from the wheel.
VENV := $(BUILD)/venv
test-python: wheel
	@$(call install_packages,test)
	@$(PYTHON) -m venv --system-site-packages --without-pip $(VENV)
	@$(VENV)/bin/python -m pip install --quiet --no-compile -r tests/wheel/requirements.txt
	@$(VENV)/bin/python -m pip install --quiet --force-reinstall --no-deps $(BUILD)/wheel/*.whl
	@$(VENV)/bin/python $(PYTEST_OPTIONS) tests/wheel tests/python

# The command is a library there; see packaging/wheel/launcher.c.
wheel-parts: $(SHARED_LIB) $(call objects,tools/main.c packaging/wheel/launcher.c packaging/wheel/no_jbig.c)
	@cd "$(WHEEL_PARTS)" && mkdir bin lib licenses
	$(STRIP) $(SHARED_LIB) -o "$(WHEEL_PARTS)/lib/$(SONAME)"
	$(LINK_SHARED) -s -Wl,-Bsymbolic $(call objects,tools/main.c) $(LIB) $(GE_LIBS) \
		-o "$(WHEEL_PARTS)/lib/libgpuenh-command.so"
	$(LINK_SHARED) -s $(call objects,packaging/wheel/no_jbig.c) -o "$(WHEEL_PARTS)/lib/libgpuenh-jbig.so"
	$(LINK) -s -Wl,-rpath,'$$ORIGIN/../lib' $(call objects,packaging/wheel/launcher.c) -ldl \
		-o "$(WHEEL_PARTS)/bin/gpuenh"
	$(if $(filter yes,$(CUDA)),cp packaging/wheel/NVIDIA.txt "$(WHEEL_PARTS)/licenses")
