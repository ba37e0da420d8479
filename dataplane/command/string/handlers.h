/* The handlers whose rows are in string.c, and what they share with it. */
#pragma once

#include "dataplane/command/call.h"

static inline int64_t deadline_of(const struct key *key)
{
    return key->entry ? entry_deadline(key->entry) : NO_DEADLINE;
}

/* quick_get.h knows GET by it. */
void get_command(struct call *call);

void incr_command(struct call *call);
void decr_command(struct call *call);
void incrby_command(struct call *call);
void decrby_command(struct call *call);
void incrbyfloat_command(struct call *call);

void append_command(struct call *call);
void setrange_command(struct call *call);
void getrange_command(struct call *call);
void strlen_command(struct call *call);

void lcs_command(struct call *call);
