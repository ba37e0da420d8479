#include "dataplane/command/acl/users.h"

#include <ctype.h>
#include <sodium.h>

#include "base/allocate.h"
#include "base/words.h"
#include "dataplane/client/pubsub.h"
#include "dataplane/client/waiter.h"
#include "dataplane/command/acl/check.h"
#include "dataplane/command/acl/log.h"
#include "dataplane/command/acl/rules.h"

#define DEFAULT_NAME SLICE("default")

struct seat {
    struct named named;
    struct user *user;
};

static struct roll *lock_table(struct worker *worker)
{
    return worker_lock(worker, &worker->server->users);
}

static bool default_channels(const struct worker *worker)
{
    return worker->settings.acl_pubsub_default == CHANNELS_ALL;
}

static struct user *user_in(const struct index *names, struct slice name)
{
    const struct seat *seat = names_find(names, name);
    return seat ? seat->user : NULL;
}

/* Takes over the caller's hold. */
static void seat_user(struct worker *worker, struct index *names, struct user *user)
{
    struct seat *seat = names_find(names, slice_of(user->name));
    seat =
        seat ? seat : names_add(names, &worker->uncounted_heap, slice_of(user->name), sizeof *seat);
    user_release(seat->user);
    seat->user = user;
    user->identity = user->identity ? user->identity : ++worker->server->last_user_identity;
}

static void clear_seats(struct worker *worker, struct index *names)
{
    size_t cursor = 0;
    for (struct seat *seat; (seat = names_next(names, &cursor));)
        user_release(seat->user);
    names_clear(names, &worker->uncounted_heap);
}

/* The default user as requirepass has it: `old`, or else one that may do anything. */
static struct user *default_user_for(const struct worker *worker, const struct user *old)
{
    const struct password *password = &worker->settings.password;
    char hash[1 + 2 * sizeof password->sha256 + 1] = "#";
    sodium_bin2hex(hash + 1, sizeof hash - 1, password->sha256, sizeof password->sha256);
    const struct slice rules[] = {
        SLICE("resetpass"), password->is_set ? slice_of(hash) : SLICE("nopass"),
        SLICE("on"),        SLICE("~*"),
        SLICE("&*"),        SLICE("+@all")};
    struct user *user = old ? user_copy(old) : user_new(DEFAULT_NAME, true);
    user_apply(user, rules, old ? 2 : LENGTH(rules), true, NULL);
    return user;
}

/* Whichever core first sees requirepass set applies it, once. */
static void apply_requirepass(struct worker *worker, struct roll *table)
{
    struct server *server = worker->server;
    const struct user *old = user_in(&table->names, DEFAULT_NAME);
    if (old && worker->settings_version <= server->password_settings_version)
        return;
    server->password_settings_version = worker->settings_version;
    if (old && memcmp(&server->password, &worker->settings.password, sizeof server->password) == 0)
        return;
    server->password = worker->settings.password;
    seat_user(worker, &table->names, default_user_for(worker, old));
    server->users_version++;
}

static bool may_keep_subscriptions(const struct client *client)
{
    for (enum topic_kind kind = 0; client->subscriptions && kind < TOPIC_KIND_COUNT; kind++) {
        size_t cursor = 0;
        for (const void *topic;
             (topic = names_next(&client->subscriptions->by_kind[kind], &cursor));) {
            if (!user_may_use_channel(client->user, name_of(topic), kind == TOPIC_PATTERN))
                return false;
        }
    }
    return true;
}

static bool may_serve(const struct user *user, const struct waiter *waiter, struct buffer *error)
{
    struct denial denial = acl_check(user, waiter->command, waiter->request);
    if (denial.reason == DENIED_NOTHING)
        return true;
    buffer_printf(error, "NOPERM ");
    denial_describe(denial, user, waiter->command, waiter->request, false, error);
    return false;
}

static void recheck_waiter(struct client *client)
{
    struct buffer error = {0};
    if (!may_serve(client->user, client->waiter, &error))
        waiter_dismiss(client, error.data);
    buffer_free(&error);
}

enum waiter_standing users_judge_waiter(struct worker *worker, struct waiter *waiter)
{
    if (likely(waiter->users_version == worker->server->users_version))
        return WAITER_PERMITTED;
    struct user *latest = users_find(worker, slice_of(waiter->user->name));
    struct buffer error = {0};
    enum waiter_standing standing = !latest || latest->identity != waiter->user->identity
                                        ? WAITER_USER_GONE
                                    : may_serve(latest, waiter, &error) ? WAITER_PERMITTED
                                                                        : WAITER_DENIED;
    if (standing == WAITER_DENIED)
        reply_error(&waiter->reply, "%s", error.data);
    buffer_free(&error);
    user_release(latest);
    return standing;
}

