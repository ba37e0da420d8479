/* A prompt for any command, with editing and history. */
#include <editline/readline.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/words.h"
#include "control/config/directive.h"
#include "tools/ctl/report.h"
#include "tools/ctl/session.h"
#include "tools/ctl/text.h"

enum { HISTORY_LINES = 1000 };

static void print_line(const char *before, struct slice bytes, const char *after)
{
    struct buffer text = {0};
    text_escape(&text, bytes);
    printf("%s%s%s\n", before, text.data, after);
    buffer_free(&text);
}

/* `is_prose` is for replies such as INFO's, whose lines are meant to be read as lines. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as hiredis has parsed.
static void print_reply(const redisReply *reply, int indent, bool is_prose)
{
    if (reply->type == REDIS_REPLY_INTEGER) {
        printf("(integer) %lld\n", reply->integer);
    } else if (reply->type == REDIS_REPLY_NIL) {
        puts("(nil)");
    } else if (reply->type == REDIS_REPLY_STRING && is_prose) {
        for (struct slice text = reply_slice(reply); text.size > 0;) {
            struct slice line = slice_take_until(&text, '\n');
            line.size -= line.size > 0 && line.data[line.size - 1] == '\r';
            print_line("", line, "");
        }
    } else if (reply->type != REDIS_REPLY_ARRAY) {
        const char *quote = reply->type == REDIS_REPLY_STRING ? "\"" : "";
        print_line(reply->type == REDIS_REPLY_ERROR ? "(error) " : quote, reply_slice(reply),
                   quote);
    } else if (reply->elements == 0) {
        puts("(empty array)");
    }
    int width = snprintf(NULL, 0, "%zu", reply->elements);
    for (size_t i = 0; i < reply->elements; i++) {
        printf("%*zu) ", width + (i > 0 ? indent : 0), i + 1);
        print_reply(reply->element[i], indent + width + 2, false);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as hiredis has parsed.
static cJSON *json_of(const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_NIL)
        return cJSON_CreateNull();
    cJSON *json = reply->type == REDIS_REPLY_ARRAY ? cJSON_CreateArray() : cJSON_CreateObject();
    for (size_t i = 0; i < reply->elements; i++)
        cJSON_AddItemToArray(json, json_of(reply->element[i]));
    if (reply->type == REDIS_REPLY_ARRAY)
        return json;
    report_reply(json, "error", reply);
    if (reply->type == REDIS_REPLY_ERROR)
        return json;
    cJSON *value = cJSON_DetachItemViaPointer(json, json->child);
    cJSON_Delete(json);
    return value;
}

struct line {
    struct buffer bytes, slices;
    const struct slice *args;
    size_t count;
};

static bool split_line(struct line *line, const char *text)
{
    struct slice rest = slice_of(text);
    line->bytes.size = line->slices.size = 0;
    /* No word is longer than it was typed, so the bytes won't move. */
    buffer_reserve(&line->bytes, rest.size + 1);
    enum word_status status;
    for (size_t start = 0; (status = words_next(&rest, &line->bytes)) == WORD_FOUND;
         start = line->bytes.size)
        buffer_append(&line->slices,
                      &(struct slice){line->bytes.data + start, line->bytes.size - start},
                      sizeof(struct slice));
    line->args = (const struct slice *)line->slices.data;
    line->count = line->slices.size / sizeof(struct slice);
    return status == WORD_END;
}

static bool has_word(const struct line *line, size_t within, const char *const *words)
{
    for (; *words; words++) {
        for (size_t i = 0; i < LESSER(line->count, within); i++) {
            if (slice_is(line->args[i], *words))
                return true;
        }
    }
    return false;
}

#define HAS_WORD(line, within, ...) has_word(line, within, (const char *const[]){__VA_ARGS__, NULL})

