/* The commands for fields' deadlines: the HEXPIRE and HTTL families, HGETEX, HSETEX and HGETDEL.
 * The log gets only the fields that changed, with absolute times and no conditions. */
#include "dataplane/command/hash/options.h"

/* What HEXPIRE, HPERSIST and HTTL say of a field. */
enum outcome {
    FIELD_IS_MISSING = -2,
    FIELD_HAS_NO_DEADLINE = -1,
    FIELD_FAILS_CONDITION = 0,
    FIELD_WAS_CHANGED = 1,
    FIELD_WAS_DELETED = 2,
};

/* A command's pass over the fields that it names. It does one thing, to some of them. */
struct pass {
    struct call *call;
    struct key key;
    struct field_options options;
    bool deletes;
    struct buffer changed; /* Their names, as slices. */
};

/* False if it has replied or been postponed. */
static bool find_hash(struct pass *pass, struct call *call)
{
    *pass = (struct pass){.call = call, .key = call_key(call, 1)};
    return !call_postpone(call, 4 * call->count) && call_find(call, &pass->key, TYPE_HASH);
}

static void begin(struct pass *pass)
{
    /* A field lives through its deadline's millisecond, but one set to now goes at once. */
    int64_t deadline_ms = pass->options.deadline_ms;
    pass->deletes |=
        pass->options.timing == TIMING_SET &&
        (deadline_ms == 0 || keyspace_has_passed(&pass->call->access, deadline_ms - 1));
    fields_begin_write(pass->call, &pass->key, pass->options.named);
}

static bool find_field(struct pass *pass, size_t i, struct field *field)
{
    size_t position = fields_position(pass->options.named, i);
    call_pace(pass->call, 2 * members_search_work(pass->key.entry, pass->call->args[position]));
    return fields_find(pass->call, &pass->key, position, field);
}

static enum outcome change_field(struct pass *pass, struct field *field)
{
    const struct field_options *options = &pass->options;
    if (options->timing == TIMING_REMOVE && field->deadline_ms == NO_DEADLINE)
        return FIELD_HAS_NO_DEADLINE;
    if (!deadline_conditions_hold(options->condition, field->deadline_ms, options->deadline_ms))
        return FIELD_FAILS_CONDITION;
    buffer_append(&pass->changed, &field->name, sizeof field->name);
    if (pass->deletes) {
        hash_remove(&pass->call->access, &pass->key, field->name);
        return FIELD_WAS_DELETED;
    }
    hash_set_deadline(&pass->call->access, &pass->key, field, options->deadline_ms);
    return FIELD_WAS_CHANGED;
}

/* As HSET, since Redis's replay of HPERSIST loses a field whose old deadline has passed by then. */
static void log_persisted(struct pass *pass, const struct slice *names, size_t count)
{
    fields_begin_log(pass->call, &pass->key, count, NO_DEADLINE);
    for (size_t i = 0; pass->call->logging && i < count; i++) {
        struct field field;
        hash_find(pass->key.entry, names[i], &field);
        fields_log_value(pass->call, field.name, field.value, field.blob);
        call_pace(pass->call, members_search_work(pass->key.entry, field.name));
    }
}

static void log_changes(struct pass *pass)
{
    struct call *call = pass->call;
    const struct slice *names = (const void *)pass->changed.data;
    size_t count = pass->changed.size / sizeof *names;
    if (pass->options.timing == TIMING_REMOVE) {
        log_persisted(pass, names, count);
        return;
    }
    char text[INTEGER_TEXT_LIMIT];
    call_begin_effect(call, (pass->deletes ? 2 : 5) + count);
    call_effect_arg(call, pass->deletes ? SLICE("HDEL") : SLICE("HPEXPIREAT"));
    call_effect_arg(call, pass->key.name);
    if (!pass->deletes) {
        call_effect_arg(call, number_format_integer(text, pass->options.deadline_ms));
        call_effect_arg(call, SLICE("FIELDS"));
        call_effect_arg(call, number_format_unsigned(text, count));
    }
    for (size_t i = 0; call->logging && i < count; i++) {
        call_effect_arg(call, names[i]);
        call_pace(call, 1 + names[i].size / CACHE_LINE);
    }
}

