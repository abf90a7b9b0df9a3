# Links libgpuenh.so. It takes from the archive only what library/ needs.

SONAME := libgpuenh.so.1
SHARED_LIB := $(BUILD)/lib/$(SONAME)
all: $(SHARED_LIB)

# CUDA's runtime and the drivers that it loads cannot be unloaded.
$(SHARED_LIB): $(call objects,$(call sources,library,*.c)) $(LIB) library/gpuenh.map
	@mkdir -p $(@D)
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,library/gpuenh.map,-z,nodelete \
		$(if $(SANITIZE),,-Wl,-z,defs) $(filter-out %.map,$^) $(GE_LIBS) -o $@
	@ln -sf $(SONAME) $(@D)/libgpuenh.so
