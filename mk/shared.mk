# Links the shared libraries.

SONAME := libgpuenh.so.1
SHARED_LIB := $(BUILD)/lib/$(SONAME)

# CUDA's runtime and the drivers that it loads cannot be unloaded.
LINK_SHARED = $(LINK) -shared -Wl,-z,nodelete $(if $(SANITIZE),,-z defs)

# It takes from the archive only what library/ needs.
$(SHARED_LIB): $(call objects,$(call sources,library,*.c)) $(LIB) library/gpuenh.map
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-soname,$(SONAME),--version-script,library/gpuenh.map \
		$(filter-out %.map,$^) $(GE_LIBS) -o $@
	@ln -sf $(SONAME) $(@D)/libgpuenh.so

# Device code is most of a program's size, so the installed programs share theirs, in a private
# library. Those in $(BUILD)/bin stand alone.
PRIVATE_LIB := $(BUILD)/lib/gpuenhd/libgpuenh-programs.so
THIN_PROGRAMS := $(PROGRAMS:$(BUILD)/bin/%=$(BUILD)/thin/%)
DAEMON_OBJECTS := $(call objects,$(call sources,daemon,*.c))

$(PRIVATE_LIB): $(LIB)
	@mkdir -p $(@D)
	$(LINK_SHARED) -Wl,-soname,$(@F),-Bsymbolic,--exclude-libs,libcudart_static.a \
		$(filter-out $(DAEMON_OBJECTS) $(BUILD)/obj/library/%,$(LIB_OBJECTS)) $(GE_LIBS) -o $@

$(BUILD)/thin/gpuenh: $(call objects,tools/main.c) $(PRIVATE_LIB)
$(BUILD)/thin/gpuenhd: $(DAEMON_OBJECTS) $(PRIVATE_LIB)
$(THIN_PROGRAMS):
	@mkdir -p $(@D)
	$(LINK) -Wl,-rpath,'$$ORIGIN/../lib/gpuenhd' $^ $(GE_LIBS) -o $@

all: $(SHARED_LIB) $(THIN_PROGRAMS)
