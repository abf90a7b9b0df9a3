/* What has been asked of all emulated devices so far, for tests that count in place of timing. */
#ifndef GE_EMULATOR_TOTALS_H
#define GE_EMULATOR_TOTALS_H

struct emulated_totals {
    long launches, copies, copied_bytes;
    long waits; /* for a stream that had a launch or a copy queued */
    long allocations;
};

#ifdef __cplusplus
extern "C" {
#endif

struct emulated_totals emulated_count(void);

#ifdef __cplusplus
}
#endif

#endif
