# `make help` lists the targets and variables.
.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:

include mk/build.mk
include $(filter-out mk/build.mk,$(sort $(wildcard mk/*.mk)))
