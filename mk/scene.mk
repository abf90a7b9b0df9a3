# Without fused multiply-adds, the scene generator gives the same pixels on every processor.
$(filter $(BUILD)/obj/tools/generate/%,$(LIB_OBJECTS)): LAST_CFLAGS = $(VECTOR_LEVEL) -ffp-contract=off -fno-trapping-math