static void reseat_clients(struct worker *worker)
{
    struct user *latest = NULL;
    LIST_EACH (node, &worker->clients) {
        struct client *client = CONTAINER_OF(node, struct client, link);
        if (client->is_loader || client->is_courier)
            continue;
        if (!latest || latest->identity != client->user->identity) {
            user_release(latest);
            latest = users_find(worker, slice_of(client->user->name));
        }
        bool exists = latest && latest->identity == client->user->identity;
        if (exists && latest != client->user)
            client_become(client, latest);
        if (!exists || !may_keep_subscriptions(client))
            client_dismiss(client);
        else if (client->waiter)
            recheck_waiter(client);
    }
    user_release(latest);
}

void users_catch_up(struct worker *worker)
{
    struct roll *table = lock_table(worker);
    apply_requirepass(worker, table);
    worker->users_settings_version = worker->settings_version;
    bool changed = worker->users_version != worker->server->users_version;
    worker->users_version = worker->server->users_version;
    user_release(worker->default_user);
    worker->default_user = user_hold(user_in(&table->names, DEFAULT_NAME));
    roll_unlock(table);
    if (changed)
        reseat_clients(worker);
}

struct user *users_find(struct worker *worker, struct slice name)
{
    struct roll *table = lock_table(worker);
    struct user *user = user_in(&table->names, name);
    if (user)
        user_hold(user);
    roll_unlock(table);
    return user;
}

static void deliver_news(struct worker *worker, struct mail *mail)
{
    free(mail);
    users_refresh(worker);
}

/* By mail, so that each core has the change before any message that is published after it. */
static void publish(struct worker *worker, struct roll *table)
{
    worker->server->users_version++;
    roll_unlock(table);
    users_catch_up(worker);
    for (unsigned core = 0; core < worker->server->core_count; core++) {
        struct mail *news = allocate(sizeof *news);
        *news = (struct mail){.deliver = deliver_news, .core = core};
        mail_post(worker, news);
    }
}

static bool check_name(struct slice name, struct buffer *why)
{
    for (size_t i = 0; i < name.size; i++) {
        if (!name.data[i] || isspace((unsigned char)name.data[i])) {
            buffer_printf(why, "Usernames can't contain spaces or null characters");
            return false;
        }
    }
    if (name.size == 0)
        buffer_printf(why, "Usernames can't be empty");
    return name.size > 0;
}

bool users_set(struct worker *worker, struct slice name, const struct slice *rules, size_t count,
               struct buffer *why)
{
    if (!check_name(name, why))
        return false;
    struct roll *table = lock_table(worker);
    const struct user *old = user_in(&table->names, name);
    struct user *user = old ? user_copy(old) : user_new(name, default_channels(worker));
    if (!user_apply(user, rules, count, default_channels(worker), why)) {
        roll_unlock(table);
        user_release(user);
        return false;
    }
    seat_user(worker, &table->names, user);
    publish(worker, table);
    return true;
}

bool users_delete(struct worker *worker, struct slice name)
{
    struct roll *table = lock_table(worker);
    struct seat *seat = names_find(&table->names, name);
    if (!seat) {
        roll_unlock(table);
        return false;
    }
    user_release(seat->user);
    names_remove(&table->names, &worker->uncounted_heap, seat);
    publish(worker, table);
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct user *const *)a)->name, (*(struct user *const *)b)->name);
}

static struct user **list_at_version(struct worker *worker, size_t *count,
                                     struct users_edition *edition)
{
    struct roll *table = lock_table(worker);
    struct user **users = allocate(table->names.count * sizeof(struct user *));
    size_t cursor = *count = 0;
    for (const struct seat *seat; (seat = names_next(&table->names, &cursor));)
        users[(*count)++] = user_hold(seat->user);
    *edition =
        (struct users_edition){worker->server->users_version, worker->server->password.serial};
    roll_unlock(table);
    qsort(users, *count, sizeof(struct user *), compare_names);
    return users;
}

struct user **users_list(struct worker *worker, size_t *count)
{
    return list_at_version(worker, count, &(struct users_edition){0});
}

