#include "dataplane/command/acl/check.h"

#include "base/glob.h"
#include "dataplane/command/acl/log.h"
#include "dataplane/command/acl/rules.h"
#include "dataplane/command/key_use.h"

static bool allows_first_argument(const struct selector *selector, const struct command *command,
                                  const struct request *request)
{
    size_t size = strlen(command->name);
    bool allowed = false;
    WORD_EACH (rule, &selector->rules) {
        if (rule[0] == '-' && rule[1] == '@' &&
            command_category_named(slice_of(rule + 2)) & command_categories(command))
            allowed = false;
        else if (request->count > 1 && rule[0] == '+' &&
                 strncmp(rule + 1, command->name, size) == 0 && rule[1 + size] == '|')
            allowed |= slice_is(request->args[1], rule + size + 2);
    }
    return allowed;
}

static bool allows_command(const struct selector *selector, const struct command *command,
                           const struct request *request)
{
    size_t number = command_number(command);
    return command->flags & NO_AUTH || selector->commands[number / 64] >> number % 64 & 1 ||
           (!command->subcommands && allows_first_argument(selector, command, request));
}

static bool allows_key(const struct selector *selector, struct slice name, unsigned use)
{
    unsigned needs = (use & USE_ACCESS ? NEED_READ : 0) |
                     (use & (USE_UPDATE | USE_INSERT | USE_DELETE) ? NEED_WRITE : 0);
    WORD_EACH (word, &selector->keys) {
        if (((unsigned)word[0] & needs) == needs && glob_match(slice_of(word + 1), name))
            return true;
    }
    return use & USE_NOT_KEY;
}

/* A pattern is allowed only by a rule that is that very pattern. */
static bool allows_channel(const struct selector *selector, struct slice channel, bool is_pattern)
{
    WORD_EACH (word, &selector->channels) {
        if (is_pattern ? slice_equal(slice_of(word), channel) : glob_match(slice_of(word), channel))
            return true;
    }
    return selector->all_channels;
}

struct key_check {
    const struct selector *selector;
    const struct command *command;
    const struct request *request;
    size_t denied_at;
};

static void check_key(void *context, size_t position)
{
    struct key_check *check = context;
    if (!check->denied_at && !allows_key(check->selector, check->request->args[position],
                                         key_use_of(check->command, check->request, position)))
        check->denied_at = position;
}

static struct denial check_selector(const struct selector *selector, const struct command *command,
                                    const struct request *request)
{
    if (!allows_command(selector, command, request))
        return (struct denial){DENIED_COMMAND};
    struct key_check check = {selector, command, request};
    if (!selector->all_keys)
        command_each_key(command, request, check_key, &check);
    if (check.denied_at)
        return (struct denial){DENIED_KEY, check.denied_at};

    size_t end = command->flags & SUBSCRIBES ? request->count : command->flags & PROPAGATES ? 2 : 0;
    for (size_t position = 1; position < end; position++) {
        if (!allows_channel(selector, request->args[position], command->flags & ON_PATTERNS))
            return (struct denial){DENIED_CHANNEL, position};
    }
    return (struct denial){DENIED_NOTHING};
}

struct denial acl_check(const struct user *user, const struct command *command,
                        const struct request *request)
{
    struct denial furthest = {DENIED_COMMAND};
    for (size_t i = 0; i < user->selector_count; i++) {
        struct denial denial = check_selector(&user->selectors[i], command, request);
        if (denial.reason == DENIED_NOTHING)
            return denial;
        if (denial.reason > furthest.reason ||
            (denial.reason == furthest.reason && denial.position > furthest.position))
            furthest = denial;
    }
    return furthest;
}

bool acl_permits(const struct client *client, const struct command *command,
                 const struct request *request)
{
    return !client->is_restricted ||
           acl_check(client->user, command, request).reason == DENIED_NOTHING;
}

void denial_describe(struct denial denial, const struct user *user, const struct command *command,
                     const struct request *request, bool verbose, struct buffer *out)
{
    const char *what = denial.reason == DENIED_KEY ? "key" : "channel";
    if (denial.reason == DENIED_COMMAND)
        buffer_printf(out, "User %s has no permissions to run the '%s' command", user->name,
                      command->name);
    else if (verbose)
        buffer_printf(out, "User %s has no permissions to access the '%.*s' %s", user->name,
                      SLICE_PRINT(request->args[denial.position], 1024), what);
    else
        buffer_printf(out, "No permissions to access a %s", what);
}

bool call_is_permitted(struct call *call, const struct command *command,
                       const struct request *request, struct buffer *why)
{
    if (likely(!call->client->is_restricted))
        return true;
    const struct user *user = call->client->user;
    struct denial denial = acl_check(user, command, request);
    if (denial.reason == DENIED_NOTHING)
        return true;
    acl_log_add(call, denial.reason, slice_of(user->name),
                denial.reason == DENIED_COMMAND ? slice_of(command->name)
                                                : request->args[denial.position]);
    denial_describe(denial, user, command, request, false, why);
    return false;
}

static bool reads_any_key(const struct selector *selector)
{
    WORD_EACH (word, &selector->keys) {
        if (word[0] & NEED_READ && strcmp(word + 1, "*") == 0)
            return true;
    }
    return selector->all_keys;
}

bool call_may_read_any_key(const struct call *call)
{
    const struct user *user = call->client->user;
    for (size_t i = 0; call->client->is_restricted && i < user->selector_count; i++) {
        if (reads_any_key(&user->selectors[i]) &&
            check_selector(&user->selectors[i], call->command, call->request).reason ==
                DENIED_NOTHING)
            return true;
    }
    return !call->client->is_restricted;
}

bool call_may_use_key(const struct call *call, struct slice name, unsigned use)
{
    const struct user *user = call->client->user;
    for (size_t i = 0; call->client->is_restricted && i < user->selector_count; i++) {
        const struct selector *selector = &user->selectors[i];
        if (allows_command(selector, call->command, call->request) &&
            (selector->all_keys || allows_key(selector, name, use)))
            return true;
    }
    return !call->client->is_restricted;
}

bool user_may_use_channel(const struct user *user, struct slice channel, bool is_pattern)
{
    for (size_t i = 0; i < user->selector_count; i++) {
        if (allows_channel(&user->selectors[i], channel, is_pattern))
            return true;
    }
    return false;
}
