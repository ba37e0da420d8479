#include "control/load/feed.h"

#include "base/allocate.h"

enum {
    BATCH_BYTES = 32 * KIB,
    /* From here on, bytes go from the file's mapping to the pipe without a copy between. */
    LENT_FROM_BYTES = 16 * KIB,
    /* More than can be between here and the core's execution, at ten bytes a command. */
    OFFSETS_KEPT = 128 * 1024,
};

_Static_assert(OFFSETS_KEPT * 10 > FEED_FULL_BYTES + PIPE_WINDOW_BYTES + 4 * MESSAGE_PART_BYTES,
               "a failed command's offset must still be known");

static void on_writable(void *context)
{
    struct feed *feed = context;
    feed->hooks->progressed(feed->context);
}

static void hear_line(struct feed *feed, const char *line)
{
    if (line[0] == LOAD_SYNCED) {
        feed->awaits_sync = false;
        feed->hooks->progressed(feed->context);
        return;
    }
    char *why;
    uint64_t number = strtoull(line + 1, &why, 10);
    if (line[0] == LOAD_FAILED_COMMAND)
        number = feed->command_offsets[number % OFFSETS_KEPT];
    feed->hooks->failed(feed->context, number, slice_of(why + (*why == ' ')));
}

static void on_output(void *context, struct slice bytes)
{
    struct feed *feed = context;
    for (size_t i = 0; i < bytes.size; i++) {
        buffer_append(&feed->heard, bytes.data[i] == '\n' ? "" : &bytes.data[i], 1);
        if (bytes.data[i] == '\n') {
            hear_line(feed, feed->heard.data);
            feed->heard.size = 0;
        }
    }
    pipe_acknowledge(feed->pipe);
}

static void on_closed(void *context)
{
    struct feed *feed = context;
    feed->pipe = NULL;
    feed->awaits_sync = false;
    feed->hooks->failed(feed->context, 0, SLICE("a core closed the loader's pipe"));
    feed->hooks->progressed(feed->context);
}

static const struct pipe_hooks pipe_hooks = {on_output, on_writable, on_closed};

void feed_open(struct feed *feed, struct switchboard *switchboard, unsigned core,
               const struct feed_hooks *hooks, void *context)
{
    *feed = (struct feed){.hooks = hooks,
                          .context = context,
                          .pipe = pipe_open_to(switchboard, core, PIPE_LOADER, &pipe_hooks, feed),
                          .command_offsets = allocate(OFFSETS_KEPT * sizeof(uint64_t))};
}

void feed_close(struct feed *feed)
{
    if (feed->pipe)
        pipe_close(feed->pipe);
    queue_clear(&feed->unsent);
    buffer_free(&feed->keys);
    buffer_free(&feed->heard);
    free(feed->command_offsets);
    *feed = (struct feed){0};
}

static void leave_to_lender(void *owner)
{
    (void)owner;
}

static void add_bytes(struct feed *feed, struct slice bytes)
{
    if (bytes.size < LENT_FROM_BYTES)
        queue_append(&feed->unsent, bytes.data, bytes.size);
    else
        queue_append_shared(&feed->unsent, bytes, leave_to_lender, NULL);
}

/* `last` are bytes that end the batch, and may be lent. */
static void end_batch(struct feed *feed, struct slice last)
{
    if (feed->keys.size == 0)
        return;
    struct reply writer = {.queue = &feed->unsent, .protocol = 2};
    reply_array(&writer, 2);
    reply_text(&writer, LOAD_KEYS);
    reply_header(&writer, '$', (int64_t)(feed->keys.size + last.size));
    queue_append(&feed->unsent, feed->keys.data, feed->keys.size);
    add_bytes(feed, last);
    reply_raw(&writer, SLICE("\r\n"));
    feed->keys.size = 0;
}

void feed_add_key(struct feed *feed, const struct load_batch *batch, struct load_key place,
                  struct slice bytes)
{
    struct buffer *keys = &feed->keys;
    if (unlikely(keys->size == 0))
        buffer_append(keys, batch, sizeof *batch);
    buffer_append(keys, &place, sizeof place);
    if (likely(keys->size + bytes.size < BATCH_BYTES))
        buffer_append(keys, bytes.data, bytes.size);
    else
        end_batch(feed, bytes);
}

static void add_words(struct feed *feed, const struct slice *args, size_t count)
{
    struct reply writer = {.queue = &feed->unsent, .protocol = 2};
    reply_array(&writer, count);
    for (size_t i = 0; i < count; i++)
        reply_bulk(&writer, args[i]);
}

void feed_add_words(struct feed *feed, uint64_t offset, const struct slice *args, size_t count)
{
    feed->command_offsets[feed->command_count++ % OFFSETS_KEPT] = offset;
    add_words(feed, args, count);
}

void feed_add_command(struct feed *feed, unsigned database, uint64_t offset, struct slice bytes)
{
    if (unlikely(database != feed->database)) {
        char digits[INTEGER_TEXT_LIMIT];
        const struct slice select[] = {SLICE("SELECT"), number_format_integer(digits, database)};
        feed_add_words(feed, offset, select, LENGTH(select));
        feed->database = database;
    }
    feed->command_offsets[feed->command_count++ % OFFSETS_KEPT] = offset;
    add_bytes(feed, bytes);
}

void feed_sync(struct feed *feed)
{
    end_batch(feed, SLICE(""));
    add_words(feed, &SLICE(LOAD_SYNC), 1);
    feed->awaits_sync = feed->pipe != NULL;
}

void feed_send(struct feed *feed)
{
    if (feed->pipe)
        pipe_write_from(feed->pipe, &feed->unsent);
}
