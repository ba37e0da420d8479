#include "control/snapshot/dump.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "control/control.h"

enum {
    SECOND_US = 1000 * 1000,
    CHECK_INTERVAL_US = 250 * 1000,
    RETRY_INTERVAL_US = 5 * SECOND_US,
};

#define STARTED "+Background saving started\r\n"

static struct dump_status *status_of(const struct dump *dump)
{
    return &dump->control->channel.shared->dump;
}

void dump_derive_settings(struct control *control)
{
    struct config *config = &control->config;
    struct snapshot_settings *settings = &config->settings.snapshots;
    settings->has_save_rules = config->saving.rules.count > 0;
    settings->stops_writes = settings->has_save_rules && config->saving.stops_writes_on_error &&
                             control->channel.shared->dump.failed;
}

/* These may wrap, and the difference from the cores' count comes out right. */
void dump_count_changes(struct dump *dump, uint64_t count)
{
    status_of(dump)->saved_changes -= count;
    dump->changes -= count; /* A save that has had its cut lacks them too. */
}

static void set_failed(struct dump *dump, bool failed)
{
    struct control *control = dump->control;
    const struct snapshot_settings *settings = &control->config.settings.snapshots;
    bool stopped_writes = settings->stops_writes;
    status_of(dump)->failed = failed;
    control_apply_config(control);
    if (settings->stops_writes && !stopped_writes)
        log_error("writes are refused until a save succeeds, which is tried every %d seconds; "
                  "\"CONFIG SET stop-writes-on-bgsave-error no\" lets them through",
                  RETRY_INTERVAL_US / SECOND_US);
    else if (stopped_writes && !settings->stops_writes)
        log_notice("writes are accepted again");
}

static void on_begin(void *context)
{
    struct dump *dump = context;
    dump->tried_us = clock_monotonic_us();
    status_of(dump)->began_us = dump->kind == DUMP_IN_BACKGROUND ? dump->tried_us : 0;
}

static void record_outcome(struct dump *dump, int error)
{
    struct dump_status *status = status_of(dump);
    uint64_t now_us = clock_monotonic_us();
    if (!error) {
        dump->saved_us = now_us;
        status->saved_at_s = clock_unix_ms() / 1000;
        status->saved_changes = dump->changes;
        counter_add(&status->saves, 1);
    }
    if (dump->kind == DUMP_IN_BACKGROUND)
        status->last_duration_s = (int64_t)(now_us - dump->tried_us) / SECOND_US;
    if (!error || dump->kind == DUMP_IN_BACKGROUND)
        set_failed(dump, error != 0);
}

static void wind_up(struct dump *dump, int error)
{
    dump->kind = DUMP_NONE;
    status_of(dump)->began_us = 0;
    struct buffer reply = {0};
    if (error)
        buffer_printf(&reply, "-ERR can't save the dump: %s\r\n", strerrordesc_np(error));
    else
        buffer_printf(&reply, "+OK\r\n");
    switchboard_answer_all(dump->control->switchboard, &dump->awaiting_cut, buffer_slice(&reply));
    switchboard_answer_all(dump->control->switchboard, &dump->awaiting_end, buffer_slice(&reply));
    buffer_free(&reply);
}

static void on_finished(void *context, int error)
{
    struct dump *dump = context;
    bool was_last = dump->kind == DUMP_LAST;
    if (error != ECANCELED)
        record_outcome(dump, error);
    if (!error)
        aof_note_dump(&dump->control->aof);
    wind_up(dump, error);
    if (was_last)
        dump->after_last(dump->control, error);
}

static void on_cut(void *context)
{
    struct dump *dump = context;
    const struct snapshot_desk *desk = &dump->control->channel.shared->snapshot;
    if (desk->was_loading) {
        log_warning("a save is given up, since the data is being replaced");
        snapshotter_cancel(dump->control->snapshotter, &dump->order);
        on_finished(dump, ECANCELED);
        return;
    }
    dump->changes = desk->changes;
    snapshotter_complete(dump->control->snapshotter, &dump->order, NULL);
    switchboard_answer_all(dump->control->switchboard, &dump->awaiting_cut, SLICE(STARTED));
}

static void order(struct dump *dump, enum dump_kind kind)
{
    struct control *control = dump->control;
    dump->kind = kind;
    dump->order = (struct snapshot_order){.purpose = SNAPSHOT_FOR_DUMP,
                                          .is_last = kind == DUMP_LAST,
                                          .is_held_open = true, /* Until on_cut() has approved. */
                                          .begin = on_begin,
                                          .cut = on_cut,
                                          .finished = on_finished,
                                          .context = dump};
    struct position position;
    if (kind == DUMP_LAST && replication_position(control->replication, &position)) {
        position_to_aux(&position, &dump->position);
        dump->order.aux = dump->position.fields;
    }
    snprintf(dump->order.path, sizeof dump->order.path, "%s", control->config.dbfilename);
    snapshotter_submit(control->snapshotter, &dump->order);
}

/* Those who are waiting for its end will be answered by the next. */
static void supersede(struct dump *dump)
{
    if (dump->kind == DUMP_NONE)
        return;
    snapshotter_cancel(dump->control->snapshotter, &dump->order);
    dump->kind = DUMP_NONE;
    status_of(dump)->began_us = 0;
    switchboard_answer_all(dump->control->switchboard, &dump->awaiting_cut, SLICE(STARTED));
}

