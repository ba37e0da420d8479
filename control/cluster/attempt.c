#include "control/cluster/attempt.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/allocate.h"
#include "base/clock.h"
#include "control/cluster/conduit.h"
#include "control/cluster/peer.h"
#include "control/cluster/state.h"
#include "dataplane/channel/move.h"

enum {
    PARCELS_IN_FLIGHT = 4,
    UNSENT_LIMIT_BYTES = MIB,
    /* The target's replicas are waited for this often, so that they stay within its backlog. */
    SETTLE_EVERY_BYTES = 16 * MIB,
    /* After a round no larger than this, the next is expected to be short enough to hold for. */
    SMALL_ROUND_BYTES = 128 * KIB,
    /* The target is given time for what it has been sent, at this rate, and for a sync. */
    SLOWEST_BYTES_PER_MS = 2 * KIB,
    SYNC_PATIENCE_MS = 3000,
};

void attempt_fail(struct attempt *attempt, const char *format, ...)
{
    if (attempt->stage == ATTEMPT_FAILED)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(attempt->trouble, sizeof attempt->trouble, format, arguments);
    va_end(arguments);
    attempt->stage = ATTEMPT_FAILED;
    cluster_wake(attempt->cluster);
}

static void fail_at_target(struct attempt *attempt, const char *why)
{
    const struct node_address *address = &attempt->target.members[0].address;
    attempt_fail(attempt, "the target, %s:%u: %s", address->host, address->port, why);
}

static void tell_target(struct attempt *attempt, const char *subcommand, size_t count,
                        const int64_t *numbers)
{
    char digits[2][INTEGER_TEXT_LIMIT];
    struct slice args[2 + LENGTH(digits)] = {SLICE(MOVE_COMMAND), slice_of(subcommand)};
    for (size_t i = 0; i < count; i++)
        args[2 + i] = number_format_integer(digits[i], numbers[i]);
    peer_send(attempt->peer, args, 2 + count);
}

static void tell_with_ticket(struct attempt *attempt, const char *subcommand, int64_t number)
{
    tell_target(attempt, subcommand, 2, (int64_t[]){(int64_t)attempt->batch.ticket, number});
}

static void ask_source(struct attempt *attempt, const char *subcommand)
{
    attempt->awaits_source = true;
    conduit_ask(attempt->source, "%s %" PRIu64, subcommand, attempt->batch.ticket);
}

static void renew_patience(struct attempt *attempt, bool syncs)
{
    peer_set_timeout(attempt->peer, attempt->cluster->config->node_timeout_ms +
                                        (int64_t)attempt->unsettled_bytes / SLOWEST_BYTES_PER_MS +
                                        (syncs ? SYNC_PATIENCE_MS : 0));
}

static void settle(struct attempt *attempt, bool syncs)
{
    attempt->is_settling = true;
    renew_patience(attempt, syncs);
    tell_target(attempt, "SETTLE", 2, (int64_t[]){attempt->target.member_count - 1, syncs});
}

/* The first round's keys may be old, and no power cut could have lost them where they were. Later
 * rounds' are new writes, which `everysec` has at risk in either place. */
static void settle_round(struct attempt *attempt)
{
    attempt->round_state = ROUND_SETTLED;
    if (attempt->stage == ATTEMPT_HOLDING)
        tell_with_ticket(attempt, "SEAL", attempt->target_flush_count);
    settle(attempt, attempt->round == 0);
}

/* From the third round on the source paces its writers, so one that hasn't shrunk is down to values
 * that are large and keep changing. */
static bool is_time_to_hold(const struct attempt *attempt)
{
    return attempt->round > 0 &&
           (attempt->round_bytes <= SMALL_ROUND_BYTES ||
            (attempt->round > 2 && attempt->round_bytes > attempt->last_round_bytes / 4 * 3));
}

static void begin_next_round(struct attempt *attempt)
{
    if (attempt->round == 0)
        attempt->scanned_bytes = attempt->round_bytes;
    if (is_time_to_hold(attempt)) {
        attempt->stage = ATTEMPT_HOLDING;
        attempt->held_at_us = clock_monotonic_us();
    }
    attempt->round++;
    attempt->round_state = ROUND_SENDING;
    attempt->last_round_bytes = attempt->round_bytes;
    attempt->round_bytes = 0;
    ask_source(attempt, attempt->stage == ATTEMPT_HOLDING ? "HOLD" : "EXPORT");
}

static void proceed(struct attempt *attempt)
{
    if (attempt->awaits_source || attempt->is_settling)
        return;
    if (attempt->round_state == ROUND_SENDING) {
        if (attempt->unsettled_bytes >= SETTLE_EVERY_BYTES)
            settle(attempt, false);
        else if (peer_unanswered(attempt->peer) < PARCELS_IN_FLIGHT)
            ask_source(attempt, "EXPORT");
    } else if (attempt->round_state == ROUND_SENT) {
        settle_round(attempt);
    } else if (attempt->stage == ATTEMPT_HOLDING) {
        attempt->stage = ATTEMPT_SEALED;
        cluster_wake(attempt->cluster);
    } else {
        begin_next_round(attempt);
    }
}

