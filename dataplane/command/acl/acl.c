/* The ACL command. */
#include <sodium.h>
#include <stdlib.h>

#include "dataplane/command/acl/log.h"
#include "dataplane/command/acl/rules.h"
#include "dataplane/command/acl/users.h"
#include "dataplane/command/help.h"

/* Sends control the users' text, and has the client wait until it has done `deed` with it. */
static void hand_to_control(struct client *client, enum pending_place place, const char *deed)
{
    struct buffer text = {0};
    char digits[INTEGER_TEXT_LIMIT];
    struct users_edition edition = users_export(client->worker, &text);
    const struct slice args[] = {SLICE("acl"),
                                 slice_of(deed),
                                 number_format_unsigned(digits, edition.version),
                                 {(const char *)&edition.password_serial, 1},
                                 buffer_slice(&text)};
    pending_ask_control(client, place, args, LENGTH(args), NULL);
    buffer_free(&text);
}

/* Sends only that user's line, as a rule. Control remembers each such line until it is next given
 * the whole text, and the default user's goes with requirepass's serial. */
static void hand_over_user(struct client *client, struct slice name)
{
    enum { AMENDMENT_LIMIT = 1024 };
    struct buffer line = {0};
    char digits[INTEGER_TEXT_LIMIT];
    uint64_t version = users_export_one(client->worker, name, &line);
    const struct slice args[] = {SLICE("acl"), SLICE("amend"),
                                 number_format_unsigned(digits, version), name,
                                 buffer_slice(&line)};
    if (version % AMENDMENT_LIMIT == 0 || slice_equal(name, SLICE("default")))
        hand_to_control(client, PENDING_ASIDE, "keep");
    else
        pending_ask_control(client, PENDING_ASIDE, args, LENGTH(args), NULL);
    buffer_free(&line);
}

static void setuser(struct call *call)
{
    struct buffer why = {0};
    if (users_set(call->worker, call->args[2], call->args + 3, call->count - 3, &why)) {
        reply_ok(call->reply);
        hand_over_user(call->client, call->args[2]);
    } else {
        reply_error(call->reply, "ERR %s", why.data);
    }
    buffer_free(&why);
}

static void deluser(struct call *call)
{
    for (size_t position = 2; position < call->count; position++) {
        if (slice_equal(call->args[position], SLICE("default"))) {
            reply_error(call->reply, "ERR The 'default' user cannot be removed");
            return;
        }
    }
    int64_t deleted = 0;
    for (size_t position = 2; position < call->count; position++)
        deleted += users_delete(call->worker, call->args[position]);
    reply_integer(call->reply, deleted);
    if (call->count == 3 && deleted == 1)
        hand_over_user(call->client, call->args[2]);
    else
        hand_to_control(call->client, PENDING_ASIDE, "keep");
}

static void save(struct call *call)
{
    hand_to_control(call->client, call_pending_place(call), "save");
}

/* Control's answer is an error, or the file's text after a plus sign. */
static void load_text(struct client *client, struct slice text, struct reply *reply)
{
    struct buffer why = {0};
    slice_advance(&text, 1);
    if (users_import(client->worker, text, &why)) {
        reply_ok(reply);
        hand_to_control(client, PENDING_ASIDE, "keep");
    } else {
        reply_error(reply, "ERR the ACL file is wrong, so no user has changed: %s", why.data);
    }
    buffer_free(&why);
}

static void load(struct call *call)
{
    pending_ask_control(call->client, call_pending_place(call), call->args, call->count, load_text);
}

static void reply_selector_fields(struct reply *reply, const struct selector *selector)
{
    static const struct {
        const char *name;
        void (*describe)(const struct selector *selector, struct buffer *out);
    } fields[] = {{"commands", selector_describe_commands},
                  {"keys", selector_describe_keys},
                  {"channels", selector_describe_channels}};
    for (size_t i = 0; i < LENGTH(fields); i++) {
        struct buffer text = {0};
        fields[i].describe(selector, &text);
        reply_field(reply, fields[i].name, buffer_slice(&text));
        buffer_free(&text);
    }
}

static void getuser(struct call *call)
{
    struct reply *reply = call->reply;
    struct user *user = users_find(call->worker, call->args[2]);
    if (!user) {
        reply_null(reply);
        return;
    }
    reply_map(reply, 6);
    reply_text(reply, "flags");
    reply_set(reply, 2 + user->needs_no_password);
    reply_text(reply, user->enabled ? "on" : "off");
    if (user->needs_no_password)
        reply_text(reply, "nopass");
    reply_text(reply, user->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload");
    reply_text(reply, "passwords");
    reply_array(reply, user->passwords.size / (2 * crypto_hash_sha256_BYTES + 1));
    WORD_EACH (hash, &user->passwords)
        reply_text(reply, hash);
    reply_selector_fields(reply, user->selectors);
    reply_text(reply, "selectors");
    reply_array(reply, user->selector_count - 1);
    for (size_t i = 1; i < user->selector_count; i++) {
        reply_map(reply, 3);
        reply_selector_fields(reply, &user->selectors[i]);
    }
    user_release(user);
}

static void list(struct call *call)
{
    size_t count;
    struct user **users = users_list(call->worker, &count);
    struct buffer line = {0};
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        line.size = 0;
        if (slice_is(call->args[1], "list"))
            user_describe(users[i], &line);
        reply_text(call->reply, line.size ? line.data : users[i]->name);
        user_release(users[i]);
    }
    buffer_free(&line);
    free(users);
}

