# Benchmarks that need the tests' simulated devices, and so are not part of `gpuenh bench`.

.PHONY: bench-scaling
bench-scaling: $(BUILD)/tests/scaling
	@$<

$(BUILD)/tests/scaling: $(call objects,tests/bench/scaling.c) $(SUPPORT_LIB) $(LIB)
	@mkdir -p $(@D)
	$(LINK) $^ $(GE_LIBS) -o $@
