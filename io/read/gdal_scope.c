#include "io/read/gdal_scope.h"

#include "base/fork.h"

static _Thread_local bool inside;

void ge_gdal_enter(struct ge_gdal_scope *scope)
{
    static const char *const options[][2] = {
        {"GDAL_NUM_THREADS", "1"}, /* chunks are already read in parallel */
        {"GDAL_ERROR_ON_LIBJPEG_WARNING", "YES"},
        {"CPL_ENABLE_USERFAULTFD", "NO"}, /* its thread would be in no view */
    };
    const struct ge_gdal *gdal = ge_gdal();
    scope->outermost = !inside;
    if (inside)
        return;
    inside = true;
    ge_fork_hold();
    scope->error_level = gdal->CPLGetLastErrorType();
    scope->error_code = gdal->CPLGetLastErrorNo();
    scope->error_text = gdal->CPLStrdup(gdal->CPLGetLastErrorMsg());
    scope->options = gdal->CPLGetThreadLocalConfigOptions();
    for (int i = 0; i < GE_COUNT(options); i++)
        gdal->CPLSetThreadLocalConfigOption(options[i][0], options[i][1]);
    gdal->CPLPushErrorHandlerEx(ge_gdal_ignore, NULL);
}

void ge_gdal_leave(struct ge_gdal_scope *scope)
{
    const struct ge_gdal *gdal = ge_gdal();
    if (!scope->outermost)
        return;
    gdal->CPLPopErrorHandler();
    gdal->CPLSetThreadLocalConfigOptions(scope->options);
    gdal->CSLDestroy(scope->options);
    gdal->CPLErrorSetState(scope->error_level, scope->error_code, scope->error_text);
    gdal->VSIFree(scope->error_text);
    ge_fork_allow();
    inside = false;
}
