/* Reading and setting deadlines, for every command that takes one. They reach the log as absolute
 * times, so that a replay means the same whenever it runs. */
#pragma once

#include "dataplane/command/call.h"

enum time_form {
    TIME_IN_SECONDS,
    TIME_IN_MS,
    TIME_AT_SECONDS,
    TIME_AT_MS,
};

static inline bool time_form_is_relative(enum time_form form)
{
    return form == TIME_IN_SECONDS || form == TIME_IN_MS;
}

static inline bool time_form_is_seconds(enum time_form form)
{
    return form == TIME_IN_SECONDS || form == TIME_AT_SECONDS;
}

/* Defines the handler for one of four commands that differ only in their form of time. */
#define TIME_HANDLER(name, function, form) \
    static void name(struct call *call)    \
    {                                      \
        function(call, form);              \
    }

/* Reads an argument as Unix time in ms. False, having replied, if it is no integer or overflows. */
bool deadline_parse(struct call *call, size_t position, enum time_form form, int64_t *deadline_ms);

/* The same, for commands that refuse an argument of zero or less. */
bool deadline_parse_positive(struct call *call, size_t position, enum time_form form,
                             int64_t *deadline_ms);

/* What expire-jitter says for the key in the first argument. The two above apply it. */
int64_t deadline_jitter_percent(const struct call *call);

/* A time from now, longer at random by up to `percent`. It overflows no more than it did. */
int64_t deadline_lengthen(struct call *call, int64_t life_ms, int64_t percent);

/* NX, XX, GT and LT, for a key's deadline or a field's. */
enum deadline_condition {
    IF_NO_DEADLINE = 1 << 0,
    IF_ANY_DEADLINE = 1 << 1,
    IF_LATER = 1 << 2,
    IF_EARLIER = 1 << 3,
};

/* Zero if it names none. */
unsigned deadline_condition_named(struct slice option);
bool deadline_conditions_hold(unsigned conditions, int64_t old_ms, int64_t new_ms);

/* Sets an existing key's deadline, or deletes the key if that has come. Announces and logs it. */
void deadline_set(struct call *call, struct key *key, int64_t deadline_ms);

/* Removes an existing key's deadline. False if it had none. */
bool deadline_remove(struct call *call, struct key *key);
