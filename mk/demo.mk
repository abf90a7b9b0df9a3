# Passes one scene through a daemon on a spool under demo/.

.PHONY: demo
demo:
	@$(call install_packages,build run)
	@echo 'Building $(if $(filter yes,$(CUDA)),with,without) CUDA...'
	@$(MAKE) $(AGAIN) -s all
	@tools/demo.sh $(BUILD)/bin demo $(if $(SCENE),"$$SCENE")