static void finish(struct pass *pass)
{
    if (pass->changed.size == 0)
        return;
    log_changes(pass);
    call_changed(pass->call, &pass->key,
                 EVENT(HASH, pass->deletes                        ? "hdel"
                             : pass->options.timing == TIMING_SET ? "hexpire"
                                                                  : "hpersist"));
    buffer_free(&pass->changed);
}

static void change_and_reply_outcomes(struct pass *pass)
{
    begin(pass);
    reply_array(pass->call->reply, pass->options.named.count);
    for (size_t i = 0; i < pass->options.named.count; i++) {
        struct field field;
        reply_integer(pass->call->reply,
                      find_field(pass, i, &field) ? change_field(pass, &field) : FIELD_IS_MISSING);
    }
    finish(pass);
}

static void reply_values_and_change(struct pass *pass)
{
    begin(pass);
    reply_array(pass->call->reply, pass->options.named.count);
    for (size_t i = 0; i < pass->options.named.count; i++) {
        struct field field;
        bool found = find_field(pass, i, &field);
        fields_reply_value(pass->call, &field);
        if (found && (pass->deletes || pass->options.timing != TIMING_UNSAID))
            change_field(pass, &field);
    }
    finish(pass);
}

static void expire_by(struct call *call, enum time_form form)
{
    struct pass pass;
    if (find_hash(&pass, call) && field_options_parse_hexpire(call, form, &pass.options))
        change_and_reply_outcomes(&pass);
}

static void hpersist(struct call *call)
{
    struct pass pass;
    if (!find_hash(&pass, call) || !field_options_parse_bare(call, &pass.options.named))
        return;
    pass.options.timing = TIMING_REMOVE;
    change_and_reply_outcomes(&pass);
}

static void hgetex(struct call *call)
{
    struct pass pass;
    if (find_hash(&pass, call) && field_options_parse_hgetex(call, &pass.options))
        reply_values_and_change(&pass);
}

static void hgetdel(struct call *call)
{
    struct pass pass;
    if (!find_hash(&pass, call) || !field_options_parse_bare(call, &pass.options.named))
        return;
    pass.deletes = true;
    reply_values_and_change(&pass);
}

static bool all_may_be_set(struct pass *pass)
{
    enum field_presence presence = pass->options.presence;
    for (size_t i = 0; presence != PRESENCE_UNSAID && i < pass->options.named.count; i++) {
        struct field field;
        if (find_field(pass, i, &field) != (presence == IF_ALL_EXIST))
            return false;
    }
    return true;
}

static void put_fields(struct pass *pass)
{
    struct call *call = pass->call;
    const struct field_options *options = &pass->options;
    bool keeps =
        options->timing == TIMING_KEEP && pass->key.entry && entry_is_timed_hash(pass->key.entry);
    int64_t deadline_ms = pass->deletes ? NO_DEADLINE : options->deadline_ms;
    if (!pass->deletes)
        hash_expect(&call->access, &pass->key, options->named.count);
    for (size_t i = 0; i < options->named.count; i++) {
        struct field field;
        find_field(pass, i, &field);
        size_t position = fields_position(options->named, i) + 1;
        hash_put_until(&call->access, &pass->key, &field, call->args[position],
                       request_blob(call->request, position),
                       keeps ? field.deadline_ms : deadline_ms);
    }
    call_changed(call, &pass->key, EVENT(HASH, "hset"));
    if (pass->deletes)
        return;
    fields_begin_log(call, &pass->key, options->named.count, keeps ? KEPT_DEADLINES : deadline_ms);
    for (size_t i = 0; call->logging && i < options->named.count; i++) {
        size_t position = fields_position(options->named, i) + 1;
        fields_log_value(call, call->args[position - 1], call->args[position],
                         request_blob(call->request, position));
    }
}

static void hsetex(struct call *call)
{
    struct field_options options;
    struct pass pass;
    if (!field_options_parse_hsetex(call, &options) || !find_hash(&pass, call))
        return;
    pass.options = options;
    begin(&pass);
    bool applies = all_may_be_set(&pass);
    reply_integer(call->reply, applies);
    if (!applies)
        return;
    put_fields(&pass);
    if (!pass.deletes) {
        if (options.timing == TIMING_SET)
            call_changed(call, &pass.key, EVENT(HASH, "hexpire"));
        return;
    }
    /* Subscribers hear of fields that are past their deadline as set and then deleted. */
    for (size_t i = 0; i < options.named.count; i++) {
        struct field field;
        if (find_field(&pass, i, &field))
            change_field(&pass, &field);
    }
    finish(&pass);
}

