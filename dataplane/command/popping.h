/* What the commands that pop from lists, sets and sorted sets share. */
#pragma once

#include "dataplane/command/blocking.h"

/* Reads the count in "key count". False, having replied, if it won't do. */
bool popping_parse_count(struct call *call, int64_t *most);

/* Finds the first of the keys that exists. False, having replied or blocked, if none does or it has
 * another type. Only a BLOCKING command blocks. */
bool popping_find_first(struct call *call, struct block wanted, struct key *key);

struct multiple_pop {
    struct block wanted;
    bool takes_last;
    int64_t most;
};

/* Reads "[timeout] numkeys key [key ...] FIRST|LAST [COUNT count]", given the words for the two
 * ends. A BLOCKING command has the timeout. False, having replied, if they won't do. */
bool popping_parse_multiple(struct call *call, enum value_type type, const char *first,
                            const char *last, struct multiple_pop *pop);
