/* One row for each directive. It feeds the file and command-line parsers, CONFIG and --help. */
#pragma once

#include "control/config/config.h"
#include "control/config/value.h"

enum directive_flag {
    LIVE = 1 << 0,   /* CONFIG SET may change it. */
    SECRET = 1 << 1, /* Its value stays out of the log. */
    /* Redis's, and accepted so that its files and clients work. Its help says why it does nothing,
     * and it needs no field. */
    NO_EFFECT = 1 << 2,
    /* Redis's, and too important to pass over: only its initial value is accepted. */
    REFUSED = 1 << 3,
};

struct directive {
    const char *name;
    const struct value_syntax *syntax;
    size_t offset, size; /* Of its field in struct config. */
    const char *initial; /* NULL if config_finish() works the default out. */
    unsigned flags;
    const char *help;
    int64_t least, most;
    const char *const *choices;
    const char *alias; /* Another name that Redis knows it by. */
};

/* For writing rows. Each group of them has a file, and ends in a row with no name. */
#define FIELD(name) offsetof(struct config, name), sizeof(((struct config *)0)->name)
#define SETTING(name) FIELD(settings.name)
#define NO_FIELD 0, UNUSED_VALUE_BYTES
#define CHOICES(...)                 \
    .choices = (const char *const[]) \
    {                                \
        __VA_ARGS__, NULL            \
    }

/* Every group's rows, up to NULL. */
extern const struct directive *directives[];

#define DIRECTIVE_EACH(directive)                                            \
    for (const struct directive **next_##directive = directives, *directive; \
         (directive = *next_##directive++);)

/* Its place among them. */
size_t directive_number(const struct directive *directive);

/* By its name in any letter case, or NULL. */
const struct directive *directive_find(struct slice name);

/* The one that a misspelt name is closest to, or NULL if none is close. */
const struct directive *directive_nearest(struct slice name);

/* False, with the reason appended to `why`, if the value won't do. The field may then be spoilt. */
bool directive_set(const struct directive *directive, struct config *config, struct slice value,
                   struct buffer *why);

/* Call it once CONFIG SET has set the directive. */
void directive_warn_if_without_effect(const struct directive *directive);

void directive_format(const struct directive *directive, const struct config *config,
                      struct buffer *out);

bool directive_was_given(const struct config *config, const char *name);

/* For a value that asks for the default to be worked out, so that CONFIG REWRITE won't pin it. */
void directive_forget_given(struct config *config, const char *name);
