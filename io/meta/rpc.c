/* Rational polynomial camera models, in the spellings of their vendors. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "io/meta/parse.h"
#include "io/meta/xml.h"

enum { ERRORS = 2, LINE_OFFSET = 2, SAMPLE_OFFSET = 3, SCALARS = 12, TERMS = 20 };

/* In the order of the TIFF tag. The last four are polynomials. */
static const struct {
    const char *name, *rpb_name;
} fields[] = {
    {"ERR_BIAS", "errBias"},           {"ERR_RAND", "errRand"},
    {"LINE_OFF", "lineOffset"},        {"SAMP_OFF", "sampOffset"},
    {"LAT_OFF", "latOffset"},          {"LONG_OFF", "longOffset"},
    {"HEIGHT_OFF", "heightOffset"},    {"LINE_SCALE", "lineScale"},
    {"SAMP_SCALE", "sampScale"},       {"LAT_SCALE", "latScale"},
    {"LONG_SCALE", "longScale"},       {"HEIGHT_SCALE", "heightScale"},
    {"LINE_NUM_COEFF", "lineNumCoef"}, {"LINE_DEN_COEFF", "lineDenCoef"},
    {"SAMP_NUM_COEFF", "sampNumCoef"}, {"SAMP_DEN_COEFF", "sampDenCoef"},
};

struct model {
    double values[GE_RPC_COUNT];
    bool known[GE_RPC_COUNT];
};

/* `name` is a field's, or that of one term, such as LINE_NUM_COEFF_7. Others are ignored. */
static void set_field(struct model *model, const char *name, const char *value)
{
    for (int i = 0; i < GE_COUNT(fields); i++) {
        int first = i < SCALARS ? i : SCALARS + (i - SCALARS) * TERMS;
        int count = i < SCALARS ? 1 : TERMS;
        size_t length = strlen(fields[i].name);
        if (i >= SCALARS && !strncasecmp(name, fields[i].name, length) && name[length] == '_') {
            long term = strtol(name + length + 1, NULL, 10);
            if (term < 1 || term > TERMS)
                return;
            first += (int)term - 1;
            count = 1;
        } else if (strcasecmp(name, fields[i].name) != 0 &&
                   strcasecmp(name, fields[i].rpb_name) != 0) {
            continue;
        }
        count = ge_parse_reals(value, model->values + first, count);
        memset(model->known + first, true, (size_t)count);
        return;
    }
}

static bool adopt(struct ge_meta *meta, struct model *model)
{
    for (int i = 0; i < GE_RPC_COUNT; i++) {
        if (!model->known[i] && i >= ERRORS)
            return false;
        if (!model->known[i])
            model->values[i] = -1; /* the tag's "unknown" */
    }
    meta->geo.rpc = ge_heap_copy(meta->heap, model->values, sizeof model->values);
    return true;
}

void ge_rpc_from_items(struct ge_meta *meta)
{
    struct model model = {0};
    for (int i = 0; i < GE_COUNT(fields); i++)
        set_field(&model, fields[i].name, ge_item_find(meta->items, "RPC", fields[i].name));
    adopt(meta, &model);
}

/* Entries are "name = value;", "name = (values);" or "NAME: value unit". */
bool ge_parse_rpc_text(struct ge_meta *meta, const char *text)
{
    static const char separators[] = " \t\r\n;:=(";
    const char *list = strrchr(text, '(');
    if (list && !strchr(list, ')')) /* cut off, perhaps before the last term's exponent */
        return false;
    struct model model = {0};
    for (text += strspn(text, separators); *text;) {
        char word[32];
        size_t length = strcspn(text, separators);
        snprintf(word, sizeof word, "%.*s", (int)GE_MIN(length, sizeof word - 1), text);
        text += length;
        text += strspn(text, separators);
        set_field(&model, word, text);
    }
    return adopt(meta, &model);
}

static void set_children(struct model *model, const struct ge_xml *element)
{
    for (const struct ge_xml *child = element ? element->child : NULL; child; child = child->next)
        set_field(model, child->name, child->text);
}

bool ge_parse_rpc_xml(struct ge_meta *meta, const char *text, double column, double row)
{
    struct ge_xml_document document;
    if (!ge_xml_parse(&document, text, meta->heap))
        return false;
    struct model model = {0};
    const struct ge_xml *global = ge_xml_descendant(document.root, "Global_RFM");
    const struct ge_xml *validity = ge_xml_child(global, "RFM_Validity");
    set_children(&model, ge_xml_child(global, "Inverse_Model"));
    set_children(&model, ge_xml_child(global, "GroundtoImage_Values"));
    set_children(&model, validity);

    /* Pleiades and SPOT count pixels from 1; Pleiades Neo, like the tag, from 0. */
    int first = ge_xml_child(global, "GroundtoImage_Values") ? 0 : 1;
    model.values[LINE_OFFSET] -= first + row;
    model.values[SAMPLE_OFFSET] -= first + column;
    ge_xml_free(&document);
    return adopt(meta, &model);
}

bool ge_parse_tile_size(struct ge_meta *meta, const char *text, double size[2])
{
    struct ge_xml_document document;
    if (!ge_xml_parse(&document, text, meta->heap))
        return false;
    const struct ge_xml *tiles = ge_xml_descendant(document.root, "NTILES_SIZE");
    bool found = ge_parse_reals(ge_xml_attribute(tiles, "ncols", NULL), &size[0], 1) &&
                 ge_parse_reals(ge_xml_attribute(tiles, "nrows", NULL), &size[1], 1);
    ge_xml_free(&document);
    return found;
}
