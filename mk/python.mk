# The Python package. pip builds it through packaging/wheel/hook.py, which asks for wheel-parts.

.PHONY: python wheel wheel-parts

# The package as links into the checkout, for PYTHONPATH=$(BUILD)/python.
python: all
	@rm -rf $(BUILD)/python && mkdir -p $(BUILD)/python/gpuenh
	@ln -s $(abspath $(wildcard python/gpuenh/*.py python/gpuenh/py.typed) $(BUILD)/lib $(BUILD)/bin) \
		$(BUILD)/python/gpuenh