static size_t on_source_line(void *context, const char *line)
{
    struct attempt *attempt = context;
    if (line[0] != '+')
        attempt_fail(attempt, "the source: %s", line + 1);
    if (attempt->stage == ATTEMPT_FAILED)
        return 0;
    uint64_t size = 0;
    if (strcmp(line, "+OK") != 0) {
        char *rest;
        if (strtoull(line + 1, &rest, 10))
            attempt->round_state = ROUND_SENT;
        int64_t key_count = strtoll(rest, &rest, 10);
        counter_add(&attempt->cluster->board->counters.cluster_keys_sent, key_count);
        attempt->key_count += (uint64_t)key_count;
        size = strtoull(rest, NULL, 10);
    }
    attempt->round_bytes += size;
    attempt->unsettled_bytes += size;
    attempt->awaits_source = size > 0;
    renew_patience(attempt, false);
    proceed(attempt);
    return size;
}

static void on_source_bytes(void *context, struct slice bytes, bool are_last)
{
    struct attempt *attempt = context;
    if (attempt->stage == ATTEMPT_FAILED)
        return;
    peer_write(attempt->peer, bytes, are_last);
    if (peer_unsent_bytes(attempt->peer) < UNSENT_LIMIT_BYTES)
        conduit_acknowledge(attempt->source);
    attempt->awaits_source = !are_last;
    proceed(attempt);
}

static void on_drained(void *context)
{
    struct attempt *attempt = context;
    if (attempt->stage != ATTEMPT_FAILED)
        conduit_acknowledge(attempt->source);
}

static void greet(struct attempt *attempt)
{
    uint64_t waited_ms = (clock_monotonic_us() - attempt->began_at_us) / 1000;
    if (waited_ms < (uint64_t)attempt->cluster->config->node_timeout_ms)
        tell_target(attempt, "RECEIVE", 1, &(int64_t){(int64_t)attempt->batch.ticket});
    else
        fail_at_target(attempt, "it hasn't heard of the move from etcd, or has too many at once");
}

static void take_number(struct attempt *attempt, int64_t number)
{
    if (attempt->stage == ATTEMPT_GREETING && number < 0) {
        greet(attempt);
    } else if (attempt->stage == ATTEMPT_GREETING) {
        attempt->target_flush_count = number;
        attempt->stage = ATTEMPT_CLEARING;
        tell_with_ticket(attempt, "CLEAR", 0);
    } else if (attempt->stage == ATTEMPT_CLEARING && number != 0) {
        tell_with_ticket(attempt, "CLEAR", number);
    } else if (attempt->stage == ATTEMPT_CLEARING) {
        attempt->stage = ATTEMPT_COPYING;
        ask_source(attempt, "DEPART");
    } else if (number < attempt->target.member_count - 1) {
        fail_at_target(attempt, "it stopped waiting for its replicas");
    } else {
        attempt->is_settling = false;
        attempt->unsettled_bytes = 0;
        proceed(attempt);
    }
}

static void on_target_reply(void *context, const redisReply *reply)
{
    struct attempt *attempt = context;
    if (attempt->stage == ATTEMPT_FAILED)
        return;
    if (reply->type == REDIS_REPLY_INTEGER)
        take_number(attempt, reply->integer);
    else if (reply->type == REDIS_REPLY_STATUS && attempt->stage >= ATTEMPT_COPYING)
        proceed(attempt);
    else
        fail_at_target(attempt, reply->type == REDIS_REPLY_ERROR ? reply->str : "an odd reply");
}

static void on_target_lost(void *context, const char *why)
{
    struct attempt *attempt = context;
    char text[MOVE_TROUBLE_LIMIT];
    snprintf(text, sizeof text, "%s%s", why,
             attempt->is_settling && attempt->target.member_count > 1
                 ? ", while its replicas were being waited for"
                 : "");
    attempt->peer = NULL;
    fail_at_target(attempt, text);
}

struct attempt *attempt_begin(struct cluster *cluster, struct slot_batch batch,
                              const struct shard *target)
{
    static const struct conduit_hooks source_hooks = {on_source_line, on_source_bytes};
    static const struct peer_hooks target_hooks = {on_target_reply, on_target_lost, on_drained};
    struct control *control = cluster->control;
    struct attempt *attempt = allocate(sizeof *attempt);
    *attempt = (struct attempt){.batch = batch, .target = *target, .cluster = cluster};
    attempt->source = conduit_open(control->switchboard, &source_hooks, attempt);
    attempt->peer = peer_open(control->base, &target->members[0].address,
                              (struct peer_options){.login = &control->config.replication,
                                                    .timeout_ms = cluster->config->node_timeout_ms,
                                                    .limit_bytes = SIZE_MAX,
                                                    .hooks = &target_hooks,
                                                    .context = attempt});
    attempt->began_at_us = clock_monotonic_us();
    greet(attempt);
    return attempt;
}

void attempt_free(struct attempt *attempt)
{
    if (!attempt)
        return;
    conduit_close(attempt->source);
    peer_close(attempt->peer);
    free(attempt);
}

const char *attempt_stage_name(const struct attempt *attempt)
{
    static const char *const names[] = {
        [ATTEMPT_GREETING] = "greeting", [ATTEMPT_CLEARING] = "clearing",
        [ATTEMPT_COPYING] = "copying",   [ATTEMPT_HOLDING] = "holding",
        [ATTEMPT_SEALED] = "committing", [ATTEMPT_FAILED] = "failed",
    };
    return attempt->stage == ATTEMPT_COPYING && attempt->is_settling ? "settling"
                                                                     : names[attempt->stage];
}
