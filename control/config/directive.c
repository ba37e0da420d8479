#include "control/config/directive.h"

#include <assert.h>
#include <ctype.h>
#include <sodium.h>

#include "base/log.h"

extern const struct directive network_directives[], server_directives[], data_directives[];
extern const struct directive aof_directives[], eviction_directives[];
extern const struct directive cache_directives[];

extern const struct directive replication_directives[], cluster_directives[];
extern const struct directive guard_directives[], foreign_directives[], saving_directives[];

static const struct directive *const groups[] = {
    network_directives, server_directives, saving_directives, eviction_directives,
    aof_directives,     data_directives,   cache_directives,  replication_directives,
    cluster_directives, guard_directives,  foreign_directives};

const struct directive *directives[DIRECTIVE_LIMIT + 1];

__attribute__((constructor)) static void gather(void)
{
    size_t count = 0;
    for (size_t i = 0; i < LENGTH(groups); i++) {
        for (const struct directive *row = groups[i]; row->name; row++) {
            assert(count < DIRECTIVE_LIMIT && !directive_find(slice_of(row->name)));
            directives[count++] = row;
        }
    }
}

size_t directive_number(const struct directive *directive)
{
    size_t number = 0;
    while (directives[number] != directive)
        number++;
    return number;
}

const struct directive *directive_find(struct slice name)
{
    DIRECTIVE_EACH (directive) {
        if (slice_is(name, directive->name) ||
            (directive->alias && slice_is(name, directive->alias)))
            return directive;
    }
    return NULL;
}

enum { NAME_LIMIT = 64 };

/* Levenshtein's, for a name of under NAME_LIMIT bytes. */
static size_t edit_distance(struct slice name, const char *other)
{
    size_t row[NAME_LIMIT];
    for (size_t i = 0; i <= name.size; i++)
        row[i] = i;
    for (; *other; other++) {
        size_t diagonal = row[0]++;
        for (size_t i = 1; i <= name.size; i++) {
            size_t replacing = diagonal + (tolower((unsigned char)name.data[i - 1]) != *other);
            diagonal = row[i];
            row[i] = LESSER(replacing, LESSER(row[i], row[i - 1]) + 1);
        }
    }
    return row[name.size];
}

const struct directive *directive_nearest(struct slice name)
{
    const struct directive *nearest = NULL;
    size_t least = name.size / 2 + 1;
    DIRECTIVE_EACH (directive) {
        const char *names[] = {directive->name, directive->alias};
        for (size_t i = 0; name.size < NAME_LIMIT && i < LENGTH(names) && names[i]; i++) {
            size_t distance = edit_distance(name, names[i]);
            if (distance < least) {
                least = distance;
                nearest = directive;
            }
        }
    }
    return nearest;
}

/* The data plane is told only a hash. */
static void derive_password(struct config *config)
{
    struct password *password = &config->settings.password;
    password->serial++;
    password->is_set = config->requirepass[0] != '\0';
    crypto_hash_sha256(password->sha256, (const uint8_t *)config->requirepass,
                       strlen(config->requirepass));
}

static size_t field_offset(const struct directive *directive)
{
    if (directive->flags & (NO_EFFECT | REFUSED))
        return offsetof(struct config, without_effect) +
               directive_number(directive) * UNUSED_VALUE_BYTES;
    return directive->offset;
}

bool directive_set(const struct directive *directive, struct config *config, struct slice value,
                   struct buffer *why)
{
    if (memchr(value.data, '\0', value.size)) {
        buffer_printf(why, "argument must not contain a NUL byte");
        return false;
    }
    struct buffer copy = {0};
    buffer_printf(&copy, "%.*s", (int)value.size, value.data);
    bool set = directive->syntax->parse(directive, copy.data,
                                        (char *)config + field_offset(directive), why);
    buffer_free(&copy);
    config->given[directive_number(directive)] = true;
    if (directive->offset == offsetof(struct config, requirepass))
        derive_password(config);
    return set;
}

void directive_warn_if_without_effect(const struct directive *directive)
{
    if (directive->flags & NO_EFFECT)
        log_warning("%s has no effect. %s", directive->name, directive->help);
}

void directive_format(const struct directive *directive, const struct config *config,
                      struct buffer *out)
{
    directive->syntax->format(directive, (const char *)config + field_offset(directive), out);
}

bool directive_was_given(const struct config *config, const char *name)
{
    return config->given[directive_number(directive_find(slice_of(name)))];
}

void directive_forget_given(struct config *config, const char *name)
{
    config->given[directive_number(directive_find(slice_of(name)))] = false;
}
