#include "dataplane/command/hash/options.h"

#define ERROR_FIELDS_TWICE "ERR FIELDS keyword specified multiple times"
#define ERROR_NO_FIELDS "ERR missing FIELDS argument"

bool field_options_parse_bare(struct call *call, struct named_fields *named)
{
    int64_t count;
    if (!slice_is(call->args[2], "fields"))
        return call_fail(call,
                         "ERR Mandatory argument FIELDS is missing or not at the right position");
    if (!call_count(call, 3, 1, "ERR Number of fields must be a positive integer", &count))
        return false;
    *named = (struct named_fields){4, (size_t)count, 1};
    return named->count == call->count - 4 ||
           call_fail(call, "ERR The `numfields` parameter must match the number of arguments");
}

static bool parse_deadline(struct call *call, size_t position, enum time_form form,
                           struct field_options *options)
{
    int64_t given;
    if (!call_integer(call, position, &given))
        return false;
    if (given < 0)
        return call_fail(call, "ERR invalid expire time, must be >= 0");
    int64_t unit_ms = time_form_is_seconds(form) ? 1000 : 1,
            base_ms = time_form_is_relative(form) ? call_now_ms(call) : 0;
    /* Valkey's logs may go further. */
    if (given > (FIELD_DEADLINE_LIMIT_MS - base_ms) / unit_ms && !call->access.ignores_deadlines)
        return call_fail(call, "ERR invalid expire time in '%s' command", call->command->name);
    options->timing = TIMING_SET;
    int64_t ms = LESSER(given, (FIELD_DEADLINE_LIMIT_MS - base_ms) / unit_ms) * unit_ms;
    if (time_form_is_relative(form))
        ms = deadline_lengthen(call, ms, deadline_jitter_percent(call));
    options->deadline_ms = LESSER(base_ms + ms, FIELD_DEADLINE_LIMIT_MS);
    return true;
}

/* From FIELDS, which has an argument after it, to the last that belongs to it. */
static bool parse_named(struct call *call, size_t *position, size_t step, const char *complaint,
                        struct named_fields *named)
{
    int64_t count;
    if (!number_parse_integer(call->args[*position + 1], &count) || count < 1 || count > INT32_MAX)
        return call_fail(call, "%s", complaint);
    *named = (struct named_fields){*position + 2, (size_t)count, step};
    *position = fields_position(*named, named->count) - 1;
    return *position < call->count || call_fail(call, "ERR wrong number of arguments");
}

static bool reject_unknown(struct call *call, struct slice option)
{
    return call_fail(call, "ERR unknown argument: %.*s", SLICE_PRINT(option, 512));
}

bool field_options_parse_hexpire(struct call *call, enum time_form form,
                                 struct field_options *options)
{
    *options = (struct field_options){0};
    if (!parse_deadline(call, 2, form, options))
        return false;
    for (size_t position = 3; position < call->count; position++) {
        struct slice option = call->args[position];
        unsigned condition = deadline_condition_named(option);
        options->condition |= condition;
        if (condition)
            continue;
        if (!slice_is(option, "fields"))
            return reject_unknown(call, option);
        if (options->named.count > 0)
            return call_fail(call, ERROR_FIELDS_TWICE);
        if (position + 2 >= call->count)
            return call_fail(call, "ERR FIELDS requires at least numfields and one field argument");
        if (!parse_named(call, &position, 1, "ERR Parameter `numFields` should be greater than 0",
                         &options->named))
            return false;
    }
    if (options->named.count == 0)
        return call_fail(call, ERROR_NO_FIELDS);
    return __builtin_popcount(options->condition) <= 1 ||
           call_fail(call, "ERR Multiple condition flags specified");
}

static bool names_time_form(struct slice option, enum time_form *form)
{
    static const char *const names[] = {[TIME_IN_SECONDS] = "ex",
                                        [TIME_IN_MS] = "px",
                                        [TIME_AT_SECONDS] = "exat",
                                        [TIME_AT_MS] = "pxat"};
    for (*form = 0; *form < LENGTH(names); ++*form) {
        if (slice_is(option, names[*form]))
            return true;
    }
    return false;
}

static bool parse_timing(struct call *call, size_t *position, bool sets,
                         struct field_options *options)
{
    enum time_form form;
    struct slice option = call->args[*position];
    bool has_time = names_time_form(option, &form);
    if (!has_time && !slice_is(option, sets ? "keepttl" : "persist"))
        return reject_unknown(call, option);
    if (options->timing != TIMING_UNSAID)
        return call_fail(call,
                         "ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified",
                         sets ? "KEEPTTL" : "PERSIST");
    if (!has_time) {
        options->timing = sets ? TIMING_KEEP : TIMING_REMOVE;
        return true;
    }
    if (++*position == call->count)
        return call_fail(call, "ERR missing expire time");
    return parse_deadline(call, *position, form, options);
}

static bool parse_access_option(struct call *call, size_t *position, bool sets,
                                struct field_options *options)
{
    struct slice option = call->args[*position];
    if (slice_is(option, "fields")) {
        if (options->named.count > 0)
            return call_fail(call, ERROR_FIELDS_TWICE);
        if (*position + 1 == call->count) {
            call_reject_arity(call);
            return false;
        }
        return parse_named(call, position, sets ? 2 : 1, "ERR invalid number of fields",
                           &options->named);
    }
    if (!sets || !(slice_is(option, "fnx") || slice_is(option, "fxx")))
        return parse_timing(call, position, sets, options);
    if (options->presence != PRESENCE_UNSAID)
        return call_fail(call, "ERR Only one of FXX or FNX arguments can be specified");
    options->presence = slice_is(option, "fnx") ? IF_NONE_EXISTS : IF_ALL_EXIST;
    return true;
}

static bool parse_access(struct call *call, bool sets, struct field_options *options)
{
    *options = (struct field_options){0};
    for (size_t position = 2; position < call->count; position++) {
        if (!parse_access_option(call, &position, sets, options))
            return false;
    }
    return options->named.count > 0 || call_fail(call, ERROR_NO_FIELDS);
}

bool field_options_parse_hgetex(struct call *call, struct field_options *options)
{
    return parse_access(call, false, options);
}

bool field_options_parse_hsetex(struct call *call, struct field_options *options)
{
    return parse_access(call, true, options);
}
