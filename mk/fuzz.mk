# Builds each tests/fuzz/fuzz_NAME.c with libFuzzer, ASan and UBSan, and runs it from a fixed seed.
# It starts from the files in tests/fuzz/seeds/NAME. An input that fails is left in $(FUZZ_BUILD).

FUZZ_CC ?= clang
FUZZ_BUILD ?= $(BUILD)/fuzz
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= $(shell expr 35 / $(words $(FUZZ_NAMES)))
FUZZ_SEED ?= 1

# Only the lower layers and the other parsers' own files are built again.
FUZZ_SOURCES := $(call sources,base config io,*.c) job/speedlog.c web/host.c \
	$(patsubst %,kernels/user/%.c,checks header tokens traits) \
	$(patsubst %,kernels/user/opencl/%.c,code condition divisions macros preprocess translate) \
	$(patsubst %,spool/%.c,delivery disk id journal late masks names problems scan) \
	$(patsubst %,job/record/%.c,no_trailer result_settings trailer) \
	$(patsubst %,tools/batch/%.c,list_file scene_list)
FUZZ_OBJECTS := $(FUZZ_SOURCES:%=$(FUZZ_BUILD)/obj/%.o)
FUZZ_CFLAGS := -std=c11 -pthread -O1 -g $(WARNINGS) -fno-omit-frame-pointer \
	-fsanitize=address,undefined -fno-sanitize-recover=all

$(FUZZ_BUILD)/obj/%.c.o: %.c
	@mkdir -p $(@D)
	$(LAUNCHER) $(FUZZ_CC) $(GE_CPPFLAGS) $(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZ_BUILD)/lib.a: $(FUZZ_OBJECTS)
	@rm -f $@
	@$(AR) qcsT $@ $^

$(FUZZ_NAMES:%=$(FUZZ_BUILD)/fuzz_%): $(FUZZ_BUILD)/%: $(FUZZ_BUILD)/obj/tests/fuzz/%.c.o $(FUZZ_BUILD)/lib.a
	$(FUZZ_CC) $(FUZZ_CFLAGS) -fsanitize=fuzzer $^ $(shell pkg-config --libs $(PACKAGES)) -ldl -lm -o $@

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz/%)
fuzz: $(FUZZ_NAMES:%=fuzz/%)

$(FUZZ_NAMES:%=fuzz/%): fuzz/%: $(FUZZ_BUILD)/fuzz_%
	@rm -rf $<.corpus && mkdir $<.corpus
	@$< -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=5 -rss_limit_mb=1024 \
		-artifact_prefix=$<- $<.corpus $(wildcard tests/fuzz/seeds/$*) >$<.log 2>&1 || \
		{ tail -n 60 $<.log; exit 1; }
	@echo "$@: $$(tail -n 1 $<.log)"

-include $(call sources,$(FUZZ_BUILD)/obj,*.d)

# Device code cannot run under libFuzzer. This needs CUDA=emulate, or a GPU.
.PHONY: fuzz-decode
fuzz-decode: $(BUILD)/tests/compare_decoders
	@GPUENH_REQUIRE_GPU=1 $< $(FUZZ_SECONDS) $(FUZZ_SEED)

$(BUILD)/tests/compare_decoders: $(call objects,tests/fuzz/compare_decoders.c) $(SUPPORT_LIB) $(LIB)
	@mkdir -p $(@D)
	$(LINK) $^ $(GE_LIBS) -lcmocka -lz -o $@
