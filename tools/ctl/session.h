/* A connection to a server. Whatever goes wrong ends the program, with the cause and the remedy. */
#pragma once

#include <hiredis/hiredis.h>

#include "base/buffer.h"
#include "control/stats/info_text.h"
#include "tools/ctl/ctl.h"

struct session {
    redisContext *context;
    struct buffer name; /* The socket's path, or a node's address. */
    redisReply *reply;  /* The latest. */
};

/* To the operator's socket, authenticated. */
struct session session_open(const struct ctl *ctl);
void session_close(struct session *session);

/* With --user and SHUNT_PASSWORD, if either is given. If it is false, the latest reply says why. */
bool session_log_in(struct session *session, const struct ctl *ctl);

/* Why a reply was NULL. */
const char *session_failure(const struct session *session);

/* For a command whose reply may be long in coming. */
void session_send(struct session *session, const struct slice *args, size_t count);
bool session_has_reply(const struct session *session, int timeout_ms);

/* A reply lasts until the session's next. This one may be an error, or NULL if the server has
 * closed the connection. With no arguments it only waits for one. */
const redisReply *session_try(struct session *session, const struct slice *args, size_t count);

/* The reply is no error. */
const redisReply *session_call(struct session *session, const struct slice *args, size_t count);

/* Ends the program with an error reply. */
_Noreturn void session_exit_refused(const redisReply *reply);

/* As session_call(), for a command made of the words of a line. */
PRINTF(2, 3) const redisReply *session_say(struct session *session, const char *format, ...);

static inline struct slice reply_slice(const redisReply *reply)
{
    return (struct slice){reply->str, reply->len};
}

/* The text of INFO for these sections. */
static inline struct slice session_info(struct session *session, const char *sections)
{
    return reply_slice(session_say(session, "INFO %s", sections));
}

/* A field of that text. Zero if it is missing. */
static inline double info_figure(struct slice info, const char *name)
{
    return info_number(info_find(info, name));
}
