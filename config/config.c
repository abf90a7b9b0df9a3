#include "config/config.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "config/hint.h"
#include "config/ini.h"
#include "config/presets.h"

/* Far more than 32 stages need. They bound the work that a file in the spool can cause. */
enum { MOST_HEADINGS = 256, MOST_SETTINGS = 2048 };

enum { LAYER_STEP = 2 }; /* leaves room for a preset below each */

struct ge_config {
    struct ge_entry *entry; /* in the order given, so layers never decrease */
    int count;
    int layer;
    bool assigning; /* the last layer came from ge_config_set(), and takes more */
    struct ge_arena arena;
};

static const char *keep(struct ge_config *config, const char *text)
{
    return text ? ge_arena_text(&config->arena, text) : NULL;
}

/* Fails also if one of the entry's strings could not be allocated. */
static int append(struct ge_config *config, struct ge_entry entry, struct ge_error *err)
{
    struct ge_entry *grown =
        config->arena.failed ? NULL : ge_grow(config->entry, config->count, sizeof *grown);
    if (!grown)
        return ge_fail_memory(err);
    config->entry = grown;
    config->entry[config->count++] = entry;
    return 0;
}

struct ge_config *ge_config_new(const struct ge_config *base)
{
    struct ge_config *config = calloc(1, sizeof *config);
    if (!config || !base)
        return config;
    config->layer = base->layer;
    for (int i = 0; i < base->count; i++) {
        struct ge_entry entry = base->entry[i];
        bool same_origin = i > 0 && entry.origin == base->entry[i - 1].origin;
        entry.origin = same_origin ? config->entry[i - 1].origin : keep(config, entry.origin);
        entry.section = keep(config, entry.section);
        entry.key = keep(config, entry.key);
        entry.value = keep(config, entry.value);
        struct ge_error err;
        if (append(config, entry, &err)) {
            ge_config_free(config);
            return NULL;
        }
    }
    return config;
}

void ge_config_free(struct ge_config *config)
{
    if (!config)
        return;
    ge_arena_free(&config->arena);
    free(config->entry);
    free(config);
}

void *ge_config_alloc(struct ge_config *config, size_t size)
{
    return ge_arena_alloc(&config->arena, size);
}

static int check_ascii(const char *name, struct ge_error *err)
{
    char odd[GE_ODD_NOTE_SIZE];
    if (name && ge_span_odd_character(ge_span_of(name), odd))
        return ge_fail(err, GE_ERR_SETTING, "'%.60s' is not a name; %s", name, odd);
    return 0;
}

/* Fills in the entry's names and value. `key` is NULL for a heading. */
static int fill_entry(struct ge_config *config, struct ge_entry *entry, struct ge_span section,
                      const struct ge_span *key, struct ge_span value, struct ge_error *err)
{
    char *name = ge_span_unquote(section, &config->arena);
    char *lower_key = key ? ge_span_unquote(*key, &config->arena) : NULL;
    entry->value = key ? ge_span_unquote(value, &config->arena) : NULL;
    if (!name || (key && (!lower_key || !entry->value)))
        return ge_fail_memory(err);
    if (check_ascii(lower_key, err) || check_ascii(name, err))
        return GE_ERR_SETTING;
    if (!ge_section_normalize(name))
        return ge_fail(err, GE_ERR_SETTING,
                       "[%.*s] is not a section's name; use letters, digits, _ and -, as in "
                       "[wallis] or [wallis:fine]",
                       GE_SPAN_SHOWN(section));
    if (key)
        ge_to_lower(lower_key);
    entry->section = name;
    entry->key = lower_key;
    entry->layer = config->layer;
    return 0;
}

struct file_layer {
    struct ge_config *config;
    const char *name;
    enum ge_trust trust;
    bool is_preset;
    int first, headings, settings;
};

static int check_heading(struct file_layer *file, const struct ge_entry *entry,
                         struct ge_error *err)
{
    const struct ge_section *section = ge_section_find(entry->section);
    if (section && section->trust > file->trust)
        return ge_fail(err, GE_ERR_SETTING,
                       "a file in the spool may not set [%s]; that belongs in the daemon's file",
                       section->name);
    if (++file->headings > MOST_HEADINGS)
        return ge_fail(err, GE_ERR_SETTING, "the limit is %d sections a file; remove unused ones",
                       MOST_HEADINGS);
    return 0;
}

