/* The parameter tables as JSON, for the tuning page and the library. NULL is a failed allocation.
 */
#ifndef GE_JOB_DESCRIBE_H
#define GE_JOB_DESCRIBE_H

#include "base/json.h"
#include "kernels/stage.h"

/* A string. Frees the text. */
json_t *ge_json_take_text(struct ge_text *text);

json_t *ge_describe_param(const struct ge_param *param);
json_t *ge_describe_params(const struct ge_param *params);

/* An array, of the stages up to a NULL. */
json_t *ge_describe_stages(const struct ge_stage *const *stages);

#endif