static void report(struct call *call, enum time_form form)
{
    struct pass pass;
    if (!find_hash(&pass, call) || !field_options_parse_bare(call, &pass.options.named))
        return;
    reply_array(call->reply, pass.options.named.count);
    for (size_t i = 0; i < pass.options.named.count; i++) {
        struct field field;
        if (!find_field(&pass, i, &field)) {
            reply_integer(call->reply, FIELD_IS_MISSING);
        } else if (field.deadline_ms == NO_DEADLINE) {
            reply_integer(call->reply, FIELD_HAS_NO_DEADLINE);
        } else {
            /* Seconds are rounded up, where TTL rounds to the nearest. */
            int64_t ms = field.deadline_ms - (time_form_is_relative(form) ? call_now_ms(call) : 0);
            reply_integer(call->reply, time_form_is_seconds(form) ? (ms + 999) / 1000 : ms);
        }
    }
}

TIME_HANDLER(hexpire, expire_by, TIME_IN_SECONDS)
TIME_HANDLER(hpexpire, expire_by, TIME_IN_MS)
TIME_HANDLER(hexpireat, expire_by, TIME_AT_SECONDS)
TIME_HANDLER(hpexpireat, expire_by, TIME_AT_MS)
TIME_HANDLER(httl, report, TIME_IN_SECONDS)
TIME_HANDLER(hpttl, report, TIME_IN_MS)
TIME_HANDLER(hexpiretime, report, TIME_AT_SECONDS)
TIME_HANDLER(hpexpiretime, report, TIME_AT_MS)

#define FIELDS "FIELDS count field [field ...]"
#define TIMES "EX seconds|PX ms|EXAT time|PXAT time"

// clang-format off
const struct command field_deadline_commands[] = {
    {"hexpire", hexpire, -6, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key seconds [NX|XX|GT|LT] " FIELDS, "Sets fields' deadlines, in seconds from now."},
    {"hexpireat", hexpireat, -6, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key time [NX|XX|GT|LT] " FIELDS, "Sets fields' deadlines, in Unix seconds."},
    {"hexpiretime", hexpiretime, -5, ONE_KEY, READONLY | FAST, ACL_HASH,
     "key " FIELDS, "Gives fields' deadlines, in Unix seconds."},
    {"hgetdel", hgetdel, -5, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key " FIELDS, "Reads fields' values and removes the fields."},
    {"hgetex", hgetex, -5, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key [" TIMES "|PERSIST] " FIELDS, "Reads fields' values, and sets or removes their deadlines."},
    {"hpersist", hpersist, -5, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key " FIELDS, "Removes fields' deadlines."},
    {"hpexpire", hpexpire, -6, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key ms [NX|XX|GT|LT] " FIELDS, "Sets fields' deadlines, in milliseconds from now."},
    {"hpexpireat", hpexpireat, -6, ONE_KEY, WRITE | FAST, ACL_HASH,
     "key time [NX|XX|GT|LT] " FIELDS, "Sets fields' deadlines, in Unix milliseconds."},
    {"hpexpiretime", hpexpiretime, -5, ONE_KEY, READONLY | FAST, ACL_HASH,
     "key " FIELDS, "Gives fields' deadlines, in Unix milliseconds."},
    {"hpttl", hpttl, -5, ONE_KEY, READONLY | FAST, ACL_HASH,
     "key " FIELDS, "Gives the milliseconds that fields have left."},
    {"hsetex", hsetex, -6, ONE_KEY, WRITE | DENYOOM | FAST, ACL_HASH,
     "key [FNX|FXX] [" TIMES "|KEEPTTL] FIELDS count field value [field value ...]",
     "Stores fields with a deadline. FNX and FXX store all or none."},
    {"httl", httl, -5, ONE_KEY, READONLY | FAST, ACL_HASH,
     "key " FIELDS, "Gives the seconds that fields have left."},
    {0},
};
// clang-format on
