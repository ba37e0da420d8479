/* SHUNT.SLOTS, by which the source's control moves a batch of slots. It gives the first group of
 * subcommands to its own data plane through a PIPE_MOVER, and the second to the target's port.
 *
 *   DEPART ticket              +OK. From now on, changes to the batch are noted.
 *   EXPORT ticket              "+ends-round keys bytes", and then so many bytes: a PUT, or nothing.
 *   HOLD ticket                +OK. The batch stands still for as long as the map has the ticket.
 *   SWEEP first last cursor    Deletes keys of other shards' slots. The next cursor, or 0.
 *
 *   RECEIVE ticket             How often it has been flushed, or after a while -1 if its map
 *                              doesn't have the ticket yet.
 *   CLEAR ticket cursor        Deletes what it has in the batch. The next cursor, or 0.
 *   PUT ticket key...          +OK
 *   SEAL ticket flushes        +OK, unless it has been flushed since RECEIVE.
 *   SETTLE replicas syncs      How many replicas have all this, once that is enough.
 *   CONFIRM ticket             1 once its map has gone past the ticket, or after a while 0. */
#pragma once

#define MOVE_COMMAND "SHUNT.SLOTS"

/* A key's arguments in a PUT. */
enum put_arg {
    PUT_NAME,
    PUT_DEADLINE_MS,
    PUT_IDLE_S, /* Each of these two may be -1. */
    PUT_FREQUENCY,
    PUT_ACTIVE_TIMES, /* As RDB_AUX_ACTIVE_TIMES has them, or empty. */
    PUT_FORM,
    PUT_VALUE,
    PUT_ARGS_PER_KEY,
};

/* What PUT_VALUE is. */
#define PUT_FORM_GONE "gone"     /* Nothing: the key is to be deleted. */
#define PUT_FORM_STRING "string" /* As it stands, so that neither store copies a long one. */
#define PUT_FORM_DUMP "dump"     /* Any other type, as DUMP gives it. */

enum { PUT_FIRST_KEY = 3 };
