#!/bin/sh
# Runs a command on Oclgrind's simulated device, and fails if that reports a race or a bad access.
set -eu

log=$(mktemp)
trap 'rm -f "$log"' EXIT

# The `oclgrind` command preloads its library, which a program that loads OpenCL itself never sees.
driver=$(dirname "$(command -v oclgrind)")/../lib/oclgrind/liboclgrind-rt-icd.so
status=0
OCL_ICD_VENDORS=${OCLGRIND_ICD:-$driver} OCLGRIND_DATA_RACES=1 \
    OCLGRIND_MAX_ERRORS=10 OCLGRIND_LOG=$log OCLGRIND_MAX_WGSIZE=256 OCLGRIND_LOCAL_MEM_SIZE=32768 \
    GPUENH_TEST_OPENCL=0 GPUENH_TEST_OCLGRIND=1 GPUENH_TEST_SIDE=${GPUENH_TEST_SIDE:-40} \
    GPUENH_TEST_CASES=${GPUENH_TEST_CASES:-1} "$@" 2>&1 || status=$?
cat "$log"
[ "$status" -eq 0 ] && [ ! -s "$log" ]