static int check_setting(struct file_layer *file, const struct ge_entry *entry,
                         struct ge_error *err)
{
    if (++file->settings > MOST_SETTINGS)
        return ge_fail(err, GE_ERR_SETTING, "the limit is %d keys a file; remove unused ones",
                       MOST_SETTINGS);
    for (int i = file->first; i < file->config->count; i++) {
        const struct ge_entry *other = &file->config->entry[i];
        if (other->key && strcmp(other->key, entry->key) == 0 &&
            strcmp(other->section, entry->section) == 0)
            return ge_fail(err, GE_ERR_SETTING, "%s.%s is already set on line %d; keep one of them",
                           entry->section, entry->key, other->line);
    }
    return 0;
}

static int add_line(void *user, const struct ge_ini_line *line, struct ge_error *err)
{
    struct file_layer *file = user;
    if (check_ascii(line->key, err))
        return GE_ERR_SETTING;
    if (line->key && !file->headings)
        return ge_fail(err, GE_ERR_SETTING,
                       "'%.60s' comes before any section; put a heading such as [job] above it",
                       line->key);
    struct ge_entry entry = {
        .origin = file->name, .line = line->number, .of_preset = file->is_preset};
    struct ge_span key = ge_span_of(line->key ? line->key : "");
    int status =
        fill_entry(file->config, &entry, line->section, line->key ? &key : NULL, line->value, err);
    if (!status)
        status = entry.key ? check_setting(file, &entry, err) : check_heading(file, &entry, err);
    return status ? status : append(file->config, entry, err);
}

/* Moves the entries from `first` on to just before the current layer's, and drops those of any
 * earlier preset. */
static int insert_preset(struct ge_config *config, int first, struct ge_error *err)
{
    /* Twice the count is all the room that ge_grow() relies on. */
    struct ge_entry *sorted = malloc(2 * (size_t)config->count * sizeof *sorted), *to = sorted;
    if (!sorted)
        return ge_fail_memory(err);
    int at = 0;
    for (; config->entry[at].layer < config->layer; at++)
        if (!config->entry[at].of_preset)
            *to++ = config->entry[at];
    to = mempcpy(to, config->entry + first, (size_t)(config->count - first) * sizeof *to);
    to = mempcpy(to, config->entry + at, (size_t)(first - at) * sizeof *to);
    free(config->entry);
    config->entry = sorted;
    config->count = (int)(to - sorted);
    return 0;
}

/* Acts on job.preset, if it is among the entries from `first` on. A name that is no preset's is
 * refused when it is bound. */
static int take_preset(struct ge_config *config, int first, struct ge_error *err)
{
    const struct ge_entry *entry = ge_config_find(config, "job", "preset");
    if (!entry || entry < config->entry + first)
        return 0;
    const char *text = ge_preset_text(entry->value);
    char name[40];
    snprintf(name, sizeof name, "preset %s", entry->value);
    struct file_layer file = {config, keep(config, name), GE_TRUST_JOB, true,
                              .first = config->count};
    config->layer--;
    int status = text ? ge_ini_parse(text, strlen(text), name, add_line, &file, err) : 0;
    config->layer++;
    return status ? status : insert_preset(config, file.first, err);
}

int ge_config_parse(struct ge_config *config, const void *bytes, size_t size, const char *name,
                    enum ge_trust trust, struct ge_error *err)
{
    if (size > GE_MAX_CONFIG_BYTES)
        return ge_fail(err, GE_ERR_SETTING,
                       "%s: larger than the limit of 1 MiB for settings; is it the right file?",
                       name);
    config->layer += LAYER_STEP;
    config->assigning = config->arena.failed = false;
    struct file_layer file = {config, keep(config, name), trust, .first = config->count};
    int status = ge_ini_parse(bytes, size, name, add_line, &file, err);
    if (status || (status = take_preset(config, file.first, err)))
        config->count = file.first;
    return status;
}

int ge_config_read(struct ge_config *config, int fd, const char *name, enum ge_trust trust,
                   struct ge_error *err)
{
    struct ge_text text = {0};
    /* The parser has the message for a file that is too large. */
    int status = ge_read_all(fd, GE_MAX_CONFIG_BYTES, &text) == 0 || errno == EFBIG
                     ? ge_config_parse(config, text.data, text.length, name, trust, err)
                     : ge_fail_errno(err, errno == EISDIR ? GE_ERR_NOINPUT : GE_ERR_IO,
                                     "%s: cannot read these settings", name);
    free(text.data);
    return status;
}

int ge_config_load(struct ge_config *config, const char *path, struct ge_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot open these settings", path);
    int status = ge_config_read(config, fd, path, GE_TRUST_ADMIN, err);
    close(fd);
    return status;
}

