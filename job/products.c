#include "job/products.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/url.h"
#include "io/remote/upload.h"
#include "io/stale.h"
#include "job/speedlog.h"

struct ge_path ge_product_path(const char *result, enum ge_product product)
{
    const char *const endings[] = {ge_extension(result), ".preview.png", ".json"};
    return ge_path_of("%.*s%s", ge_stem_length(result), result, endings[product]);
}

int ge_products_stage(struct ge_products *products, const struct ge_outcome *outcome,
                      struct ge_error *err)
{
    const struct ge_staging *staging = products->staging;
    const struct ge_text *quicklook = &outcome->result->quicklook;
    struct ge_text report = {0};
    bool failed =
        (quicklook->length && staging->write(products->context, GE_QUICKLOOK, quicklook, err)) ||
        (*products->report.text && (ge_report_format(outcome, &report, err) ||
                                    staging->write(products->context, GE_REPORT, &report, err))) ||
        ge_speedlog_format(outcome, &products->rows, err);
    free(report.data);
    return failed ? (int)err->status : 0;
}

static void clear_sidecars(const struct ge_products *products, const struct ge_source *source,
                           struct ge_warnings *warnings)
{
    const char *path = products->result.text;
    if (ge_is_url(path)) {
        ge_upload_clear_sidecars(path, products->replaces, warnings);
        return;
    }
    int folder = open(ge_folder_of(path).text, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return;
    ge_clear_stale_sidecars(folder, ge_base_name(path), products->replaces, source, warnings);
    close(folder);
}

int ge_products_publish(const struct ge_products *products, const struct ge_source *source,
                        struct ge_warnings *warnings, struct ge_error *err)
{
    const struct ge_staging *staging = products->staging;
    if ((products->quicklook_first && staging->publish(products->context, GE_QUICKLOOK, err)) ||
        staging->publish(products->context, GE_RESULT, err))
        return (int)err->status;
    clear_sidecars(products, source, warnings);
    return products->quicklook_first ? 0 : staging->publish(products->context, GE_QUICKLOOK, err);
}

int ge_products_finish(const struct ge_products *products, bool resumed, struct ge_error *err)
{
    if (*products->report.text && products->staging->publish(products->context, GE_REPORT, err))
        return (int)err->status;
    const char *log = products->log.text;
    if (!*log)
        return 0;
    const char *result = products->result.text;
    if (ge_same_path(log, result) ||
        ge_same_path(log, ge_product_path(result, GE_QUICKLOOK).text) ||
        ge_same_path(log, products->report.text))
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: is a result of this job; give log.csv another name", log);
    return resumed ? ge_speedlog_complete(log, products->rows.data, err)
                   : ge_speedlog_append(log, products->rows.data, err);
}
