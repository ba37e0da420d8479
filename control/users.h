/* The users' text, as the cores last gave it: for ACL SAVE, and for a data plane that replaces
 * theirs. It has a line for each user, in order of name. Control reads only the names. */
#pragma once

#include "control/config/config.h"
#include "dataplane/resp/reply.h"

struct user_text {
    struct buffer text;
    struct buffer filed;
    uint8_t password_serial;  /* Of the last requirepass that the text takes into account. */
    uint64_t version;         /* Of the running data plane's table, when it was last given whole. */
    struct buffer amendments; /* Those since. They are in `text` too. */
};

/* Reads the ACL file, or takes the `user` directives. Logs why if it can't. */
bool user_text_open(struct user_text *users, const struct config *config);

/* Takes a core's text, unless another's has overtaken it. */
void user_text_keep(struct user_text *users, uint64_t version, uint8_t password_serial,
                    struct slice text);

/* Takes one user's line, or none if it was deleted, unless a later one has overtaken it. */
void user_text_amend(struct user_text *users, uint64_t version, struct slice name,
                     struct slice line);

/* For a data plane that counts its versions afresh. The text stays. */
void user_text_forget_versions(struct user_text *users);

void user_text_close(struct user_text *users);

/* What the cores forward: "keep VERSION SERIAL TEXT", "save VERSION SERIAL TEXT",
 * "amend VERSION NAME LINE" or "load". */
void user_text_command(struct user_text *users, const struct config *config,
                       const struct slice *args, struct reply *reply);

/* Logs a core's complaint about the text, with the file and line that it came from. */
void user_text_complain(const struct config *config, struct slice complaint);

/* Notes that the config file gives the users as they are now. */
void user_text_mark_filed(struct user_text *users);

/* Whether it still does. */
bool user_text_is_filed(const struct user_text *users, const struct config *config);
