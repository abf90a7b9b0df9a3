/* What the host passes to a compiled kernel. This text is also compiled with each kernel, in C,
 * CUDA and OpenCL C, so it includes nothing. */
#ifndef GE_KERNELS_USER_ABI_H
#define GE_KERNELS_USER_ABI_H

#ifndef GE_GLOBAL
#define GE_GLOBAL
#endif

/* A band's survey, in the order of its table. */
enum { GE_SURVEY_MIN, GE_SURVEY_MAX, GE_SURVEY_MEAN, GE_SURVEY_STDDEV, GE_SURVEY_MEDIAN };
#define GE_SURVEY_FLOATS 8

/* A band's totals, likewise. The sum and the mean are the bits of doubles, low half first. */
enum { GE_TOTAL_MIN, GE_TOTAL_MAX, GE_TOTAL_SUM, GE_TOTAL_MEAN = GE_TOTAL_SUM + 2 };
#define GE_TOTAL_FLOATS 8

#define GE_USER_VALUES 16 /* constants: the parameters, and then lo and hi of each band */

/* A GPU's block is GE_USER_COLUMNS x GE_USER_THREAD_ROWS threads, each with GE_USER_ROWS pixels. */
#define GE_USER_COLUMNS 64
#define GE_USER_THREAD_ROWS 4
#define GE_USER_ROWS 8

/* Loops over a window of up to so many samples are unrolled. */
#define GE_USER_SMALL 300

/* A kernel that reads more samples than this for a pixel polls for a stop as it goes. */
#define GE_USER_WIDE 4096

/* Why a kernel gave up. A fault is its cause + GE_FAULTS * the line. */
enum {
    GE_FAULT_ZERO = 1,
    GE_FAULT_OVERFLOW,
    GE_FAULT_INDEX,
    GE_FAULT_ENDLESS,
    GE_FAULT_CUT_SHORT,
    GE_FAULT_NO_VALUE,
    GE_FAULTS
};

#if !defined(__OPENCL_VERSION__) && !defined(__OPENCL_C_VERSION__)
struct ge_heartbeat;

/* A variable of each loaded kernel, which the host fills in. */
struct ge_user_link {
    /* On the CPU. `fail` never returns, and `poll` returns only if the kernel may go on. */
    void (*fail)(void *context, int fault);
    void (*poll)(void *context, int line);
    void *context;

    /* On a GPU. */
    volatile struct ge_heartbeat *heartbeat;
    const void *faulty_step;
    unsigned timeout; /* milliseconds for one pixel */
    unsigned last_poll;
};
#endif

struct ge_user_planes {
    GE_GLOBAL float *data; /* the sample at (x, y) of the first plane */
    long plane;
    int pitch, x, y, w, h;
};

struct ge_user_args {
    struct ge_user_planes in, out;
    GE_GLOBAL const float *constants;
    GE_GLOBAL const float *survey; /* from the scene's first band */
    int width, height;
    int band, bands; /* the scene's band in the first plane, and how many the scene has */
    int clean;       /* on the CPU: no sample within reach of `out` is invalid */
#ifndef GE_NO_TOTALS
    GE_GLOBAL const float *totals; /* as `survey` */
#endif
};

#endif