struct users_edition users_export(struct worker *worker, struct buffer *out)
{
    size_t count;
    struct users_edition edition;
    struct user **users = list_at_version(worker, &count, &edition);
    for (size_t i = 0; i < count; i++) {
        user_describe(users[i], out);
        buffer_printf(out, "\n");
        user_release(users[i]);
    }
    free(users);
    return edition;
}

uint64_t users_export_one(struct worker *worker, struct slice name, struct buffer *out)
{
    struct roll *table = lock_table(worker);
    const struct user *user = user_in(&table->names, name);
    uint64_t version = worker->server->users_version;
    if (user) {
        user_describe(user, out);
        buffer_printf(out, "\n");
    }
    roll_unlock(table);
    return version;
}

/* As in Redis, an ACL file has no quoting. */
static void split_at_spaces(struct slice line, struct buffer *words)
{
    for (size_t at = 0, start; at < line.size; at++) {
        for (start = at; at < line.size && !isspace((unsigned char)line.data[at]);)
            at++;
        if (at > start)
            buffer_append(words, &(struct slice){line.data + start, at - start},
                          sizeof(struct slice));
    }
}

static bool import_words(struct worker *worker, struct index *fresh, const struct slice *words,
                         size_t count, struct buffer *why)
{
    if (count == 0 || words[0].data[0] == '#')
        return true;
    if (count < 2 || !slice_is(words[0], "user")) {
        buffer_printf(why, "a line should start with the word 'user' and a name");
        return false;
    }
    if (!check_name(words[1], why))
        return false;
    if (user_in(fresh, words[1])) {
        buffer_printf(why, "the user '%.*s' is defined twice", SLICE_PRINT(words[1], 128));
        return false;
    }
    struct user *user = user_new(words[1], default_channels(worker));
    seat_user(worker, fresh, user);
    return user_apply(user, words + 2, count - 2, default_channels(worker), why);
}

static bool import_lines(struct worker *worker, struct index *fresh, struct slice text,
                         struct buffer *why)
{
    struct buffer words = {0}, complaint = {0};
    bool good = true;
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        slice_advance(&text, 3);
    if (memchr(text.data, '\0', text.size)) {
        buffer_printf(why, "there is a NUL byte; if the file is UTF-16, save it as UTF-8");
        return false;
    }
    for (unsigned number = 1; good && text.size > 0; number++) {
        struct slice line = words_take_line(&text);
        words.size = 0;
        split_at_spaces(line, &words);
        good = import_words(worker, fresh, (const struct slice *)words.data,
                            words.size / sizeof(struct slice), &complaint);
        if (!good)
            buffer_printf(why, "line %u: %s", number, complaint.data);
    }
    buffer_free(&words);
    buffer_free(&complaint);
    return good;
}

bool users_import(struct worker *worker, struct slice text, struct buffer *why)
{
    struct index fresh = {0};
    if (!import_lines(worker, &fresh, text, why)) {
        clear_seats(worker, &fresh);
        return false;
    }
    /* Redis would leave it open here, whatever requirepass says. */
    if (!user_in(&fresh, DEFAULT_NAME))
        seat_user(worker, &fresh, default_user_for(worker, NULL));

    struct roll *table = lock_table(worker);
    size_t cursor = 0;
    for (struct seat *seat; (seat = names_next(&fresh, &cursor));) {
        const struct user *old = user_in(&table->names, name_of(seat));
        seat->user->identity = old ? old->identity : seat->user->identity;
    }
    clear_seats(worker, &table->names);
    table->names = fresh;
    publish(worker, table);
    return true;
}

void users_reapply_password(struct worker *worker)
{
    struct roll *table = lock_table(worker);
    seat_user(worker, &table->names,
              default_user_for(worker, user_in(&table->names, DEFAULT_NAME)));
    publish(worker, table);
}

bool call_authenticate(struct call *call, struct slice name, struct slice password)
{
    struct user *user = users_find(call->worker, name);
    bool accepted = user && user_accepts_password(user, password);
    if (accepted) {
        client_become(call->client, user);
        call->client->authenticated = true;
    } else {
        acl_log_add(call, DENIED_AUTH, name, call->args[0]);
        reply_error(call->reply, "WRONGPASS invalid username-password pair or user is disabled.");
    }
    user_release(user);
    return accepted;
}

void users_close(struct worker *worker)
{
    user_release(worker->default_user);
    clear_seats(worker, &worker->server->users.names);
    notebook_clear(&worker->server->denials);
}
