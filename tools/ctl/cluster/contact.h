/* A connection to a node, with that node's latest view. Unless a function says otherwise, whatever
 * goes wrong ends the program, with the cause and the remedy. */
#pragma once

#include "tools/ctl/cluster/balance.h"
#include "tools/ctl/cluster/patience.h"
#include "tools/ctl/cluster/view.h"
#include "tools/ctl/session.h"

struct contact {
    const struct ctl *ctl;
    const char *name; /* Its address or socket, as it was given. */
    struct session session;
    bool needs_password;
    struct view view;
};

/* For a complaint about usage before anything is tried. */
void contact_check_address(const char *address);

/* To HOST:PORT. After a failure, `why` has the cause and the contact is closed. */
enum ctl_status contact_try(struct contact *contact, const struct ctl *ctl, const char *address,
                            long answer_limit_s, struct buffer *why);

void contact_open(struct contact *contact, const struct ctl *ctl, const char *address);

/* As contact_try(), but with no view, and so with no need of the node's control process. */
enum ctl_status contact_dial(struct contact *contact, const struct ctl *ctl, const char *address,
                             long answer_limit_s, struct buffer *why);

/* To the node that a command starts from: --node, or else the operator's socket. */
void contact_open_entry(struct contact *contact, const struct ctl *ctl);

void contact_close(struct contact *contact);

/* Pointers into the view last until this, which the functions below call too. */
void contact_refresh(struct contact *contact);

void contact_require_etcd(struct contact *contact);

/* Waits until its view has the node that `other` is, which shows that they share a cluster. */
void contact_require_same_cluster(struct contact *contact, const struct contact *other);

/* Waits for its map to be as new, so that whatever it is asked next finds a change made. */
void contact_await_revision(struct contact *contact, double revision);

/* Sends SHUNT.CLUSTER with these words. False, after a pause, if that may or may not have taken
 * effect, and is to be sent again unless the view shows that it has. */
PRINTF(3, 4)
bool contact_change(struct contact *contact, const struct patience *patience, const char *format,
                    ...);

/* For so many shards of nodes like this one. */
struct sharing contact_sharing(struct contact *contact, unsigned shard_count);

/* The node that an operator means by an address, an id or the start of one. It may be a spare. */
const struct view_node *contact_find(const struct contact *contact, const char *name);
