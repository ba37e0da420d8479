#include "control/users.h"

#include <errno.h>

#include "base/log.h"
#include "control/file.h"
#include "control/mapping.h"

/* Appends it, whatever its size, since ACL SAVE writes any. False, with errno set. */
static bool read_aclfile(const struct config *config, struct buffer *text)
{
    struct mapping file;
    if (!mapping_open(&file, config->aclfile))
        return false;
    buffer_append(text, file.contents.data, file.contents.size);
    bool is_intact = mapping_is_intact(&file);
    mapping_close(&file);
    if (!is_intact)
        errno = EIO;
    return is_intact;
}

bool user_text_open(struct user_text *users, const struct config *config)
{
    struct slice text = slice_of(config->users);
    if (config->aclfile[0] && text.size > 0)
        return log_failure(
            "users are given both by \"user\" directives and by aclfile; keep one or the other");
    if (config->aclfile[0] && !read_aclfile(config, &users->text))
        return log_failure("can't read aclfile %s: %m", config->aclfile);
    buffer_append(&users->text, text.data, text.size);
    users->password_serial = config->settings.password.serial;
    return true;
}

struct amendment {
    uint64_t version;
    struct buffer name, line;
};

static struct amendment *amendments_of(const struct user_text *users, size_t *count)
{
    *count = users->amendments.size / sizeof(struct amendment);
    return (struct amendment *)users->amendments.data;
}

static struct slice name_on(struct slice line)
{
    slice_take_until(&line, ' ');
    return slice_take_until(&line, ' ');
}

static bool comes_before(struct slice a, struct slice b)
{
    int order = memcmp(a.data, b.data, LESSER(a.size, b.size));
    return order != 0 ? order < 0 : a.size < b.size;
}

/* Where that user's line is, or would be. It is empty in that case. */
static struct slice find_line(struct slice text, struct slice name)
{
    while (text.size > 0) {
        const char *newline = memrchr(text.data, '\n', text.size / 2);
        size_t start = newline ? (size_t)(newline + 1 - text.data) : 0;
        struct slice rest = {text.data + start, text.size - start};
        struct slice found = name_on(slice_take_until(&rest, '\n'));
        if (slice_equal(found, name))
            return (struct slice){text.data + start, text.size - start - rest.size};
        text = comes_before(found, name) ? rest : (struct slice){text.data, start};
    }
    return text;
}

static void apply(struct buffer *text, const struct amendment *amendment)
{
    struct slice line = buffer_slice(&amendment->line);
    buffer_reserve(text, line.size + 1);
    struct slice old = find_line(buffer_slice(text), buffer_slice(&amendment->name));
    size_t start = (size_t)(old.data - text->data), after = text->size - start - old.size;
    memmove(text->data + start + line.size, old.data + old.size, after);
    copy_bytes(text->data + start, line.data, line.size);
    text->size = start + line.size + after;
}

static void drop_amendments(struct user_text *users, uint64_t last_version)
{
    size_t count, kept = 0;
    struct amendment *amendments = amendments_of(users, &count);
    for (size_t i = 0; i < count; i++) {
        if (amendments[i].version > last_version) {
            amendments[kept++] = amendments[i];
        } else {
            buffer_free(&amendments[i].name);
            buffer_free(&amendments[i].line);
        }
    }
    users->amendments.size = kept * sizeof *amendments;
}

void user_text_amend(struct user_text *users, uint64_t version, struct slice name,
                     struct slice line)
{
    if (version <= users->version)
        return;
    size_t count;
    const struct amendment *others = amendments_of(users, &count);
    for (size_t i = 0; i < count; i++) {
        if (others[i].version >= version && slice_equal(buffer_slice(&others[i].name), name))
            return;
    }
    struct amendment amendment = {version};
    buffer_append(&amendment.name, name.data, name.size);
    buffer_append(&amendment.line, line.data, line.size);
    buffer_append(&users->amendments, &amendment, sizeof amendment);
    /* Until a core has given it, the text is as the operator wrote it. */
    if (users->version > 0)
        apply(&users->text, &amendment);
}

void user_text_forget_versions(struct user_text *users)
{
    users->version = 0;
    drop_amendments(users, UINT64_MAX);
}

void user_text_close(struct user_text *users)
{
    user_text_forget_versions(users);
    buffer_free(&users->amendments);
    buffer_free(&users->text);
    buffer_free(&users->filed);
}

void user_text_keep(struct user_text *users, uint64_t version, uint8_t password_serial,
                    struct slice text)
{
    if (version < users->version)
        return;
    users->version = version;
    users->password_serial = password_serial;
    users->text.size = 0;
    buffer_append(&users->text, text.data, text.size);
    drop_amendments(users, version);
    size_t count;
    const struct amendment *later = amendments_of(users, &count);
    for (size_t i = 0; i < count; i++)
        apply(&users->text, &later[i]);
}

static void load(const struct config *config, struct reply *reply)
{
    struct buffer text = {0};
    if (read_aclfile(config, &text)) {
        queue_append(reply->queue, "+", 1);
        queue_append(reply->queue, buffer_slice(&text).data, text.size);
    } else {
        reply_error(reply, "ERR Error loading ACLs, opening file '%s': %s", config->aclfile,
                    strerror(errno));
    }
    buffer_free(&text);
}

void user_text_command(struct user_text *users, const struct config *config,
                       const struct slice *args, struct reply *reply)
{
    bool loads = slice_is(args[0], "load"), saves = slice_is(args[0], "save");
    int64_t version;
    if (!loads && number_parse_integer(args[1], &version)) {
        if (slice_is(args[0], "amend"))
            user_text_amend(users, (uint64_t)version, args[2], args[3]);
        else
            user_text_keep(users, (uint64_t)version, (uint8_t)args[2].data[0], args[3]);
    }
    if ((loads || saves) && !config->aclfile[0]) {
        reply_error(reply, "ERR This Redis instance is not configured to use an ACL file. Set "
                           "aclfile to keep users in one.");
    } else if (loads) {
        load(config, reply);
    } else if (saves && !file_replace(config->aclfile, buffer_slice(&users->text))) {
        log_error("can't write aclfile %s: %m", config->aclfile);
        reply_error(reply, "ERR There was an error trying to save the ACLs. Please check the "
                           "server logs for more information");
    } else {
        reply_ok(reply);
    }
}

void user_text_complain(const struct config *config, struct slice complaint)
{
    struct slice rest = complaint, sources = slice_of(config->users_given_at), where = {0};
    int64_t line;
    slice_take_until(&rest, ' ');
    if (number_parse_integer(slice_take_until(&rest, ':'), &line)) {
        while (line-- > 0)
            where = slice_take_until(&sources, '\n');
    }
    if (where.size > 0)
        log_error("%.*s:%.*s", (int)where.size, where.data, SLICE_PRINT(rest, 900));
    else
        log_error("%s%s: %.*s", config->aclfile[0] ? "aclfile " : "the user directives",
                  config->aclfile, SLICE_PRINT(complaint, 900));
}

void user_text_mark_filed(struct user_text *users)
{
    users->filed.size = 0;
    buffer_append(&users->filed, users->text.data, users->text.size);
}

bool user_text_is_filed(const struct user_text *users, const struct config *config)
{
    return users->password_serial == config->settings.password.serial &&
           slice_equal(buffer_slice(&users->filed), buffer_slice(&users->text));
}
