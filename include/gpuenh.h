/* libgpuenh enhances satellite scenes and arrays, on GPUs or the CPU. See docs/library.md.
 *
 *   engine_open > job_new > settings > input > output > start > wait > report > job_free
 *
 * A call that returns an int gives 0, or else the exit code that `gpuenh` would, one of those in
 * <sysexits.h>. gpuenh_last_error() then says why. Text is UTF-8, and is copied before a call
 * returns. Any thread may make any call, and any number of jobs may share an engine. Calls on one
 * job must not overlap, but for progress and cancel. */
#ifndef GPUENH_H
#define GPUENH_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct gpuenh_engine gpuenh_engine;
typedef struct gpuenh_job gpuenh_job;

/* Such as "1.1.0". */
const char *gpuenh_version(void);

/* One line on the calling thread's latest failure: the cause and the remedy. It lasts until that
 * thread's next failure. */
const char *gpuenh_last_error(void);

/* The library prints nothing. Its log goes to this function, from any thread but one line at a
 * time, and it must not call the library. Levels are syslog's: 3 for errors to 6 for information.
 * NULL ends the log; once this call has returned, the former function is not called again. */
typedef void gpuenh_log_function(void *context, int level, const char *line);
void gpuenh_set_log(gpuenh_log_function *function, void *context);

/* JSON of every built-in stage, section, key and preset, or NULL without memory. It lasts for good.
 * Starts no device. */
const char *gpuenh_reference(void);

/* --- Engines: devices, threads and memory --- */

/* `settings` is the text of an INI file, or NULL. Its [engine] section sets up the engine, and the
 * others are its jobs' defaults. After a failure, *engine is NULL. */
int gpuenh_engine_open(gpuenh_engine **engine, const char *settings);

/* JSON of its devices, budgets and users' kernels. It lasts as long as the engine. */
const char *gpuenh_engine_info(const gpuenh_engine *engine);

/* Gives back all that it took, at once or when its last job is freed. Takes NULL. */
void gpuenh_engine_close(gpuenh_engine *engine);

/* --- Jobs: one scene or array, and its settings --- */

/* After a failure, *job is NULL. */
int gpuenh_job_new(gpuenh_job **job, gpuenh_engine *engine);

/* Cancels the job if it is running, and waits for it. Takes NULL. */
void gpuenh_job_free(gpuenh_job *job);

/* Lays the text of a job file on the settings so far, or after a failure none of it. The text needs
 * no final NUL. Messages call it `name`. */
int gpuenh_job_configure(gpuenh_job *job, const char *name, const void *text, int64_t bytes);

/* Sets a key such as "wallis.window", above all job files, as `gpuenh run -s` does. Key and value
 * are checked only once they meet the input. */
int gpuenh_job_set(gpuenh_job *job, const char *key, const char *value);

/* Offers a user's kernel file as a stage, as `gpuenh run --kernel` does. */
int gpuenh_job_add_kernel(gpuenh_job *job, const char *path);

/* Whatever `gpuenh run` takes as IN and OUT. The result appears whole or not at all. An existing
 * one is an error if `replace` is 0, and is replaced if it is 1. */
int gpuenh_job_input_file(gpuenh_job *job, const char *path);
int gpuenh_job_output_file(gpuenh_job *job, const char *path, int replace);

/* For `replace`, between two files: keeps a result of the same scene and settings, as `gpuenh
 * batch` does, so that a job can be repeated. Any other file of that name is an error. */
#define GPUENH_RESUME 2

#define GPUENH_HOST (-1) /* in place of a CUDA device's ordinal */

/* `type` is NumPy's name, such as "uint16". The three axes are bands, rows and columns. `data` is
 * the first sample. Strides are in bytes, and may be negative; NULL means no gaps, in that order.
 * An array must stay, and an input unchanged, until the job has ended. */
int gpuenh_job_input_array(gpuenh_job *job, const void *data, const char *type,
                           const int64_t shape[3], const int64_t strides[3], int device);

/* What a file could declare about a band of the input array, counting from 0. `name` and `nodata`
 * may be NULL. The band measures scale * sample + offset. */
int gpuenh_job_input_band(gpuenh_job *job, int band, const char *name, const double *nodata,
                          double scale, double offset);

/* Tells what the output array must be. For that it opens the input and checks the settings, and a
 * failure there ends the job. Both are then final, with the input's mask. `type` lasts for good. */
int gpuenh_job_output_shape(gpuenh_job *job, const char **type, int64_t shape[3]);

/* An array of that type and shape, which are settled now unless they have been. It may not overlap
 * the input, and its samples are undefined unless the job ends well. */
int gpuenh_job_output_array(gpuenh_job *job, void *data, const int64_t strides[3], int device);

/* Bytes that are not 0 where a sample is invalid, in the shape of the array and on its device. Give
 * each after its array. An input mask is read, and needs an output mask, which is written. */
int gpuenh_job_input_mask(gpuenh_job *job, const uint8_t *mask, const int64_t strides[3]);
int gpuenh_job_output_mask(gpuenh_job *job, uint8_t *mask, const int64_t strides[3]);

/* Returns at once. The job runs once, after all that has been queued on `stream` so far. That is a
 * cudaStream_t of the arrays' device, or NULL for the legacy default stream, and must not be
 * capturing a graph. Files and arrays on the host ignore it. */
int gpuenh_job_start(gpuenh_job *job, void *stream);

#define GPUENH_RUNNING (-1)

/* Waits up to so many seconds, or without limit if they are negative. Returns GPUENH_RUNNING, or
 * how the job ended, as often as it is asked. Once it has ended, the arrays are no longer used, and
 * after 0 the output is complete for every thread and stream. */
int gpuenh_job_wait(gpuenh_job *job, double seconds);

/* From 0 to 1. It starts again if the job has to be tried with less memory. */
double gpuenh_job_progress(const gpuenh_job *job);

/* Returns at once, and is safe in a signal handler. The job soon ends, with code 75 unless it was
 * as good as done. */
void gpuenh_job_cancel(gpuenh_job *job);

/* Once gpuenh_job_wait() has told the job's end: its warnings, from 0 on, and NULL after the last.
 * They last as long as the job. */
const char *gpuenh_job_warning(const gpuenh_job *job, int index);

/* Once gpuenh_job_wait() has returned 0: the JSON report, which lasts as long as the job. NULL is a
 * failure. */
const char *gpuenh_job_report(gpuenh_job *job);

/* --- Regions: the pixels of an array that no process holds whole --- */

/* Says that the input array lies at the row and column `origin` in a `whole` of so many rows and
 * columns. `region` is the part to work on, as row, column, rows and columns within input.window,
 * and the output has its size. With zeros for it the job plans or merges, and its output is one
 * pixel that is never written. */
int gpuenh_job_region(gpuenh_job *job, const int64_t whole[2], const int64_t origin[2],
                      const int64_t region[4]);

/* Gives such a job what an earlier one made. The bytes must stay until the job has ended. */
int gpuenh_job_add_statistics(gpuenh_job *job, const void *data, int64_t bytes);

/* What such a job made, if not pixels: bytes for the same release, which last as long as it. */
int gpuenh_job_statistics(gpuenh_job *job, const void **data, int64_t *bytes);

#ifdef __cplusplus
}
#endif

#endif
