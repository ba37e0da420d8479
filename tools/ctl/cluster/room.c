#include "tools/ctl/cluster/room.h"

#include <stdio.h>

#include "base/allocate.h"
#include "control/stats/info_text.h"
#include "tools/ctl/text.h"

enum { ANSWER_LIMIT_S = 5 };

/* The figures are zeros unless it has answered. */
struct room {
    char address[ADDRESS_TEXT_LIMIT]; /* Empty if the shard has no part in the plan. */
    bool has_answered, takes_slots, evicts;
    double used_bytes, limit_bytes, evicted_keys;
    double growth_bytes;
};

static bool read_figures(struct room *room, struct session *session, struct buffer *why)
{
    const struct slice args[] = {SLICE("INFO"), SLICE("memory"), SLICE("stats")};
    const redisReply *reply = session_try(session, args, LENGTH(args));
    if (!reply || reply->type != REDIS_REPLY_STRING) {
        buffer_printf(why, "INFO failed (%s)", reply ? reply->str : session_failure(session));
        return false;
    }
    struct slice info = reply_slice(reply);
    room->evicts = !slice_is(info_find(info, "maxmemory_policy"), "noeviction");
    room->used_bytes = info_figure(info, "used_memory");
    room->limit_bytes = info_figure(info, "maxmemory");
    room->evicted_keys = info_figure(info, "evicted_keys");
    return true;
}

/* One that doesn't answer is only mentioned, since the nodes can move slots without this host. */
static void ask(struct room *room, const struct ctl *ctl)
{
    struct contact contact;
    struct buffer why = {0}, safe = {0};
    if (contact_dial(&contact, ctl, room->address, ANSWER_LIMIT_S, &why) == CTL_OK) {
        room->has_answered = read_figures(room, &contact.session, &why);
        contact_close(&contact);
    }
    text_escape(&safe, buffer_slice(&why));
    if (why.size > 0)
        fprintf(stderr, "The memory of %s is unchecked: %s\n", room->address, safe.data);
    buffer_free(&why);
    buffer_free(&safe);
}

static struct room *room_of(const struct rooms *rooms, const struct contact *entry,
                            const struct view_shard *shard)
{
    struct room *room = &rooms->items[shard - entry->view.shards];
    if (!room->address[0]) {
        memcpy(room->address, shard->nodes[0].address, sizeof room->address);
        ask(room, entry->ctl);
    }
    return room;
}

static void require_room(const struct room *room)
{
    double needed_bytes = room->used_bytes + room->growth_bytes;
    if (room->growth_bytes > 0 && room->limit_bytes > 0 && needed_bytes > room->limit_bytes)
        ctl_exit(CTL_FAILED,
                 "%s would need about %s, and its maxmemory is %s, so %s; raise that, or add "
                 "--overfill to go on all the same",
                 room->address, BYTES(needed_bytes), BYTES(room->limit_bytes),
                 room->evicts ? "it would evict keys" : "it would refuse writes, and the move");
}

struct rooms rooms_check(const struct plan *plan, const struct contact *entry)
{
    const struct view *view = &entry->view;
    struct rooms rooms = {view->shard_count,
                          allocate_zeroed(view->shard_count * sizeof(struct room))};
    for (size_t i = 0; i < plan->count; i++) {
        const struct transfer *transfer = &plan->transfers[i];
        const struct view_shard *source = view_shard(view, transfer->from);
        struct room *giver = room_of(&rooms, entry, source);
        struct room *taker = room_of(&rooms, entry, view_shard(view, transfer->to));
        unsigned moving = slots_count(&transfer->slots), held = slots_count(&source->slots);
        double bytes = giver->used_bytes * moving / GREATER(held, GREATER(moving, 1U));
        giver->growth_bytes -= bytes;
        taker->growth_bytes += bytes;
        taker->takes_slots = true;
    }
    for (unsigned i = 0; i < rooms.count && !ctl_option(entry->ctl, "overfill"); i++)
        require_room(&rooms.items[i]);
    return rooms;
}

void rooms_report_evictions(const struct rooms *rooms, const struct ctl *ctl)
{
    for (const struct room *before = rooms->items; before < rooms->items + rooms->count; before++) {
        if (!before->takes_slots || !before->has_answered)
            continue;
        struct room now = *before;
        ask(&now, ctl);
        if (now.evicted_keys > before->evicted_keys)
            fprintf(stderr, "%s evicted %.0f keys meanwhile, to stay within its maxmemory of %s.\n",
                    now.address, now.evicted_keys - before->evicted_keys, BYTES(now.limit_bytes));
    }
}

void rooms_free(struct rooms *rooms)
{
    free(rooms->items);
}
