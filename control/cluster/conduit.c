#include "control/cluster/conduit.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/allocate.h"
#include "dataplane/channel/move.h"

struct conduit {
    struct pipe *pipe; /* NULL once the core has closed it. */
    const struct conduit_hooks *hooks;
    void *context;
    struct buffer line;
    size_t bytes_left;
};

static void take_line(struct conduit *conduit, struct slice *output)
{
    const char *end = memchr(output->data, '\n', output->size);
    size_t size = end ? (size_t)(end + 1 - output->data) : output->size;
    buffer_append(&conduit->line, output->data, size);
    slice_advance(output, size);
    if (!end)
        return;
    conduit->line.data[conduit->line.size - 2] = '\0';
    conduit->line.size = 0;
    conduit->bytes_left = conduit->hooks->line(conduit->context, conduit->line.data);
    if (conduit->bytes_left == 0)
        conduit_acknowledge(conduit);
}

static void on_output(void *context, struct slice output)
{
    struct conduit *conduit = context;
    while (output.size > 0) {
        if (conduit->bytes_left == 0) {
            take_line(conduit, &output);
            continue;
        }
        struct slice bytes = {output.data, LESSER(output.size, conduit->bytes_left)};
        slice_advance(&output, bytes.size);
        conduit->bytes_left -= bytes.size;
        conduit->hooks->bytes(conduit->context, bytes, conduit->bytes_left == 0);
    }
}

static void on_closed(void *context)
{
    struct conduit *conduit = context;
    conduit->pipe = NULL;
    conduit->hooks->line(conduit->context, "-ERR the mover's client was closed");
}

struct conduit *conduit_open(struct switchboard *switchboard, const struct conduit_hooks *hooks,
                             void *context)
{
    static const struct pipe_hooks pipe_hooks = {on_output, .closed = on_closed};
    struct conduit *conduit = allocate(sizeof *conduit);
    *conduit =
        (struct conduit){pipe_open(switchboard, PIPE_MOVER, &pipe_hooks, conduit), hooks, context};
    return conduit;
}

void conduit_close(struct conduit *conduit)
{
    if (!conduit)
        return;
    if (conduit->pipe)
        pipe_close(conduit->pipe);
    buffer_free(&conduit->line);
    free(conduit);
}

void conduit_ask(struct conduit *conduit, const char *format, ...)
{
    char words[96], command[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    snprintf(command, sizeof command, MOVE_COMMAND " %s\r\n", words);
    if (conduit->pipe)
        pipe_write(conduit->pipe, slice_of(command));
}

void conduit_acknowledge(struct conduit *conduit)
{
    if (conduit->pipe)
        pipe_acknowledge(conduit->pipe);
}