static void whoami(struct call *call)
{
    reply_text(call->reply, call->client->user->name);
}

static void cat(struct call *call)
{
    unsigned category = call->count == 3 ? command_category_named(call->args[2]) : 0;
    if (call->count > 3) {
        call_reject_extra_args(call);
        return;
    }
    if (call->count == 3 && !category) {
        reply_error(call->reply, "ERR Unknown category '%.*s'", SLICE_PRINT(call->args[2], 128));
        return;
    }
    struct chunk *deferred = reply_defer(call->reply);
    size_t count = 0;
    for (; !category && command_category_labels[count].name; count++)
        reply_text(call->reply, command_category_labels[count].name + 1);
    for (const struct command *const *row = command_rows; *row; row++) {
        if (command_categories(*row) & category) {
            reply_text(call->reply, (*row)->name);
            count++;
        }
    }
    reply_finish_array(call->reply, deferred, count);
}

static void genpass(struct call *call)
{
    enum { MOST_BITS = 4096 };
    int64_t bits = 256;
    if (call->count > 3) {
        call_reject_extra_args(call);
        return;
    }
    if (call->count == 3 && !call_integer(call, 2, &bits))
        return;
    if (bits <= 0 || bits > MOST_BITS) {
        reply_error(
            call->reply,
            "ERR ACL GENPASS argument must be the number of bits for the output password, a "
            "positive number up to %d",
            MOST_BITS);
        return;
    }
    uint8_t random[MOST_BITS / 8];
    char hex[2 * sizeof random + 1];
    randombytes_buf(random, sizeof random);
    reply_bulk(call->reply, (struct slice){sodium_bin2hex(hex, sizeof hex, random, sizeof random),
                                           (size_t)(bits + 3) / 4});
}

static void dryrun(struct call *call)
{
    struct user *user = users_find(call->worker, call->args[2]);
    struct request inner = {.count = call->count - 3, .args = call->request->args + 3};
    const struct command *command = command_of(&inner);
    struct denial denial;
    if (!user) {
        reply_error(call->reply, "ERR User '%.*s' not found", SLICE_PRINT(call->args[2], 512));
    } else if (!command) {
        reply_error(call->reply, "ERR Command '%.*s' not found", SLICE_PRINT(call->args[3], 512));
    } else if (!command_accepts(command, inner.count)) {
        reply_error(call->reply, "ERR wrong number of arguments for '%s' command", command->name);
    } else if ((denial = acl_check(user, command, &inner)).reason == DENIED_NOTHING) {
        reply_ok(call->reply);
    } else {
        struct buffer why = {0};
        denial_describe(denial, user, command, &inner, true, &why);
        reply_bulk(call->reply, buffer_slice(&why));
        buffer_free(&why);
    }
    user_release(user);
}

#define FOR_ANYONE (NOSCRIPT | LOADING | STALE)
#define FOR_OPERATORS (FOR_ANYONE | ADMIN)

// clang-format off
static const struct command acl_subcommands[] = {
    {"acl|cat", cat, -2, NO_KEYS, FOR_ANYONE, 0,
     "[category]", "Lists the categories, or the commands in one."},
    {"acl|deluser", deluser, -3, NO_KEYS, FOR_OPERATORS, 0,
     "user [user ...]", "Deletes users, and closes their connections."},
    {"acl|dryrun", dryrun, -4, NO_KEYS, FOR_OPERATORS, 0,
     "user command [arg ...]", "Says whether a user may run a command."},
    {"acl|genpass", genpass, -2, NO_KEYS, FOR_ANYONE, 0,
     "[bits]", "Makes a random password."},
    {"acl|getuser", getuser, 3, NO_KEYS, FOR_OPERATORS, 0,
     "user", "Gives a user's rules, field by field."},
    {"acl|list", list, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Gives every user's rules, as in the ACL file."},
    {"acl|load", load, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Replaces the users by the ACL file's, unless it has a mistake."},
    {"acl|log", acl_log_command, -2, NO_KEYS, FOR_OPERATORS, 0,
     "[count|RESET]", "Gives the latest denials."},
    {"acl|save", save, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Writes the users to the ACL file."},
    {"acl|setuser", setuser, -3, NO_KEYS, FOR_OPERATORS, 0,
     "user [rule ...]", "Creates or changes a user."},
    {"acl|users", list, 2, NO_KEYS, FOR_OPERATORS, 0,
     "", "Names the users."},
    {"acl|whoami", whoami, 2, NO_KEYS, FOR_ANYONE, 0,
     "", "Names the connection's user."},
    HELP_ROW("acl", 0),
    {0},
};

const struct command acl_commands[] = {
    {"acl", NULL, -2, .summary = "Manages users and what they may do.",
     .subcommands = acl_subcommands},
    {0},
};
// clang-format on
