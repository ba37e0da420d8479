/* The server's users. The cores hold them. Control keeps their text, for the ACL file and for the
 * next data plane, and a change isn't answered until it has that. */
#pragma once

#include "dataplane/command/call.h"

struct waiter;

void users_catch_up(struct worker *worker);

/* Moves this core's clients to their users' latest rules, and closes those that have none left.
 * Call after worker_refresh(). */
static inline void users_refresh(struct worker *worker)
{
    /* The table's lock orders what this announces. */
    if (unlikely(atomic_load_explicit(&worker->server->users_version, memory_order_relaxed) !=
                     worker->users_version ||
                 worker->users_settings_version != worker->settings_version))
        users_catch_up(worker);
}

enum waiter_standing {
    WAITER_PERMITTED,
    WAITER_DENIED,    /* The error is in its reply. */
    WAITER_USER_GONE, /* Its own core is about to close it. */
};

/* For the writer that has claimed it: the waiter's own core may not have seen a change yet. */
enum waiter_standing users_judge_waiter(struct worker *worker, struct waiter *waiter);

/* Held for the caller, or NULL. */
struct user *users_find(struct worker *worker, struct slice name);

/* Changes or creates a user. False, having changed nothing, with the complaint in `why`. */
bool users_set(struct worker *worker, struct slice name, const struct slice *rules, size_t count,
               struct buffer *why);

bool users_delete(struct worker *worker, struct slice name);

/* All of them, by name, each held. The caller frees the array. */
struct user **users_list(struct worker *worker, size_t *count);

/* Replaces them all by an ACL file's, or changes nothing and says which line is wrong. */
bool users_import(struct worker *worker, struct slice text, struct buffer *why);

struct users_edition {
    uint64_t version;
    uint8_t password_serial; /* Of the last requirepass that was applied. */
};

/* Writes an ACL file. */
struct users_edition users_export(struct worker *worker, struct buffer *out);

/* Writes one user's line of that file, or nothing if there is no such user. Returns the version. */
uint64_t users_export_one(struct worker *worker, struct slice name, struct buffer *out);

/* Gives the default user requirepass's password again, after an import from before that was set. */
void users_reapply_password(struct worker *worker);

/* Makes the client that user if the password is right, and otherwise replies and logs. */
bool call_authenticate(struct call *call, struct slice name, struct slice password);

void users_close(struct worker *worker);