static bool may_hold_secret(const struct line *line)
{
    for (size_t i = 0; i < line->count && HAS_WORD(line, 1, "config"); i++) {
        const struct directive *directive = directive_find(line->args[i]);
        if (directive && directive->flags & SECRET)
            return true;
    }
    return HAS_WORD(line, SIZE_MAX, "auth", "auth2", "setuser", "requirepass", "masterauth");
}

static void show(const struct ctl *ctl, const struct line *line, const redisReply *reply)
{
    if (ctl->json) {
        cJSON *json = json_of(reply);
        char *text = cJSON_PrintUnformatted(json);
        puts(text);
        cJSON_free(text);
        cJSON_Delete(json);
    } else {
        print_reply(reply, 0,
                    HAS_WORD(line, 1, "info", "latency", "memory") ||
                        (HAS_WORD(line, 1, "client", "cluster") &&
                         HAS_WORD(line, 2, "list", "info", "nodes")));
    }
    if (fflush(stdout) != 0)
        ctl_exit(CTL_FAILED, "can't write the output: %m");
}

static bool run_line(const struct ctl *ctl, struct session *session, const struct line *line)
{
    if (HAS_WORD(line, 1, "hello") && HAS_WORD(line, 2, "3")) {
        fputs("This shell speaks RESP2; redis-cli -3 speaks RESP3.\n", stderr);
        return false;
    }
    /* These get other than one reply. */
    if (HAS_WORD(line, 1, "unsubscribe", "punsubscribe", "sunsubscribe", "sync", "psync") ||
        (HAS_WORD(line, 1, "client") && HAS_WORD(line, 2, "reply"))) {
        fputs("That command has no use in this shell.\n", stderr);
        return false;
    }
    /* After these the server does the talking, until Ctrl-C. */
    bool streams = HAS_WORD(line, 1, "monitor", "subscribe", "psubscribe", "ssubscribe");
    for (size_t count = line->count;; count = 0) {
        const redisReply *reply = session_try(session, line->args, count);
        if (!reply && HAS_WORD(line, 1, "shutdown"))
            exit(CTL_OK);
        if (!reply)
            ctl_exit(CTL_UNREACHABLE, "the server at %s has gone", session->name.data);
        show(ctl, line, reply);
        if (!streams || reply->type == REDIS_REPLY_ERROR)
            return reply->type != REDIS_REPLY_ERROR;
    }
}

/* The caller frees it. NULL at the end. */
static char *next_line(bool is_interactive)
{
    if (is_interactive)
        return readline("shunt> ");
    char *text = NULL;
    if (getline(&text, &(size_t){0}, stdin) >= 0)
        return text;
    free(text);
    return NULL;
}

static enum ctl_status shell(struct ctl *ctl)
{
    struct session session = session_open(ctl);
    bool is_interactive = isatty(STDIN_FILENO), all_succeeded = true;
    struct buffer history = {0};
    if (is_interactive && getenv("HOME")) {
        buffer_printf(&history, "%s/.shuntctl_history", getenv("HOME"));
        umask(077);
        stifle_history(HISTORY_LINES);
        read_history(history.data);
    }
    struct line line = {0};
    bool has_quit = false;
    for (char *text; !has_quit && (text = next_line(is_interactive)); free(text)) {
        if (!split_line(&line, text)) {
            fputs("The quotes are unbalanced.\n", stderr);
            all_succeeded = false;
            continue;
        }
        has_quit = HAS_WORD(&line, 1, "quit", "exit");
        if (line.count == 0 || has_quit)
            continue;
        if (is_interactive && !may_hold_secret(&line)) {
            add_history(text);
            if (history.size > 0)
                write_history(history.data);
        }
        all_succeeded &= run_line(ctl, &session, &line);
    }
    buffer_free(&line.bytes);
    buffer_free(&line.slices);
    buffer_free(&history);
    session_close(&session);
    return all_succeeded || is_interactive ? CTL_OK : CTL_FAILED;
}

const struct subcommand shell_subcommands[] = {
    {"shell", shell, "", 0, 0, "Runs commands from a prompt, or from stdin."},
    {0},
};