int ge_config_assign(struct ge_config *config, const char *origin, const char *name,
                     const char *value, struct ge_error *err)
{
    const char *end = name + strcspn(name, "="), *dot = memchr(name, '.', (size_t)(end - name));
    if (!dot || !value)
        return ge_fail(err, GE_ERR_USAGE, "%s %.60s: write SECTION.KEY=VALUE, as in nlm.h=2%%",
                       origin, name);
    if (strpbrk(value, "\r\n"))
        return ge_fail(err, GE_ERR_SETTING, "%s: %.*s has a line break; give it on one line",
                       origin, GE_SPAN_SHOWN(((struct ge_span){name, end})));
    config->layer += config->assigning ? 0 : LAYER_STEP;
    config->assigning = true;
    config->arena.failed = false;
    struct ge_entry entry = {.origin = keep(config, origin)};
    int status = fill_entry(config, &entry, (struct ge_span){name, dot},
                            &(struct ge_span){dot + 1, end}, ge_span_of(value), err);
    if (status)
        return ge_entry_blame(&entry, err);
    int first = config->count;
    if ((status = append(config, entry, err)) || (status = take_preset(config, first, err)))
        config->count = first;
    return status;
}

int ge_config_set(struct ge_config *config, const char *assignment, struct ge_error *err)
{
    const char *equals = strchr(assignment, '=');
    return ge_config_assign(config, "-s", assignment, equals ? equals + 1 : NULL, err);
}

const struct ge_entry *ge_config_entries(const struct ge_config *config, int *count)
{
    *count = config->count;
    return config->entry;
}

int ge_entry_blame(const struct ge_entry *entry, struct ge_error *err)
{
    if (entry && err->status == GE_ERR_SETTING && entry->line)
        ge_error_set(err, GE_ERR_SETTING, "%s:%d: %s", entry->origin, entry->line, err->text);
    else if (entry && err->status == GE_ERR_SETTING)
        ge_error_set(err, GE_ERR_SETTING, "%s: %s", entry->origin, err->text);
    return (int)err->status;
}

/* An entry's precedence for `section`, or -1 if it does not apply. A later layer ranks higher,
 * and within a layer [wallis:fine] ranks above [wallis]. */
static int precedence(const struct ge_entry *entry, const char *section)
{
    size_t length = strlen(entry->section);
    if (!entry->key || strncmp(entry->section, section, length) != 0 ||
        (section[length] && section[length] != ':'))
        return -1;
    return 2 * entry->layer + !section[length];
}

const struct ge_entry *ge_config_find(const struct ge_config *config, const char *section,
                                      const char *key)
{
    const struct ge_entry *found = NULL;
    int highest = 0;
    for (int i = 0; i < config->count; i++) {
        const struct ge_entry *entry = &config->entry[i];
        int rank = precedence(entry, section);
        if (rank >= highest && (!key || strcmp(entry->key, key) == 0)) {
            found = entry;
            highest = rank;
        }
    }
    return found;
}

static int refuse_key(const struct ge_entry *entry, const struct ge_param *params,
                      struct ge_error *err)
{
    for (const struct ge_section *other = ge_sections; other->name; other++)
        if (ge_param_find(other->params, entry->key))
            return ge_fail(err, GE_ERR_SETTING, "[%s] has no key '%s'; it belongs in [%s]",
                           entry->section, entry->key, other->name);
    struct ge_hint hint = {.typed = entry->key};
    for (; params && params->name; params++)
        ge_hint_offer(&hint, params->name);
    return ge_fail(err, GE_ERR_SETTING, "[%s] has no key '%.60s'; %s", entry->section, entry->key,
                   ge_hint_text(&hint));
}

int ge_config_bind_entry(struct ge_config *config, const struct ge_entry *entry,
                         const struct ge_param *params, void *values, struct ge_error *err)
{
    const struct ge_param *param = ge_param_find(params, entry->key);
    int status =
        param ? ge_param_parse(param, entry->section, entry->value, values, &config->arena, err)
              : refuse_key(entry, params, err);
    return status ? ge_entry_blame(entry, err) : 0;
}

int ge_config_bind(struct ge_config *config, const char *section, const struct ge_param *params,
                   void *values, struct ge_error *err)
{
    int status = 0;
    for (const struct ge_param *param = params; param && param->name && !status; param++)
        status = ge_param_parse(param, section, param->def, values, &config->arena, err);

    /* Lowest precedence first: the highest remains, and those it overrides are checked too. */
    for (int first = 0, end = 0; first < config->count && !status; first = end) {
        int layer = config->entry[first].layer;
        while (end < config->count && config->entry[end].layer == layer)
            end++;
        for (int rank = 2 * layer; rank <= 2 * layer + 1; rank++)
            for (int i = first; i < end && !status; i++)
                if (precedence(&config->entry[i], section) == rank)
                    status = ge_config_bind_entry(config, &config->entry[i], params, values, err);
    }
    return status;
}