void dump_cancel(struct dump *dump)
{
    supersede(dump);
    wind_up(dump, ECANCELED);
}

void dump_save_last(struct dump *dump, void (*then)(struct control *control, int error))
{
    supersede(dump);
    snapshotter_cancel_all(dump->control->snapshotter);
    dump->after_last = then;
    order(dump, DUMP_LAST);
}

static bool is_rewriting_aof(const struct dump *dump)
{
    const struct snapshot_order *current = snapshotter_current(dump->control->snapshotter);
    return current && current->purpose == SNAPSHOT_FOR_AOF;
}

static bool refuse_if_saving(const struct dump *dump, struct reply *reply)
{
    bool is_saving = snapshotter_current(dump->control->snapshotter) && !is_rewriting_aof(dump);
    if (is_saving)
        reply_error(reply, "ERR Background save already in progress");
    return is_saving;
}

static void save(struct dump *dump, struct reply *reply)
{
    if (refuse_if_saving(dump, reply))
        return;
    if (dump->kind == DUMP_NONE)
        order(dump, DUMP_AWAITED);
    switchboard_add_caller(dump->control->switchboard, &dump->awaiting_end);
}

/* `when` is "now", "schedule" or, for one in a transaction, "later". */
static void bgsave(struct dump *dump, struct slice when, struct reply *reply)
{
    if (refuse_if_saving(dump, reply))
        return;
    bool must_wait = is_rewriting_aof(dump);
    if (must_wait && slice_is(when, "now")) {
        reply_error(reply,
                    "ERR Another child process is active (AOF?): can't BGSAVE right now. Use "
                    "BGSAVE SCHEDULE in order to schedule a BGSAVE whenever possible.");
        return;
    }
    if (dump->kind == DUMP_NONE)
        order(dump, DUMP_IN_BACKGROUND);
    if (must_wait || slice_is(when, "later"))
        reply_raw(reply, SLICE("+Background saving scheduled\r\n"));
    else
        switchboard_add_caller(dump->control->switchboard, &dump->awaiting_cut);
}

/* The last save needs no help: the flush came before its cut, or it wouldn't have been served. */
static void follow_flush(struct dump *dump, struct reply *reply)
{
    bool saves = dump->control->config.saving.rules.count > 0 && dump->kind != DUMP_LAST;
    if (saves || (dump->kind == DUMP_IN_BACKGROUND && dump->awaiting_end.size == 0))
        supersede(dump);
    if (saves)
        order(dump, DUMP_AWAITED);
    if (saves && snapshotter_current(dump->control->snapshotter) == &dump->order)
        switchboard_add_caller(dump->control->switchboard, &dump->awaiting_end);
    else
        reply_ok(reply);
}

bool dump_answer_command(struct dump *dump, const struct slice *args, struct reply *reply)
{
    if (slice_is(args[0], "save"))
        save(dump, reply);
    else if (slice_is(args[0], "bgsave"))
        bgsave(dump, args[1], reply);
    else if (slice_is(args[0], "flushall"))
        follow_flush(dump, reply);
    else
        return false;
    return true;
}

static bool is_due(const struct dump *dump, uint64_t now_us)
{
    const struct control *control = dump->control;
    const struct dump_status *status = status_of(dump);
    if (status->failed && now_us < dump->tried_us + RETRY_INTERVAL_US)
        return false;
    /* With writes refused, a rule might never come due. */
    if (control->config.settings.snapshots.stops_writes)
        return true;
    const struct save_rules *rules = &control->config.saving.rules;
    uint64_t changes = channel_changes(&control->channel) - status->saved_changes;
    for (const struct save_rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (changes < (uint64_t)rule->changes ||
            (now_us - dump->saved_us) / SECOND_US < (uint64_t)rule->seconds)
            continue;
        log_notice("%" PRId64 " changes in %" PRId64 " seconds; saving", rule->changes,
                   rule->seconds);
        return true;
    }
    return false;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct dump *dump = context;
    const struct control *control = dump->control;
    if (control->channel.shared->status.phase == PHASE_SERVING &&
        !snapshotter_current(control->snapshotter) && is_due(dump, clock_monotonic_us()))
        order(dump, DUMP_IN_BACKGROUND);
}

void dump_open(struct dump *dump, struct control *control)
{
    *dump = (struct dump){.control = control};
    struct dump_status *status = status_of(dump);
    int64_t now_s = clock_unix_ms() / 1000;
    if (status->saved_at_s == 0) {
        status->saved_at_s = now_s;
        status->last_duration_s = -1;
    }
    status->began_us = 0;
    /* Rules go by the monotonic clock. This may wrap, and the difference comes out right. */
    dump->saved_us = clock_monotonic_us() -
                     (uint64_t)GREATER(now_s - status->saved_at_s, (int64_t)0) * SECOND_US;
    dump->timer = event_new(control->base, -1, EV_PERSIST, on_timer, dump);
    event_add(dump->timer, &(struct timeval){.tv_usec = CHECK_INTERVAL_US});
}

void dump_close(struct dump *dump)
{
    event_free(dump->timer);
    dump->timer = NULL;
}
