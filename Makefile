# `make help` lists the targets and variables.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

FIRST := mk/build.mk mk/shared.mk
include $(FIRST)
include $(filter-out $(FIRST),$(sort $(wildcard mk/*.mk)))
