/* The arguments of the commands that take `FIELDS count field ...`. Each function is false, having
 * replied as Redis 8.8 does, if they are wrong. */
#pragma once

#include "dataplane/command/deadline.h"
#include "dataplane/command/hash/fields.h"

/* HSETEX's FNX and FXX. */
enum field_presence {
    PRESENCE_UNSAID,
    IF_NONE_EXISTS,
    IF_ALL_EXIST,
};

enum field_timing {
    TIMING_UNSAID,
    TIMING_SET,
    TIMING_KEEP,
    TIMING_REMOVE,
};

struct field_options {
    struct named_fields named;
    unsigned condition; /* One deadline_condition, or none. */
    enum field_presence presence;
    enum field_timing timing;
    int64_t deadline_ms; /* For TIMING_SET. Zero is then a time, long past. */
};

/* HTTL and the like, which have nothing between the key and FIELDS, nor after the fields. */
bool field_options_parse_bare(struct call *call, struct named_fields *named);

/* These take their options before or after the fields. */
bool field_options_parse_hexpire(struct call *call, enum time_form form,
                                 struct field_options *options);
bool field_options_parse_hgetex(struct call *call, struct field_options *options);
bool field_options_parse_hsetex(struct call *call, struct field_options *options);
