/* Starting a snapshot or a rewrite, and seeing it through. */
#include "base/clock.h"
#include "control/stats/info_text.h"
#include "tools/ctl/progress.h"
#include "tools/ctl/report.h"
#include "tools/ctl/session.h"

enum { POLL_INTERVAL_MS = 50 };

static void show(struct progress *progress, struct slice info)
{
    progress_show(progress, info_figure(info, "current_fork_perc") / 100);
}

/* Returns INFO from once nothing is being written. */
static struct slice wait_for_quiet(struct session *session, struct progress *progress)
{
    for (;; clock_sleep_us(POLL_INTERVAL_MS * 1000UL)) {
        struct slice info = session_info(session, "persistence");
        if (!info_figure(info, "rdb_bgsave_in_progress") &&
            !info_figure(info, "aof_rewrite_in_progress") &&
            !info_figure(info, "aof_rewrite_scheduled"))
            return info;
        show(progress, info);
    }
}

/* One that began earlier lacks the writes since. Returns the time. */
static uint64_t wait_for_turn(struct session *session)
{
    struct progress progress = {"Waiting for another"};
    wait_for_quiet(session, &progress);
    progress_end(&progress);
    return clock_monotonic_us();
}

static enum ctl_status conclude(const struct ctl *ctl, struct progress *progress, uint64_t began_us,
                                bool succeeded)
{
    if (succeeded)
        progress_show(progress, 1);
    progress_end(progress);
    if (!succeeded)
        ctl_exit(CTL_FAILED, "it failed, and the old files are as they were; the log says why");
    cJSON *report = cJSON_CreateObject();
    report_text(report, "outcome", SLICE("ok"));
    report_number(report, "took_us", (double)(clock_monotonic_us() - began_us));
    return report_print(ctl, report, "");
}

/* SAVE holds up only its own client, so a second one watches. */
static enum ctl_status snapshot(struct ctl *ctl)
{
    struct session saver = session_open(ctl), watcher = session_open(ctl);
    uint64_t began_us = wait_for_turn(&watcher);
    struct progress progress = {"Snapshot"};
    session_send(&saver, &SLICE("SAVE"), 1);
    while (!session_has_reply(&saver, POLL_INTERVAL_MS))
        show(&progress, session_info(&watcher, "persistence"));
    const redisReply *reply = session_try(&saver, NULL, 0);
    bool succeeded = reply && reply->type != REDIS_REPLY_ERROR;
    if (reply && !succeeded && reply->len > strlen("ERR "))
        session_exit_refused(reply);
    session_close(&saver);
    session_close(&watcher);
    return conclude(ctl, &progress, began_us, succeeded);
}

static enum ctl_status rewrite(struct ctl *ctl)
{
    struct session session = session_open(ctl);
    uint64_t began_us = wait_for_turn(&session);
    struct progress progress = {"Rewrite"};
    session_say(&session, "BGREWRITEAOF");
    bool succeeded =
        slice_is(info_find(wait_for_quiet(&session, &progress), "aof_last_bgrewrite_status"), "ok");
    session_close(&session);
    return conclude(ctl, &progress, began_us, succeeded);
}

const struct subcommand save_subcommands[] = {
    {"snapshot", snapshot, "", 0, 0, "Writes the dump, and waits until it is on disk."},
    {"aof rewrite", rewrite, "", 0, 0, "Rewrites the AOF, and waits until that is done."},
    {0},
};
